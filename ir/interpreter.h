// The reference interpreter, which defines what "the same result" means. Its sums are accumulated
// exactly and rounded once, so that they do not depend on the order of their terms.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ir/call.h"
#include "tautomer/tensor.h"

namespace tautomer::internal {

// The results of a checked call of static shapes, on operands of its types. Gives Unimplemented for
// an opaque operator, and InvalidArgument for data that the operator rejects, such as an index out
// of range.
absl::StatusOr<std::vector<Tensor>> Evaluate(const Call& call, absl::Span<const Tensor> operands);

}  // namespace tautomer::internal

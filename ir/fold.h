// Which calls on constants may be replaced by their results.
#pragma once

#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "ir/call.h"
#include "tautomer/tensor.h"

namespace tautomer::internal {

// The results of a checked call of static shapes, if every runtime would compute them. Runtimes
// differ on NaN, division by zero, overflow, casts out of range, sums that cancel, and on where
// they round to a 16-bit float.
std::optional<std::vector<Tensor>> Fold(const Call& call, absl::Span<const Tensor> operands);

}  // namespace tautomer::internal

// What the interpreter runs in place of an operator that it does not know.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ir/call.h"
#include "tautomer/tensor.h"

namespace tautomer::internal {

// The type of the tensor that represents a value of `type`: itself, or one i64 if it is unknown.
Type RunTimeType(const Type& type);

// Pseudo-random results that are a function of the operator, its attributes, its operands and
// `seed` alone. Floats are from [0, 1) if `seed` is odd, and else from [-1, 1). With an axis
// signature (docs/operators.md), each block of a result depends only on the blocks that the
// signature names. If `smooth`, finite floats do not count as bits, but shift the float results.
std::vector<Tensor> StandIn(const Call& call, absl::Span<const Tensor> operands,
                            absl::string_view axis_signature, uint64_t seed, bool smooth);

}  // namespace tautomer::internal

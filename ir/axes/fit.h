// The ways in which a canonical call can be written. All of these are proposals: one is right if it
// passes CheckCall and has the canonical call that it was made from.
#pragma once

#include <vector>

#include "ir/call.h"

namespace tautomer::internal {

// Calls like `canonical` in which tensor number `tensor` has the given shape, or one close to it.
std::vector<Call> FitToShape(const Call& canonical, int tensor, const Shape& shape);

// Permutes like `canonical` from the one shape to the other.
std::vector<Call> FitMove(const Call& canonical, const Shape& operand, const Shape& result);

// `call` under the names of more special operators, such as bmm for matmul and select for slice.
std::vector<Call> SpecialSpellings(const Call& call);

}  // namespace tautomer::internal

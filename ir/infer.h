// Shape inference, and the checking of calls.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "ir/call.h"

namespace tautomer::internal {

// Both functions give InvalidArgument for a call that is wrong, and Unimplemented where symbolic
// sizes leave that open.

// The types of the results, from the operands and attributes; `call.results` is ignored. Gives
// FailedPrecondition for an operator whose result type has to be stated.
absl::StatusOr<std::vector<Type>> InferResults(const Call& call);

// Whether the operands, attributes and results fit together. An opaque call always does. Only
// movement is held to an element type: front ends promote types in different ways.
absl::Status CheckCall(const Call& call);

// The shape to which all of `shapes` broadcast.
absl::StatusOr<Shape> Broadcast(absl::Span<const Shape> shapes);

}  // namespace tautomer::internal

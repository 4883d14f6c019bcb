// One call for all the spellings of a computation on flat sequences of elements.
#pragma once

#include <optional>

#include "ir/call.h"

namespace tautomer::internal {

// The call with the fewest axes that gives the same elements, in the same order, from the same
// elements. One that changes nothing comes out as a `view`, and any move as a `permute`. Nothing if
// the call must keep its exact types, or has several results.
std::optional<Call> Canonical(const Call& call);

// Whether the call is movement whose result has another encoding than an operand.
bool Reencodes(const Call& call);

}  // namespace tautomer::internal

// The operators that limit values or pick among them.
#pragma once

#include <optional>

#include "ir/shape.h"
#include "rewrites/language.h"

namespace tautomer::internal {

// Infinite where there is none.
struct Limits {
  double min;
  double max;
};

// Those of a relu, clamp or hardtanh that keeps its operand's type, unless min > max.
std::optional<Limits> LimitsOf(const Operator& op);
// Likewise for one on integers of up to 32 bits, whose limits are values of that type.
std::optional<Range> IntegerLimits(const Operator& op);

// False for a max pool one of whose windows may lie wholly in its padding, and for a reduction
// over a symbolic extent, which may be 0.
bool AlwaysPicksAnElement(const Call& call);

}  // namespace tautomer::internal

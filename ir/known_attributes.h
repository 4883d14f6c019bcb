// A foreign attribute may mean anything, so what is known of an operator holds only without one.
#pragma once

#include <algorithm>
#include <initializer_list>

#include "absl/strings/string_view.h"
#include "tautomer/attributes.h"

namespace tautomer::internal {

// Whether each of the attributes has one of these names.
inline bool HasOnly(const Attributes& attributes, std::initializer_list<absl::string_view> names) {
  return std::ranges::all_of(attributes, [&](const Attributes::Entry& entry) {
    return std::ranges::find(names, entry.first) != names.end();
  });
}

// Whether the interpreter's result is all there is to a pointwise call or a conversion. No rule
// reasons about the values of any other.
inline bool HasKnownAttributes(const Attributes& attributes) {
  return HasOnly(attributes,
                 {"alpha", "approximate", "axis", "beta", "input_scale", "input_zero_point", "max",
                  "min", "negative_slope", "other", "quant_max", "quant_min", "rounding",
                  "rounding_mode", "scale", "threshold", "zero_point"});
}

}  // namespace tautomer::internal

// Names and figures as they are shown to people.
#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace tautomer::internal {

// `text` as one line of UTF-8 that cannot steer a terminal or turn the text around it: control
// characters and stray bytes become escapes.
std::string Printable(absl::string_view text);

// Three digits and a decimal prefix: "950", "12.3k", "4.10M".
std::string Abbreviated(double value);

// A cost in a profile's unit: "12.3 ms", "950k cycles".
std::string WithUnit(double cost, absl::string_view unit);

}  // namespace tautomer::internal

// Suggestions for misspelt words.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace tautomer::internal {

// The number of characters to insert, delete, replace or swap to turn one word into the other.
size_t EditDistance(absl::string_view a, absl::string_view b);

// The first of `known`, which is not empty, that is closest to `word`.
std::string Nearest(absl::string_view word, absl::Span<const std::string> known);

}  // namespace tautomer::internal

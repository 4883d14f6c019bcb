// Telling what a file is, when it is not what its extension says.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace tautomer::internal {

// How much of a file DescribeForeignFile needs.
inline constexpr size_t kFileHeadBytes = 512;

// What a file that starts with `head` is and what to do about it, if it is certainly not of the
// format that `extension` names.
std::optional<std::string> DescribeForeignFile(absl::string_view head, absl::string_view extension);

}  // namespace tautomer::internal

#pragma once

#include <optional>

#include "absl/strings/string_view.h"

namespace tautomer::internal {

// The TOML of the built-in profile of that name, if there is one.
std::optional<absl::string_view> BuiltInProfileText(absl::string_view name);

}  // namespace tautomer::internal

// The notation for the signatures of custom operators, such as "(k),*->(n)".
#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace tautomer::internal {

inline constexpr char kAxisSignature[] = "axis_signature";

// How many last axes of each tensor are its core. Nothing for an operand that stays whole.
struct CoreRanks {
  std::vector<std::optional<int>> operands;
  int result = 0;
};

absl::StatusOr<CoreRanks> ParseAxisNotation(absl::string_view notation);

}  // namespace tautomer::internal

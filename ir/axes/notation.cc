#include "ir/axes/notation.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "ir/status.h"

namespace tautomer::internal {
namespace {

// Consumes "(a,b)" and counts its names.
std::optional<int> ConsumeCore(absl::string_view& text) {
  if (!absl::ConsumePrefix(&text, "(")) return std::nullopt;
  if (absl::ConsumePrefix(&text, ")")) return 0;
  for (int count = 1;; ++count) {
    const auto length = std::ranges::find_if_not(text, absl::ascii_isalnum) - text.begin();
    if (length == 0) return std::nullopt;
    text.remove_prefix(length);
    if (absl::ConsumePrefix(&text, ")")) return count;
    if (!absl::ConsumePrefix(&text, ",")) return std::nullopt;
  }
}

}  // namespace

absl::StatusOr<CoreRanks> ParseAxisNotation(absl::string_view notation) {
  const auto error = [&] {
    return Invalid("`", notation, "` is no axis signature; write one like `(k),*->(n)`");
  };
  std::string compact(notation);
  std::erase_if(compact, absl::ascii_isspace);
  absl::string_view text = compact;
  CoreRanks ranks;
  do {
    const bool whole = absl::ConsumePrefix(&text, "*");
    ranks.operands.push_back(whole ? std::nullopt : ConsumeCore(text));
    if (!whole && !ranks.operands.back()) return error();
  } while (absl::ConsumePrefix(&text, ","));
  if (!absl::ConsumePrefix(&text, "->")) return error();
  const std::optional<int> result = ConsumeCore(text);
  if (!result || !text.empty()) return error();
  ranks.result = *result;
  return ranks;
}

}  // namespace tautomer::internal

#include "cost/nearest.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace tautomer::internal {
namespace {

// Longer than any known word. It bounds the time that a long one takes.
constexpr size_t kMaxComparedLength = 64;

}  // namespace

size_t EditDistance(absl::string_view a, absl::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t replace = diagonal + (letter == b[j] ? 0 : 1);
      diagonal = std::exchange(row[j + 1], std::min({replace, row[j] + 1, row[j + 1] + 1}));
    }
  }
  return row.back();
}

std::string Nearest(absl::string_view word, absl::Span<const std::string> known) {
  if (std::ranges::count(known, word) != 0) return std::string(word);
  word = word.substr(0, kMaxComparedLength);
  return *std::ranges::min_element(
      known, {}, [&](const std::string& other) { return EditDistance(word, other); });
}

}  // namespace tautomer::internal

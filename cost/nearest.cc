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
  // The distances to each prefix of `b`, from the last three prefixes of `a`.
  std::vector<size_t> earlier(b.size() + 1);
  std::vector<size_t> previous(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 0; i < a.size(); ++i) {
    earlier.swap(previous);
    previous.swap(row);
    row[0] = i + 1;
    for (size_t j = 0; j < b.size(); ++j) {
      row[j + 1] =
          std::min({previous[j] + (a[i] == b[j] ? 0 : 1), row[j] + 1, previous[j + 1] + 1});
      if (i > 0 && j > 0 && a[i] == b[j - 1] && a[i - 1] == b[j]) {
        row[j + 1] = std::min(row[j + 1], earlier[j - 1] + 1);
      }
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

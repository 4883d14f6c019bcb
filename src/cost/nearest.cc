#include "cost/nearest.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace tautomer::internal {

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
  return *std::ranges::min_element(
      known, {}, [&](const std::string& other) { return EditDistance(word, other); });
}

}  // namespace tautomer::internal

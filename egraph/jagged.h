#pragma once

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

#include "absl/types/span.h"

namespace tautomer::internal {

// Rows of different lengths in one array.
template <typename T>
class Jagged {
 public:
  // Sorts values into `rows` rows, keeping their order. `generate(emit)` is called twice, and calls
  // `emit(row, value)` for the same values each time.
  template <typename Generate>
  static Jagged Group(size_t rows, Generate generate) {
    Jagged result;
    std::vector<uint32_t>& offsets = result.offsets_;
    offsets.assign(rows + 2, 0);
    generate([&](size_t row, const T&) { ++offsets[row + 2]; });
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    result.values_.resize(offsets.back());
    generate([&](size_t row, const T& value) { result.values_[offsets[row + 1]++] = value; });
    offsets.pop_back();
    return result;
  }

  void AddRow(absl::Span<const T> row) {
    values_.insert(values_.end(), row.begin(), row.end());
    offsets_.push_back(values_.size());
  }

  absl::Span<const T> operator[](size_t row) const {
    return {values_.data() + offsets_[row], offsets_[row + 1] - offsets_[row]};
  }
  size_t size() const { return offsets_.size() - 1; }
  absl::Span<const T> values() const { return values_; }

 private:
  std::vector<uint32_t> offsets_ = {0};
  std::vector<T> values_;
};

}  // namespace tautomer::internal

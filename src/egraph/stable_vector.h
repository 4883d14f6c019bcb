#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace tautomer::internal {

// A growing array of trivial values that never moves them.
template <typename T>
class StableVector {
 public:
  T& operator[](size_t index) { return chunks_[index / kChunkSize][index % kChunkSize]; }
  const T& operator[](size_t index) const {
    return chunks_[index / kChunkSize][index % kChunkSize];
  }
  size_t size() const { return size_; }

  void push_back(const T& value) {
    if (size_ % kChunkSize == 0) chunks_.push_back(std::make_unique_for_overwrite<T[]>(kChunkSize));
    (*this)[size_++] = value;
  }

 private:
  static constexpr size_t kChunkSize = 4096;

  std::vector<std::unique_ptr<T[]>> chunks_;
  size_t size_ = 0;
};

}  // namespace tautomer::internal

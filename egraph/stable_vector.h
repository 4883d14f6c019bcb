#pragma once

#include <bit>
#include <cstddef>
#include <vector>

#include "egraph/large_array.h"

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

  T& Append(const T& value) {
    if (size_ % kChunkSize == 0) AddChunk();
    return (*this)[size_++] = value;
  }

 private:
  static constexpr size_t kChunkSize = kHugePageBytes >> std::countr_zero(sizeof(T));

  // A small e-graph touches, and so occupies, only the start of the first chunk.
  void AddChunk() { chunks_.push_back(AllocateLarge<T>(kChunkSize, !chunks_.empty())); }

  std::vector<LargeArray<T>> chunks_;
  size_t size_ = 0;
};

}  // namespace tautomer::internal

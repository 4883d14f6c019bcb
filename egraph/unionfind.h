#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "egraph/large_array.h"
#include "tautomer/egraph/id.h"

namespace tautomer::internal {

// Disjoint sets of classes, each with a weight. The lighter of two is linked below the heavier,
// which keeps the trees shallow without a write in Find.
class UnionFind {
 public:
  using ClassId = egraph::ClassId;

  ClassId MakeSet() {
    entries_.push_back(-1);
    return static_cast<ClassId>(entries_.size() - 1);
  }

  ClassId Find(ClassId id) const {
    while (!IsRoot(id)) id = static_cast<ClassId>(entries_[Index(id)]);
    return id;
  }

  // Joins two different roots. Returns the one that is kept, the older in a tie, and the other.
  std::pair<ClassId, ClassId> Link(ClassId a, ClassId b) {
    if (weight(a) != weight(b) ? weight(a) < weight(b) : b < a) std::swap(a, b);
    entries_[Index(a)] += std::exchange(entries_[Index(b)], Index(a));
    return {a, b};
  }

  bool IsRoot(ClassId id) const { return entries_[Index(id)] < 0; }
  uint32_t weight(ClassId root) const { return -entries_[Index(root)]; }
  void AddWeight(ClassId root) { --entries_[Index(root)]; }

  void Prefetch(ClassId id) const { internal::Prefetch(&entries_[Index(id)]); }

 private:
  std::vector<int32_t> entries_;  // The parent, or for a root its weight, negated.
};

}  // namespace tautomer::internal

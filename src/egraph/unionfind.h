#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "tautomer/egraph/id.h"

namespace tautomer::internal {

// Disjoint sets of classes. The caller decides which root survives, and keeps the trees shallow.
class UnionFind {
 public:
  using ClassId = egraph::ClassId;

  ClassId MakeSet() { return parents_.emplace_back(static_cast<ClassId>(parents_.size())); }

  ClassId Find(ClassId id) const {
    while (parents_[Index(id)] != id) id = parents_[Index(id)];
    return id;
  }

  void Prefetch(ClassId id) const { __builtin_prefetch(&parents_[Index(id)]); }

  // Both must be roots.
  void Link(ClassId kept, ClassId absorbed) { parents_[Index(absorbed)] = kept; }

  bool IsRoot(ClassId id) const { return parents_[Index(id)] == id; }
  size_t size() const { return parents_.size(); }

 private:
  std::vector<ClassId> parents_;
};

}  // namespace tautomer::internal

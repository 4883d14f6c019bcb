// What a Reshape does where symbols are 0. Without `allowzero` an extent of 0 copies the input's,
// even one that was computed; and beside an extent of 0, a -1 is an error. With `allowzero`,
// ONNX Runtime works that -1 out from the extents that are not 0.
#pragma once

#include <set>
#include <vector>

#include "tautomer/type.h"

namespace tautomer::internal::onnx {

struct Reshape {
  Shape from;
  // Extents, and at most one -1. Where the node says 0 to copy an extent, that extent stands here.
  Shape target;
  bool allow_zero = false;

  friend bool operator==(const Reshape&, const Reshape&) = default;
};

// The Reshapes of a model. Sizes at which one of them fails need not be provided for.
class Reshapes {
 public:
  void Add(const Reshape& reshape);
  void NeverZero(SymbolId symbol) { never_zero_.insert(symbol); }
  bool RuleOutZero(SymbolId symbol) const;

  // Whether, at some sizes that are not ruled out, `reshape` fails.
  bool MayFail(const Reshape& reshape) const;
  // Whether, at such sizes, it has a 0 on `axis` that copies another extent.
  bool MayCopy(const Reshape& reshape, size_t axis) const;
  // Whether, at such sizes, its -1 stands beside a 0 and comes to something other than `rest`.
  bool MayInferOtherThan(const Reshape& reshape, const Dim& rest) const;

 private:
  template <typename Test>
  bool AnyCase(const Reshape& reshape, Test test) const;

  std::vector<Reshape> reshapes_;
  std::set<SymbolId> never_zero_;
};

}  // namespace tautomer::internal::onnx

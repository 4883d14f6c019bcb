// Running a call in another layout.
#pragma once

#include <optional>
#include <vector>

#include "ir/axes/move.h"
#include "ir/axes/signature.h"

namespace tautomer::internal {

// With every operand moved as listed, a call of `signature` gives the result moved as listed.
struct Reordered {
  Signature signature;
  // By tensor.
  std::vector<Move> moves;
  // Whether a linked axis was reordered inside.
  bool uses_links = false;
};

// The layout of a call in which `tensor` is moved by `move`, if the signature allows one. An axis
// that the tensor lacks stays in front of its inner neighbour.
std::optional<Reordered> Reorder(const Signature& signature, int tensor, const Move& move);

}  // namespace tautomer::internal

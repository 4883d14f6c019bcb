// Reorderings of a flat sequence of elements.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "ir/call.h"

namespace tautomer::internal {

using AxisOrder = absl::InlinedVector<int64_t, 6>;

// How a kernel can make a move, from the easiest on: by copying whole rows, by transposing
// matrices, or element by element.
enum class MoveKind : uint8_t { kRows, kMatrices, kElements };

// Views the elements as `factors` and permutes those. No factor is 1, and no two stay neighbours,
// so that equal moves compare equal: [1, 8, 8, 96] permuted by [0, 3, 1, 2] is [64, 96] by [1, 0].
class Move {
 public:
  // The identity.
  Move() = default;
  // Axis i of the result is axis order[i] of `shape`.
  Move(absl::Span<const Dim> shape, absl::Span<const int64_t> order);

  // The move that a permute, pixel shuffle or pixel unshuffle makes.
  static Move Of(const Call& call);
  // From [n, c, spatial...] to [n, spatial..., c].
  static Move ToChannelsLast(const Shape& shape);

  const Shape& factors() const { return factors_; }
  const AxisOrder& order() const { return order_; }
  bool IsIdentity() const { return factors_.empty(); }
  // Whether some shape's ToChannelsLast is this move.
  bool IsBatchedTranspose() const;
  MoveKind kind() const;

  Shape ResultFactors() const;
  // Where in the result each factor goes.
  AxisOrder Destinations() const;
  Move Inverse() const { return {ResultFactors(), Destinations()}; }
  // This move and then `next`, if the two see the elements as compatible shapes.
  std::optional<Move> Then(const Move& next) const;

  // The permute that makes this move on elements like those of `elements`.
  Call On(const Type& elements) const;

  friend bool operator==(const Move&, const Move&) = default;
  template <typename H>
  friend H AbslHashValue(H hash, const Move& move) {
    return H::combine(std::move(hash), move.factors_, move.order_);
  }

 private:
  Shape factors_;
  AxisOrder order_;
};

// An axis that lies within axis `left` of one shape and axis `right` of another.
struct Piece {
  Dim extent;
  int left;
  int right;
};
using Pieces = absl::InlinedVector<Piece, 8>;

// The coarsest shape that refines two shapes of one size: [6, 4] and [2, 12] give [2, 3, 4].
// Nothing for [6, 4] and [4, 6]. Unit axes get no piece.
std::optional<Pieces> Refine(absl::Span<const Dim> left, absl::Span<const Dim> right);

// The indices below `count`, stably sorted by `key`.
template <typename Key>
AxisOrder SortedBy(size_t count, Key key) {
  AxisOrder order;
  for (size_t i = 0; i < count; ++i) {
    auto place = order.end();
    while (place != order.begin() && key(i) < key(*(place - 1))) --place;
    order.insert(place, static_cast<int64_t>(i));
  }
  return order;
}

}  // namespace tautomer::internal

#include "ir/axes/move.h"

#include "ir/shape.h"

namespace tautomer::internal {

Move::Move(absl::Span<const Dim> shape, absl::Span<const int64_t> order) {
  // The stretches of the result whose axes were neighbours before.
  struct Stretch {
    Dim extent;
    int64_t first;
    int64_t last;
  };
  absl::InlinedVector<Stretch, 8> stretches;
  const auto follows = [&](int64_t previous, int64_t axis) {
    ++previous;
    while (previous < axis && shape[previous] == 1) ++previous;
    return previous == axis;
  };
  for (int64_t axis : order) {
    if (shape[axis] == 1) continue;
    if (stretches.empty() || !follows(stretches.back().last, axis)) {
      stretches.push_back({1, axis, axis});
    }
    stretches.back().extent = stretches.back().extent * shape[axis];
    stretches.back().last = axis;
  }
  if (stretches.size() < 2) return;
  order_.resize(stretches.size());
  for (int64_t i : SortedBy(stretches.size(), [&](size_t i) { return stretches[i].first; })) {
    order_[i] = static_cast<int64_t>(factors_.size());
    factors_.push_back(stretches[i].extent);
  }
}

Move Move::Of(const Call& call) {
  const Shape& shape = call.operands[0].shape;
  if (call.op == "permute") return {shape, call.attributes.GetInts("dims")};
  const bool shuffle = call.op == "pixel_shuffle";
  const absl::Span<const Dim> deep = shuffle ? shape : call.result().shape;
  const absl::Span<const Dim> wide = shuffle ? call.result().shape : shape;
  const size_t width = shape.size() - 1;
  const Dim factor = call.attributes.GetInt("factor");
  const Move move({Product(wide.first(width - 1)), factor, factor, deep[width - 1], deep[width]},
                  {0, 3, 1, 4, 2});
  return shuffle ? move : move.Inverse();
}

Move Move::ToChannelsLast(const Shape& shape) {
  if (shape.size() < 3) return {};
  return {{shape[0], shape[1], Product(absl::MakeSpan(shape).subspan(2))}, {0, 2, 1}};
}

bool Move::IsBatchedTranspose() const {
  return IsIdentity() || order_.size() == 2 || (order_.size() == 3 && order_[0] == 0);
}

MoveKind Move::kind() const {
  if (IsIdentity() || order_.back() + 1 == std::ssize(order_)) return MoveKind::kRows;
  return IsBatchedTranspose() ? MoveKind::kMatrices : MoveKind::kElements;
}

Shape Move::ResultFactors() const {
  Shape result;
  for (int64_t axis : order_) result.push_back(factors_[axis]);
  return result;
}

AxisOrder Move::Destinations() const {
  return SortedBy(order_.size(), [&](size_t i) { return order_[i]; });
}

std::optional<Move> Move::Then(const Move& next) const {
  if (IsIdentity()) return next;
  if (next.IsIdentity()) return *this;
  const std::optional<Pieces> pieces = Refine(ResultFactors(), next.factors_);
  if (!pieces) return std::nullopt;
  const AxisOrder before =
      SortedBy(pieces->size(), [&](size_t i) { return order_[(*pieces)[i].left]; });
  Shape shape;
  for (int64_t i : before) shape.push_back((*pieces)[i].extent);
  const AxisOrder destinations = next.Destinations();
  return Move(shape, SortedBy(before.size(), [&](size_t i) {
                return std::pair(destinations[(*pieces)[before[i]].right], before[i]);
              }));
}

Call Move::On(const Type& elements) const {
  return {"permute",
          {{"dims", Ints(order_.begin(), order_.end())}},
          {WithShape(elements, factors_)},
          {WithShape(elements, ResultFactors())}};
}

std::optional<Pieces> Refine(absl::Span<const Dim> left, absl::Span<const Dim> right) {
  Pieces pieces;
  int i = -1;
  int j = -1;
  Dim left_rest = 1;
  Dim right_rest = 1;
  while (true) {
    while (left_rest == 1 && i + 1 < std::ssize(left)) left_rest = left[++i];
    while (right_rest == 1 && j + 1 < std::ssize(right)) right_rest = right[++j];
    if (left_rest == 1 || right_rest == 1) break;
    const Dim extent = left_rest.DividedBy(right_rest) ? right_rest : left_rest;
    const std::optional<Dim> rest = right_rest.DividedBy(extent);
    if (!rest) return std::nullopt;
    pieces.push_back({extent, i, j});
    left_rest = *left_rest.DividedBy(extent);
    right_rest = *rest;
  }
  if (left_rest != right_rest) return std::nullopt;
  return pieces;
}

}  // namespace tautomer::internal

#include "ir/axes/reorder.h"

#include <algorithm>
#include <array>
#include <limits>

#include "ir/shape.h"

namespace tautomer::internal {
namespace {

// A signature whose loops are cut where a move cuts them, and the order in which it leaves them.
class Reordering {
 public:
  explicit Reordering(const Signature& signature) : signature_(signature) {}

  // Follows the pieces of one tensor. False if they tear an axis apart or mix loops and core.
  bool Follow(int tensor, const Move& move) {
    const Shape extents = signature_.Extents(tensor);
    const std::optional<Pieces> pieces = Refine(extents, move.factors());
    if (!pieces) return false;
    const AxisOrder destinations = move.Destinations();
    const AxisOrder order =
        SortedBy(pieces->size(), [&](size_t i) { return destinations[(*pieces)[i].right]; });
    const AxisOrder places = SortedBy(order.size(), [&](size_t i) { return order[i]; });
    size_t first = 0;
    for (size_t axis = 0; axis < extents.size(); ++axis) {
      Shape parts;
      while (first + parts.size() < pieces->size() &&
             (*pieces)[first + parts.size()].left == static_cast<int>(axis)) {
        parts.push_back((*pieces)[first + parts.size()].extent);
      }
      const auto own = absl::MakeSpan(places).subspan(first, parts.size());
      if (axis < signature_.loops.size()) {
        if (!AddLoop(signature_.loops[axis], parts, own)) return false;
      } else {
        const CoreAxis& core = signature_.tensors[tensor].core[axis - signature_.loops.size()];
        if (!own.empty() && std::ranges::min(own) != static_cast<int64_t>(first)) return false;
        if (!StaysTogether(core.link, parts, own)) return false;
      }
      first += parts.size();
    }
    return true;
  }

  Reordered Finish() {
    int64_t next = std::numeric_limits<int64_t>::max();
    for (auto place = places_.rbegin(); place != places_.rend(); ++place) {
      next = *place = *place == kUnseen ? next : *place;
    }
    const AxisOrder order = SortedBy(loops_.size(), [&](size_t i) { return places_[i]; });
    Reordered result{{{}, signature_.tensors}};
    for (int64_t i : order) result.signature.loops.push_back(loops_[i]);
    result.signature.Simplify();
    for (int tensor = 0; tensor <= signature_.result(); ++tensor) {
      result.moves.push_back(MoveOf(tensor, order));
    }
    result.uses_links = !std::ranges::all_of(inside_, &Move::IsIdentity);
    return result;
  }

 private:
  static constexpr int64_t kUnseen = -1;

  bool AddLoop(const LoopAxis& axis, const Shape& parts, absl::Span<const int64_t> places) {
    if (axis.splits() && !parts.empty()) {
      for (const Dim& part : parts) loops_.push_back(axis.Part(part));
      places_.insert(places_.end(), places.begin(), places.end());
      return true;
    }
    loops_.push_back(axis);
    places_.push_back(places.empty() ? kUnseen : places.front());
    return StaysTogether(axis.link, parts, places);
  }

  bool StaysTogether(int link, const Shape& parts, absl::Span<const int64_t> places) {
    if (parts.size() < 2) return true;
    const auto [least, most] = std::ranges::minmax(places);
    if (link == kNoLink || most - least + 1 != std::ssize(places)) return false;
    inside_[link] = Move(parts, SortedBy(parts.size(), [&](size_t i) { return places[i]; }));
    return true;
  }

  Move MoveOf(int tensor, AxisOrder order) const {
    // Each axis is a block of factors, with an order of its own if it is linked.
    Shape factors;
    std::vector<AxisOrder> blocks;
    const auto add = [&](const Dim& extent, int link) {
      const bool plain = link == kNoLink || extent == 1 || inside_[link].IsIdentity();
      AxisOrder& block = blocks.emplace_back(plain ? AxisOrder{0} : inside_[link].order());
      for (int64_t& factor : block) factor += std::ssize(factors);
      const Shape parts = plain ? Shape{extent} : inside_[link].factors();
      factors.insert(factors.end(), parts.begin(), parts.end());
    };
    for (const LoopAxis& axis : loops_) add(axis.extents[tensor], axis.link);
    for (const CoreAxis& axis : signature_.tensors[tensor].core) {
      order.push_back(std::ssize(blocks));
      add(axis.extent, axis.link);
    }
    AxisOrder flat;
    for (int64_t i : order) flat.insert(flat.end(), blocks[i].begin(), blocks[i].end());
    return {factors, flat};
  }

  const Signature& signature_;
  std::vector<LoopAxis> loops_;
  // Where the followed tensor has each loop after the move.
  AxisOrder places_;
  // By link.
  std::array<Move, 2> inside_;
};

// Whether a move of the first operand leaves alone all from the first axis that is worked along.
bool KeepsSums(const Signature& signature, const Move& move) {
  const auto is_free = [](const LoopAxis& axis) { return axis.kind == AxisKind::kFree; };
  const Shape extents = signature.Extents(0);
  const auto first = std::ranges::find_if_not(signature.loops, is_free) - signature.loops.begin();
  const Dim block = Product(absl::MakeSpan(extents).subspan(first));
  return move.IsIdentity() || block == 1 ||
         (move.kind() == MoveKind::kRows && move.factors().back().DividedBy(block));
}

}  // namespace

std::optional<Reordered> Reorder(const Signature& signature, int tensor, const Move& move) {
  Reordering reordering(signature);
  if (!reordering.Follow(tensor, move)) return std::nullopt;
  Reordered reordered = reordering.Finish();
  if (signature.in_order && (reordered.uses_links || !KeepsSums(signature, reordered.moves[0])))
    return std::nullopt;
  return reordered;
}

}  // namespace tautomer::internal

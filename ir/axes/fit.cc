#include "ir/axes/fit.h"

#include <algorithm>
#include <optional>

#include "ir/axes/move.h"
#include "ir/axes/signature.h"
#include "ir/operators.h"
#include "ir/shape.h"

namespace tautomer::internal {
namespace {

// Cuts a signature's loops, outermost first, into the axes that one tensor is to have.
class LoopCutter {
 public:
  // With `widen`, a range that the tensor lacks takes in part of the next axis, so that it stays a
  // slice or cat and does not become a select or stack.
  LoopCutter(const Signature& signature, int tensor, bool widen)
      : rest_(signature.loops.rbegin(), signature.loops.rend()),
        tensor_(tensor),
        widen_(widen),
        unit_{AxisKind::kFree, Shape(signature.tensors.size(), 1)} {}

  bool Cut(const Dim& extent) {
    if (extent == 1) {
      cut_.push_back(Unseen() ? Take() : unit_);
      return true;
    }
    while (Unseen()) cut_.push_back(Take());
    if (rest_.empty()) return false;
    if (rest_.back().splits()) return Split(extent, cut_.emplace_back());
    LoopAxis& axis = cut_.emplace_back(Take());
    const std::optional<Dim> factor = extent.DividedBy(axis.extents[tensor_]);
    if (factor == 1) return true;
    LoopAxis taken;
    if (!factor || axis.kind != AxisKind::kRange || rest_.empty() || !Split(*factor, taken)) {
      return false;
    }
    for (Dim& dim : axis.extents) dim = dim * *factor;
    axis.before *= factor->factor();
    return true;
  }

  std::vector<LoopAxis> Finish() {
    while (!rest_.empty()) cut_.push_back(Take());
    return std::move(cut_);
  }

 private:
  bool Unseen() const {
    return !rest_.empty() && rest_.back().extents[tensor_] == 1 &&
           !(widen_ && rest_.back().kind == AxisKind::kRange && rest_.size() > 1);
  }

  LoopAxis Take() {
    LoopAxis axis = std::move(rest_.back());
    rest_.pop_back();
    return axis;
  }

  bool Split(const Dim& extent, LoopAxis& part) {
    const std::optional<Dim> left = rest_.back().extent().DividedBy(extent);
    if (!left) return false;
    part = rest_.back().Part(extent);
    rest_.back() = rest_.back().Part(*left);
    if (*left == 1) rest_.pop_back();
    return true;
  }

  // Innermost first.
  std::vector<LoopAxis> rest_;
  std::vector<LoopAxis> cut_;
  int tensor_;
  bool widen_;
  LoopAxis unit_;
};

// The order in which `move` leaves the axes of `shape`, if it tears none apart. A unit axis keeps
// its position or, given the result's shape, goes where that has one.
std::optional<Ints> AxesMoved(const Move& move, const Shape& shape, const Shape* result = nullptr) {
  const std::optional<Pieces> pieces = Refine(shape, move.factors());
  const auto units = std::ranges::count(shape, Dim(1));
  if (!pieces || pieces->size() + units != shape.size()) return std::nullopt;
  const Shape& unit_places = result == nullptr ? shape : *result;
  if (unit_places.size() != shape.size() || std::ranges::count(unit_places, Dim(1)) != units) {
    return std::nullopt;
  }
  const AxisOrder destinations = move.Destinations();
  const AxisOrder order =
      SortedBy(pieces->size(), [&](size_t i) { return destinations[(*pieces)[i].right]; });
  Ints dims;
  auto next = order.begin();
  auto unit = shape.begin();
  for (const Dim& dim : unit_places) {
    if (dim == 1) unit = std::find(unit, shape.end(), Dim(1));
    dims.push_back(dim == 1 ? unit++ - shape.begin() : (*pieces)[*next++].left);
  }
  return dims;
}

Call Permute(const Type& elements, const Shape& shape, const Ints& dims) {
  Shape result;
  for (int64_t axis : dims) result.push_back(shape[axis]);
  return {"permute", {{"dims", dims}}, {WithShape(elements, shape)}, {WithShape(elements, result)}};
}

std::vector<Call> FitMoveToShape(const Call& canonical, bool to_result, const Shape& shape) {
  const Move move = Move::Of(canonical);
  const std::optional<Ints> dims = AxesMoved(to_result ? move.Inverse() : move, shape);
  if (!dims) return {};
  const Call call = Permute(canonical.result(), shape, *dims);
  if (!to_result) return {call};
  const AxisOrder back = SortedBy(dims->size(), [&](size_t i) { return (*dims)[i]; });
  return {Permute(canonical.result(), call.result().shape, Ints(back.begin(), back.end()))};
}

void EraseAxis(Type& type, int64_t axis) { type.shape.erase(type.shape.begin() + axis); }

std::vector<Call> MatmulSpellings(Call call) {
  if (call.attributes.GetBool("transpose_a")) return {};
  const int rank = call.result().rank();
  const bool biased = call.operands.size() == 3;
  if (call.attributes.GetBool("transpose_b")) {
    if (biased && call.operands[2].shape != Shape{call.result().shape.back()}) return {};
    call.op = "linear";
    call.attributes.Erase("transpose_b");
  } else if (rank == 2) {
    call.op = biased ? "addmm" : "mm";
  } else {
    call.op = "bmm";
    Shape& b = call.operands[1].shape;
    if (b.size() == 2) b.insert(b.begin(), 1);
  }
  return {call};
}

}  // namespace

std::vector<Call> FitToShape(const Call& canonical, int tensor, const Shape& shape) {
  if (canonical.op == "permute") return FitMoveToShape(canonical, tensor == 1, shape);
  const std::optional<Signature> signature = SignatureOf(canonical);
  if (!signature || !signature->tensors[tensor].looped) return {};
  const size_t core_rank = signature->tensors[tensor].core.size();
  if (shape.size() < core_rank) return {};
  std::vector<Call> calls;
  for (const bool widen : {true, false}) {
    LoopCutter cutter(*signature, tensor, widen);
    const auto cut = [&](const Dim& extent) { return cutter.Cut(extent); };
    if (std::all_of(shape.begin(), shape.end() - core_rank, cut)) {
      calls.push_back(WithSignature(canonical, {cutter.Finish(), signature->tensors}));
    }
    if (std::ranges::count(signature->loops, AxisKind::kRange, &LoopAxis::kind) == 0) break;
  }
  // Unit axes may be dropped down to none, which WithSignature does not do by itself.
  if (shape.empty() && !calls.empty() && calls[0].result().shape == Shape{1}) {
    Call& scalar = calls.emplace_back(Call(calls[0]));
    scalar.results[0].shape.clear();
    for (Type& operand : scalar.operands) operand.shape.clear();
  }
  return calls;
}

std::vector<Call> FitMove(const Call& canonical, const Shape& operand, const Shape& result) {
  const std::optional<Ints> dims = AxesMoved(Move::Of(canonical), operand, &result);
  if (!dims) return {};
  return {Permute(canonical.result(), operand, *dims)};
}

std::vector<Call> SpecialSpellings(const Call& call) {
  if (call.op == "matmul") return MatmulSpellings(call);
  Call special = call;
  const int64_t axis = call.attributes.GetInt("axis");
  const auto unit_at_axis = [&](const Type& type) { return type.shape[axis] == 1; };
  if (call.op == "slice" && unit_at_axis(call.result())) {
    special.op = "select";
    special.attributes = {{"axis", axis}, {"index", call.attributes.GetInt("start")}};
    EraseAxis(special.results[0], axis);
  } else if (call.op == "cat" && std::ranges::all_of(call.operands, unit_at_axis)) {
    special.op = "stack";
    for (Type& operand : special.operands) EraseAxis(operand, axis);
  } else if (FindOperator(call.op) != nullptr && call.attributes.GetBool("keepdim")) {
    special.attributes.Set("keepdim", false);
    const absl::Span<const int64_t> axes =
        HasForm(call.op, Form::kReduce) ? call.attributes.GetInts("axes") : absl::Span(&axis, 1);
    for (auto i = axes.rbegin(); i != axes.rend(); ++i) EraseAxis(special.results[0], *i);
  } else {
    return {};
  }
  return {special};
}

}  // namespace tautomer::internal

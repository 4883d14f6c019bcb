#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "ir/infer.h"
#include "ir/infer_forms.h"
#include "ir/status.h"

namespace tautomer::internal {
namespace {

absl::StatusOr<Shape> PermuteShape(const Call& call) {
  const Shape& shape = call.operands[0].shape;
  const absl::Span<const int64_t> dims = call.attributes.GetInts("dims");
  if (dims.size() != shape.size()) {
    return Invalid("permute of a rank-", shape.size(), " tensor needs ", shape.size(),
                   " axes, got [", absl::StrJoin(dims, ", "), "]");
  }
  if (!std::ranges::is_permutation(dims, Ascending(shape.size()))) {
    return Invalid("permute needs each axis from 0 to ", shape.size() - 1, " once, got [",
                   absl::StrJoin(dims, ", "), "]");
  }
  Shape result;
  for (int64_t axis : dims) result.push_back(shape[axis]);
  return result;
}

absl::StatusOr<Shape> ShuffleShape(const Call& call) {
  Shape shape = call.operands[0].shape;
  const int64_t factor = call.attributes.GetInt("factor");
  if (shape.size() < 3 || factor < 1) {
    return Invalid(call.op, " needs a tensor of rank 3 or more and a positive `factor`");
  }
  const bool shuffle = call.op == "pixel_shuffle";
  Dim& channels = shape[shape.size() - 3];
  for (size_t axis = shape.size() - 2; axis < shape.size(); ++axis) {
    Dim& shrinks = shuffle ? channels : shape[axis];
    Dim& grows = shuffle ? shape[axis] : channels;
    ASSIGN_OR_RETURN(shrinks, Provable(call, shrinks.DividedBy(factor)));
    ASSIGN_OR_RETURN(grows, Provable(call, grows.Times(factor)));
  }
  return shape;
}

absl::StatusOr<Shape> RepeatShape(const Call& call) {
  Shape shape = call.operands[0].shape;
  Ints repeats(shape.size(), 1);
  if (call.op == "repeat") {
    const absl::Span<const int64_t> given = call.attributes.GetInts("repeats");
    if (given.size() < shape.size()) return Invalid("repeat needs `repeats` for every axis");
    repeats.assign(given.begin(), given.end());
    shape.insert(shape.begin(), repeats.size() - shape.size(), 1);
  } else {
    ASSIGN_OR_RETURN(const int axis, AxisOf(call, call.operands[0].rank()));
    repeats[axis] = call.attributes.GetInt("repeats", -1);
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (repeats[axis] < 0) return Invalid(call.op, " needs `repeats` that are not negative");
    ASSIGN_OR_RETURN(shape[axis], Provable(call, shape[axis].Times(repeats[axis])));
  }
  return shape;
}

// A symbolic extent does not bound a position, but no tensor that has it may be too large.
absl::Status CheckReach(const Call& call, int axis, int64_t position) {
  Shape shape = call.operands[0].shape;
  shape[axis] = 1;
  if (position <= kMaxElements / std::max<int64_t>(Product(shape).factor(), 1)) {
    return absl::OkStatus();
  }
  return absl::UnimplementedError(
      absl::StrCat(call.op, " at ", position, " needs more than ", kMaxElements, " elements"));
}

}  // namespace

absl::StatusOr<Shape> ViewShape(const Call& call) {
  const Shape& operand = call.operands[0].shape;
  if (call.op == "clone") return operand;
  ASSIGN_OR_RETURN(Shape shape, StatedShape(call));
  ASSIGN_OR_RETURN(const Dim count, Provable(call, CheckedProduct(shape)));
  if (count == Product(operand)) return shape;
  return Mismatch({count}, {Product(operand)}, "view of ", Describe(operand), " as ",
                  Describe(shape), " changes the number of elements");
}

absl::StatusOr<Shape> MoveShape(const Call& call) {
  return call.op == "permute" ? PermuteShape(call) : ShuffleShape(call);
}

absl::StatusOr<Shape> ExpandShape(const Call& call) {
  if (call.op != "expand") return RepeatShape(call);
  ASSIGN_OR_RETURN(const Shape shape, StatedShape(call));
  return Broadcast({call.operands[0].shape, shape});
}

absl::StatusOr<Shape> SliceShape(const Call& call) {
  Shape shape = call.operands[0].shape;
  ASSIGN_OR_RETURN(const int axis, AxisOf(call, call.operands[0].rank()));
  const Dim extent = shape[axis];
  if (call.op == "select") {
    const int64_t index = call.attributes.GetInt("index", -1);
    if (index < 0 || (extent.is_static() && index >= extent.factor())) {
      return Invalid("select needs an `index` from 0 to below ", Describe(extent), ", got ", index);
    }
    RETURN_IF_ERROR(CheckReach(call, axis, index));
    shape.erase(shape.begin() + axis);
    return shape;
  }
  const int64_t start = call.attributes.GetInt("start");
  const int64_t stop = call.attributes.GetInt("stop", -1);
  const int64_t step = call.attributes.GetInt("step", 1);
  if (start < 0 || stop < start || step < 1 || (extent.is_static() && stop > extent.factor())) {
    return Invalid("slice needs 0 <= start <= stop <= ", Describe(extent), " and step >= 1, got ",
                   start, ":", stop, ":", step);
  }
  RETURN_IF_ERROR(CheckReach(call, axis, stop));
  shape[axis] = stop == start ? 0 : (stop - start - 1) / step + 1;
  return shape;
}

absl::StatusOr<std::vector<Shape>> SplitShapes(const Call& call) {
  const Shape& shape = call.operands[0].shape;
  ASSIGN_OR_RETURN(const int axis, AxisOf(call, call.operands[0].rank()));
  std::vector<Shape> shapes;
  Dim total = 0;
  for (int64_t size : call.attributes.GetInts("sizes")) {
    if (size < 0) return Invalid("split needs `sizes` that are not negative");
    ASSIGN_OR_RETURN(total, Provable(call, total.Plus(size)));
    shapes.emplace_back(shape)[axis] = size;
  }
  if (total == shape[axis] && !shapes.empty()) return shapes;
  return Mismatch({total}, {shape[axis]}, "split needs `sizes` that add up to ",
                  Describe(shape[axis]), ", not ", Describe(total));
}

absl::StatusOr<Shape> CatShape(const Call& call) {
  const bool stack = call.op == "stack";
  ASSIGN_OR_RETURN(const int axis, AxisOf(call, call.operands[0].rank() + (stack ? 1 : 0)));
  Shape rest;
  Shape lengths;
  for (const Type& operand : call.operands) {
    Shape shape = operand.shape;
    const bool same_rank = shape.size() == call.operands[0].shape.size();
    if (same_rank && stack) shape.insert(shape.begin() + axis, 1);
    if (same_rank) lengths.push_back(std::exchange(shape[axis], 1));
    if (&operand == call.operands.data()) rest = shape;
    if (same_rank && shape == rest) continue;
    return Mismatch(shape, rest, call.op, " along axis ", axis, " cannot join ",
                    Describe(call.operands[0].shape), " and ", Describe(operand.shape));
  }
  ASSIGN_OR_RETURN(rest[axis], SumAlong(call, axis, lengths));
  return rest;
}

absl::StatusOr<Shape> PadShape(const Call& call) {
  Shape shape = call.operands[0].shape;
  const absl::Span<const int64_t> pads = call.attributes.GetInts("pads");
  if (pads.size() != 2 * shape.size()) {
    return Invalid("pad of a rank-", shape.size(), " tensor needs ", 2 * shape.size(),
                   " `pads`, got ", pads.size());
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const absl::Span<const int64_t> own = pads.subspan(2 * axis, 2);
    if (std::ranges::min(own) < 0) return absl::UnimplementedError("pad by a negative amount");
    ASSIGN_OR_RETURN(shape[axis], SumAlong(call, axis, {shape[axis], own[0], own[1]}));
  }
  return shape;
}

absl::StatusOr<Shape> TakeShape(const Call& call) {
  Shape shape = call.operands[0].shape;
  ASSIGN_OR_RETURN(const int axis, AxisOf(call, call.operands[0].rank()));
  const Type& indices = call.operands[1];
  if (!IsInteger(indices.dtype)) return Invalid("take needs integer indices");
  shape.insert(shape.erase(shape.begin() + axis), indices.shape.begin(), indices.shape.end());
  return shape;
}

}  // namespace tautomer::internal

#include <algorithm>

#include "absl/strings/str_join.h"
#include "ir/infer.h"
#include "ir/infer_forms.h"
#include "ir/operators.h"
#include "ir/status.h"

namespace tautomer::internal {
namespace {

absl::Status ExpectShape(const Call& call, size_t operand, const Shape& expected) {
  const Shape& shape = call.operands[operand].shape;
  if (shape == expected) return absl::OkStatus();
  return Mismatch(shape, expected, call.op, " needs operand ", operand + 1, " to have the shape ",
                  Describe(expected), ", got ", Describe(shape));
}

absl::Status CheckMatmulRanks(const Call& call) {
  const int a = call.operands[0].rank();
  const int b = call.operands[1].rank();
  if (call.op == "matmul" || call.op == "linear") {
    if (call.op == "matmul" ? a >= 2 && b >= 2 : a >= 1 && b == 2) return absl::OkStatus();
    return absl::UnimplementedError(absl::StrCat(call.op, " of ranks ", a, " and ", b));
  }
  const int rank = call.op == "bmm" ? 3 : 2;
  if (a != rank || b != rank) {
    return Invalid(call.op, " needs operands of rank ", rank, ", got ", a, " and ", b);
  }
  const Shape batch_a = {call.operands[0].shape[0]};
  const Shape batch_b = {call.operands[1].shape[0]};
  if (rank == 2 || batch_a == batch_b) return absl::OkStatus();
  return Mismatch(batch_a, batch_b, "bmm needs equal batches, got ", Describe(batch_a[0]), " and ",
                  Describe(batch_b[0]));
}

}  // namespace

absl::StatusOr<Shape> PointwiseShape(const Call& call) {
  if (call.operands.empty()) return StatedShape(call);
  if (FindOperator(call.op)->takes_scalar() &&
      (call.operands.size() == 2) == call.attributes.Has("other")) {
    return Invalid(call.op, " needs either a second operand or the attribute `other`");
  }
  std::vector<Shape> shapes;
  shapes.reserve(call.operands.size());
  for (const Type& operand : call.operands) shapes.push_back(operand.shape);
  return Broadcast(shapes);
}

absl::StatusOr<Shape> ChannelShape(const Call& call) {
  const Shape& shape = call.operands[0].shape;
  if (call.operands.size() == 1) return shape;
  ASSIGN_OR_RETURN(const int axis, AxisOf(call, call.operands[0].rank()));
  if (call.op == "prelu" && call.operands[1].shape == Shape{1}) return shape;
  for (size_t i = 1; i < call.operands.size(); ++i) {
    RETURN_IF_ERROR(ExpectShape(call, i, {shape[axis]}));
  }
  return shape;
}

absl::StatusOr<Shape> ReduceShape(const Call& call) {
  Shape shape = call.operands[0].shape;
  const absl::Span<const int64_t> axes = call.attributes.GetInts("axes");
  if (axes.empty() || axes.front() < 0 || axes.back() >= call.operands[0].rank() ||
      std::ranges::adjacent_find(axes, std::greater_equal<>()) != axes.end()) {
    return Invalid(call.op, " of a rank-", shape.size(), " tensor needs ascending `axes` below ",
                   shape.size(), ", got [", absl::StrJoin(axes, ", "), "]");
  }
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    shape[*axis] = 1;
    if (!call.attributes.GetBool("keepdim")) shape.erase(shape.begin() + *axis);
  }
  return shape;
}

absl::StatusOr<Shape> AlongAxisShape(const Call& call) {
  Shape shape = call.operands[0].shape;
  ASSIGN_OR_RETURN(const int axis, AxisOf(call, call.operands[0].rank()));
  if (HasTrait(call.op, kRanks)) {
    shape[axis] = 1;
    if (!call.attributes.GetBool("keepdim")) shape.erase(shape.begin() + axis);
  } else if (call.op == "glu") {
    ASSIGN_OR_RETURN(shape[axis], Provable(call, shape[axis].DividedBy(2)));
  } else if (call.op == "slice_scatter") {
    ASSIGN_OR_RETURN(const Shape part, SliceShape(call));
    RETURN_IF_ERROR(ExpectShape(call, 1, part));
  } else if (call.op.ends_with("_dynamic")) {
    ASSIGN_OR_RETURN(const Shape stated, StatedShape(call));
    const Type bound = {DType::kInt64, {1}};
    if (call.operands[1] != bound || call.operands[2] != bound || stated.size() != shape.size() ||
        call.attributes.GetInt("step", 1) < 1) {
      return Invalid(call.op, " needs two bounds of type i64[1] and step >= 1, and keeps the rank");
    }
    shape[axis] = stated[axis];
  } else if (call.op == "gather") {
    const Type& indices = call.operands[1];
    if (!IsInteger(indices.dtype) || indices.shape.size() != shape.size()) {
      return Invalid("gather needs integer indices of rank ", shape.size());
    }
    shape[axis] = indices.shape[axis];
    if (shape != indices.shape) return absl::UnimplementedError("gather from part of its operand");
  }
  return shape;
}

absl::StatusOr<Shape> RowsShape(const Call& call) {
  const Shape& shape = call.operands[0].shape;
  const int64_t rank = call.attributes.GetInt("rank", 1);
  if (rank < 1 || rank > call.operands[0].rank()) {
    return Invalid(call.op, " needs a `rank` from 1 to ", shape.size(), ", got ", rank);
  }
  for (size_t i = 1; i < call.operands.size(); ++i) {
    RETURN_IF_ERROR(ExpectShape(call, i, Shape(shape.end() - rank, shape.end())));
  }
  return shape;
}

absl::StatusOr<Shape> MatmulShape(const Call& call) {
  RETURN_IF_ERROR(CheckMatmulRanks(call));
  Shape a = call.operands[0].shape;
  Shape b = call.operands[1].shape;
  const bool vector = a.size() == 1;
  if (vector) a.insert(a.begin(), 1);
  if (ReadsTransposed(call, 0)) std::swap(a[a.size() - 2], a.back());
  if (ReadsTransposed(call, 1)) std::swap(b[b.size() - 2], b.back());
  if (a.back() != b[b.size() - 2]) {
    return Mismatch({a.back()}, {b[b.size() - 2]}, call.op, " cannot multiply ",
                    Describe(call.operands[0].shape), " by ", Describe(call.operands[1].shape));
  }
  a.back() = 1;
  b[b.size() - 2] = 1;
  ASSIGN_OR_RETURN(Shape shape, Broadcast({a, b}));
  if (vector) shape.erase(shape.begin());
  if (call.operands.size() == 3) {
    ASSIGN_OR_RETURN(const Shape with_bias, Broadcast({shape, call.operands[2].shape}));
    if (with_bias != shape) {
      return Mismatch(with_bias, shape, call.op, " has a bias larger than its result");
    }
  }
  return shape;
}

}  // namespace tautomer::internal

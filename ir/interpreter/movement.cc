#include <algorithm>
#include <utility>

#include "ir/elements.h"
#include "ir/infer.h"
#include "ir/interpreter/arithmetic.h"
#include "ir/interpreter/kernels.h"
#include "ir/interpreter/strided.h"
#include "ir/operators.h"
#include "ir/shape.h"
#include "ir/status.h"

namespace tautomer::internal {
namespace {

StridedView ShuffleView(const Call& call) {
  const bool shuffle = call.op == "pixel_shuffle";
  const int64_t factor = call.attributes.GetInt("factor");
  const Type& deep = shuffle ? call.operands[0] : call.result();
  const int64_t height = deep.shape[deep.rank() - 2].factor();
  const int64_t width = deep.shape.back().factor();
  const int64_t planes = Count(deep).factor() / (factor * factor * height * width);
  if (shuffle) {
    return StridedView::Of(Ints{planes, factor, factor, height, width}).Permuted({0, 3, 1, 4, 2});
  }
  return StridedView::Of(Ints{planes, height, factor, width, factor}).Permuted({0, 2, 4, 1, 3});
}

// Pairs each axis with one that stays in place: outside it for repeat, inside for interleaving.
StridedView RepeatView(const Call& call) {
  Ints sizes = ExampleSizes(call.operands[0].shape);
  sizes.insert(sizes.begin(), call.result().shape.size() - sizes.size(), 1);
  const StridedView own = StridedView::Of(std::move(sizes));
  StridedView view;
  for (size_t axis = 0; axis < own.sizes.size(); ++axis) {
    const int64_t repeats = call.result().shape[axis].factor() / own.sizes[axis];
    const int64_t inside = call.op == "repeat" ? 1 : repeats;
    view.sizes.insert(view.sizes.end(), {repeats / inside, own.sizes[axis], inside});
    view.strides.insert(view.strides.end(), {0, own.strides[axis], 0});
  }
  return view;
}

// The part of the first operand that the call's `start` and `step` select, as large as `part`.
StridedView RangeView(const Call& call, const Type& part) {
  const int64_t axis = call.attributes.GetInt("axis");
  return StridedView::Of(call.operands[0])
      .Sliced(axis, call.attributes.GetInt("start"), part.shape[axis].factor(),
              call.attributes.GetInt("step", 1));
}

absl::StatusOr<StridedView> SelectionOf(const Call& call) {
  const StridedView whole = StridedView::Of(call.operands[0]);
  const int64_t axis = call.attributes.GetInt("axis");
  if (call.op == "permute") return whole.Permuted(call.attributes.GetInts("dims"));
  if (HasForm(call.op, Form::kMove)) return ShuffleView(call);
  if (HasForm(call.op, Form::kExpand)) return RepeatView(call);
  if (call.op == "slice") return RangeView(call, call.result());
  if (call.op == "select") return whole.Sliced(axis, call.attributes.GetInt("index"), 1);
  if (call.op == "flip") return whole.Sliced(axis, whole.sizes[axis] - 1, whole.sizes[axis], -1);
  return NoKernel(call);
}

absl::StatusOr<Tensor> JoinTensors(const Call& call, Tensors parts) {
  const int64_t axis = call.attributes.GetInt("axis");
  const StridedView whole = StridedView::Of(call.result());
  std::vector<std::byte> bytes(Count(call.result()).factor() * ByteWidth(call.result().dtype));
  int64_t start = 0;
  for (const Tensor& part : parts) {
    const int64_t size = call.op == "stack" ? 1 : part.type().shape[axis].factor();
    WriteView(part, whole.Sliced(axis, start, size), bytes);
    start += size;
  }
  return Tensor::FromBytes(call.result(), std::move(bytes));
}

absl::StatusOr<Tensor> Overwrite(const Tensor& base, const StridedView& view, const Tensor& part) {
  std::vector<std::byte> bytes(base.bytes().begin(), base.bytes().end());
  WriteView(CastTo(part, base.type().dtype), view, bytes);
  return Tensor::FromBytes(base.type(), std::move(bytes));
}

absl::StatusOr<Tensor> PadTensor(const Call& call, const Tensor& operand) {
  StridedView inside = StridedView::Of(call.result());
  for (int axis = 0; axis < operand.type().rank(); ++axis) {
    inside = inside.Sliced(axis, call.attributes.GetInts("pads")[2 * axis],
                           operand.type().shape[axis].factor());
  }
  const Tensor border = ScalarAttribute(call.attributes, "value", call.result().dtype);
  return Overwrite(BroadcastTo(border, call.result().shape), inside, operand);
}

// `indices` as positions from 0 to below `extent`.
absl::StatusOr<Ints> PositionsOf(const Call& call, const Tensor& indices, int64_t extent) {
  Ints positions = ToInts(indices);
  for (int64_t& position : positions) {
    if (position < -extent || position >= extent) {
      return Invalid(call.op, " got the index ", position, " for an axis of ", extent);
    }
    if (position < 0) position += extent;
  }
  return positions;
}

absl::StatusOr<Tensor> Pick(const Call& call, const Tensor& data, const Tensor& indices) {
  const int64_t axis = call.attributes.GetInt("axis");
  const StridedView whole = StridedView::Of(data.type());
  ASSIGN_OR_RETURN(Ints positions, PositionsOf(call, indices, whole.sizes[axis]));
  if (call.op == "take") return TakeAlong(data, axis, positions);
  const int64_t inner = whole.strides[axis];
  const int64_t block = inner * indices.type().shape[axis].factor();
  for (int64_t i = 0; i < std::ssize(positions); ++i) {
    positions[i] = (i / block * whole.sizes[axis] + positions[i]) * inner + i % inner;
  }
  return TakeAlong(*data.Reshaped({data.size()}), 0, positions);
}

// The axes from `axis` on, one for each tensor of indices, give way to the shape of those.
absl::StatusOr<Tensor> PickByAll(const Call& call, Tensors operands) {
  const Shape& shape = call.operands[0].shape;
  const absl::Span<const Dim> result = call.result().shape;
  const int64_t axis = call.attributes.GetInt("axis");
  const int64_t after = std::ssize(shape) - axis - (std::ssize(operands) - 1);
  if (axis < 0 || after < 0 || axis + after > std::ssize(result)) return NoKernel(call);
  const Shape picked(result.begin() + axis, result.end() - after);
  Ints positions(Product(picked).factor());
  Shape flat = {Product(absl::MakeSpan(shape).first(axis)), 1,
                Product(absl::MakeSpan(shape).last(after))};
  for (size_t i = 1; i < operands.size(); ++i) {
    const Type all = WithShape(call.operands[i], picked);
    if (IsFloat(all.dtype) || !CheckCall({"expand", {}, {call.operands[i]}, {all}}).ok()) {
      return NoKernel(call);
    }
    const int64_t extent = shape[axis + i - 1].factor();
    ASSIGN_OR_RETURN(const Ints own, PositionsOf(call, BroadcastTo(operands[i], picked), extent));
    for (size_t j = 0; j < own.size(); ++j) positions[j] = positions[j] * extent + own[j];
    flat[1] = flat[1] * extent;
  }
  const Tensor taken = TakeAlong(*operands[0].Reshaped(flat), 1, positions);
  if (taken.type().dtype != call.result().dtype) return NoKernel(call);
  return taken.Reshaped(call.result().shape);
}

// The result's type says how long these are, so only the first bound is read. A slice that would
// pass the end goes round, since its bounds may come from a stand-in.
absl::StatusOr<Tensor> SliceOrPad(const Call& call, const Tensor& data, int64_t bound) {
  const int64_t axis = call.attributes.GetInt("axis");
  const int64_t extent = data.type().shape[axis].factor();
  const int64_t length = call.result().shape[axis].factor();
  if (call.op == "slice_dynamic") {
    Ints positions(length, std::clamp<int64_t>(bound < 0 ? bound + extent : bound, 0, extent));
    const int64_t step = call.attributes.GetInt("step", 1) % extent;
    for (int64_t i = 0; i < length; ++i) positions[i] = (positions[i] + i * step) % extent;
    return TakeAlong(data, axis, positions);
  }
  Ints pads(2 * data.type().rank());
  pads[2 * axis + 1] = 1;
  Call border = {"pad", call.attributes, {data.type()}, {data.type()}};
  border.attributes.Set("pads", std::move(pads));
  border.results[0].shape[axis] = extent + 1;
  ASSIGN_OR_RETURN(const Tensor bordered, PadTensor(border, data));
  Ints positions = Ascending(length, -std::clamp(bound, -extent, length));
  std::ranges::replace_if(positions, [&](int64_t at) { return at < 0 || at > extent; }, extent);
  return TakeAlong(bordered, axis, positions);
}

absl::StatusOr<Tensor> LookUp(const Call& call, const Tensor& codes, const Tensor& table) {
  const DType dtype = codes.type().dtype;
  if (IsFloat(dtype) || ByteWidth(dtype) > 2 || call.result().dtype != table.type().dtype ||
      call.result().shape != codes.type().shape) {
    return NoKernel(call);
  }
  const int64_t least = RangeOf(dtype).min;
  Ints positions = ToInts(codes);
  for (int64_t& position : positions) {
    position -= least;
    if (position >= table.size()) return Invalid("lookup has no entry for ", position + least);
  }
  return TakeAlong(*table.Reshaped({table.size()}), 0, positions);
}

}  // namespace

absl::StatusOr<Tensor> EvaluateMovement(const Call& call, Tensors operands) {
  const Tensor& data = operands[0];
  if (HasForm(call.op, Form::kView)) return data;
  if (HasForm(call.op, Form::kCat)) return JoinTensors(call, operands);
  if (call.op == "expand") return BroadcastTo(data, call.result().shape);
  if (call.op == "pad") return PadTensor(call, data);
  if (call.op == "take" || call.op == "gather") return Pick(call, data, operands[1]);
  if (call.op == "take_nd") return PickByAll(call, operands);
  if (call.op.ends_with("_dynamic")) return SliceOrPad(call, data, ToInts(operands[1])[0]);
  if (call.op == "lookup") return LookUp(call, data, operands[1]);
  if (call.op == "slice_scatter") {
    if (data.type().dtype != call.result().dtype) return NoKernel(call);
    return Overwrite(data, RangeView(call, call.operands[1]), operands[1]);
  }
  ASSIGN_OR_RETURN(const StridedView view, SelectionOf(call));
  return ReadView(data, view, call.result());
}

}  // namespace tautomer::internal

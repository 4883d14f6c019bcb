#include <algorithm>
#include <numeric>
#include <utility>

#include "ir/shape.h"
#include "property/steps.h"

namespace tautomer::testing {
namespace {

ValueId SliceOf(Draft& draft, ValueId x, int64_t axis, int64_t start, int64_t stop) {
  return draft.Apply("slice", {x}, {{"axis", axis}, {"start", start}, {"stop", stop}});
}

// A divisor of `dim`, which may be 1 or all of it.
Dim RandomDivisor(Draft& draft, const Dim& dim) {
  const Dim number = Gcd(dim, draft.OneOf({2, 2, 3, 4, 6}));
  return draft.Chance(50) ? number : dim.DividedBy(number).value();
}

// Takes the first element off an axis, or puts one before it, by bounds that are operands.
ValueId DynamicStep(Draft& draft, ValueId x) {
  const int64_t axis = draft.Axis(x);
  Type type = draft.type(x);
  const int64_t extent = type.shape[axis].factor();
  if (!type.shape[axis].is_static()) return x;
  const bool slices = extent > 1 && draft.Chance(50);
  type.shape[axis] = extent + (slices ? -1 : 1);
  const auto bound = [&](double at) { return draft.Constant({DType::kInt64, {1}}, at, at); };
  return draft.Apply(slices ? "slice_dynamic" : "pad_dynamic",
                     {x, bound(1), bound(slices ? static_cast<double>(extent) : 0)},
                     {{"axis", axis}}, type);
}

}  // namespace

Ints RandomPermutation(Draft& draft, int rank) {
  Ints dims(rank);
  std::iota(dims.begin(), dims.end(), 0);
  if (rank >= 3 && draft.Chance(35)) {
    std::rotate(dims.begin() + 1, draft.Chance(50) ? dims.begin() + 2 : dims.end() - 1, dims.end());
  } else if (rank >= 2 && draft.Chance(30)) {
    std::swap(dims[rank - 2], dims[rank - 1]);
  } else {
    for (int i = 1; i < rank; ++i) std::swap(dims[i], dims[draft.Below(i + 1)]);
  }
  return dims;
}

ValueId PermuteStep(Draft& draft, ValueId x) {
  return draft.Apply("permute", {x}, {{"dims", RandomPermutation(draft, draft.rank(x))}});
}

ValueId ViewStep(Draft& draft, ValueId x) {
  if (draft.Chance(15)) return draft.Apply("clone", {x});
  Shape shape = draft.shape(x);
  for (int64_t edits = draft.Between(1, 3); edits > 0; --edits) {
    const int64_t axis = draft.Below(std::ssize(shape));
    if (shape.empty() || draft.Chance(15)) {
      shape.insert(shape.begin() + draft.Below(std::ssize(shape) + 1), 1);
    } else if (axis > 0 && draft.Chance(60)) {
      shape[axis - 1] = shape[axis - 1].Times(shape[axis]).value();
      shape.erase(shape.begin() + axis);
    } else {
      const Dim outer = RandomDivisor(draft, shape[axis]);
      shape[axis] = shape[axis].DividedBy(outer).value();
      shape.insert(shape.begin() + axis, outer);
    }
  }
  return draft.View(x, std::move(shape));
}

ValueId ShuffleStep(Draft& draft, ValueId x) {
  return draft.Apply(draft.OneOf({"pixel_shuffle", "pixel_unshuffle"}), {x},
                     {{"factor", int64_t{2}}});
}

ValueId ExpandStep(Draft& draft, ValueId x) {
  if (draft.Chance(15)) {
    return draft.Apply("repeat_interleave", {x},
                       {{"axis", draft.Axis(x)}, {"repeats", int64_t{2}}});
  }
  if (draft.Chance(20)) {
    Ints repeats(draft.rank(x) + draft.Below(2));
    for (int64_t& count : repeats) count = draft.OneOf({1, 1, 2});
    return draft.Apply("repeat", {x}, {{"repeats", repeats}});
  }
  Type type = draft.type(x);
  if (std::ranges::count(type.shape, Dim(1)) == 0) {
    type.shape.insert(type.shape.begin() + draft.Below(type.rank() + 1), 1);
    x = draft.View(x, type.shape);
  }
  for (Dim& dim : type.shape) {
    if (dim == 1) dim = draft.Extent();
  }
  if (draft.Chance(15)) type.shape.insert(type.shape.begin(), 2);
  return draft.Apply("expand", {x}, {}, type);
}

ValueId SliceStep(Draft& draft, ValueId x) {
  if (draft.rank(x) == 0) return x;
  const int64_t axis = draft.Axis(x);
  const int64_t extent = internal::ExampleSize(draft.shape(x)[axis], draft.graph().symbols());
  const int64_t start = draft.Chance(30) ? 0 : draft.Below(extent);
  if (draft.Chance(20)) return draft.Apply("select", {x}, {{"axis", axis}, {"index", start}});
  const int64_t stop = draft.Chance(40) ? extent : draft.Between(start + 1, extent);
  const auto step = draft.OneOf<int64_t>({1, 1, 1, 1, 2, 3});
  const ValueId part =
      draft.Apply("slice", {x}, {{"axis", axis}, {"start", start}, {"stop", stop}, {"step", step}});
  return draft.Chance(20) ? SliceStep(draft, part) : part;
}

ValueId CatStep(Draft& draft, ValueId x) {
  const bool stack = draft.rank(x) == 0 || draft.Chance(15);
  const int64_t axis = draft.Below(draft.rank(x) + (stack ? 1 : 0));
  std::vector<ValueId> parts = {x};
  for (int64_t more = draft.Between(1, 2); more > 0; --more) {
    ValueId part = Branch(draft, x);
    if (!stack && draft.Chance(30)) part = SliceOf(draft, part, axis, 0, draft.Between(1, 2));
    if (!stack && draft.Chance(15)) part = draft.Apply("cat", {part, x}, {{"axis", axis}});
    parts.insert(parts.begin() + draft.Below(std::ssize(parts) + 1), part);
  }
  const ValueId joined = draft.Apply(stack ? "stack" : "cat", parts, {{"axis", axis}});
  return draft.Chance(25) ? SliceStep(draft, joined) : joined;
}

// Cuts `x` up, and joins the pieces again: exactly, or nearly so.
ValueId CutAndJoinStep(Draft& draft, ValueId x) {
  if (draft.rank(x) == 0) return x;
  const int64_t axis = draft.Axis(x);
  const bool split = draft.Chance(50);
  const int64_t extent = draft.shape(x)[axis].factor();
  Ints sizes;
  std::vector<Type> types;
  std::vector<ValueId> pieces;
  for (int64_t start = 0; start < extent; start += sizes.back()) {
    sizes.push_back(draft.Between(1, std::min(extent - start, (extent + 1) / 2)));
    types.emplace_back(draft.type(x)).shape[axis] = sizes.back();
    if (!split) pieces.push_back(SliceOf(draft, x, axis, start, start + sizes.back()));
  }
  if (split) pieces = draft.ApplyNode({"split", {x}, {{"axis", axis}, {"sizes", sizes}}}, types);
  if (pieces.empty()) return x;
  if (draft.Chance(20)) std::swap(pieces.front(), pieces.back());
  if (draft.Chance(30)) {
    for (ValueId& piece : pieces) piece = ConvertStep(draft, piece);
  } else if (draft.Chance(30)) {
    pieces.back() = Branch(draft, pieces.back());
  }
  if (draft.Chance(25)) return pieces.back();
  return draft.Apply("cat", pieces, {{"axis", draft.Chance(85) ? axis : draft.Axis(x)}});
}

ValueId PadStep(Draft& draft, ValueId x) {
  if (draft.rank(x) > 0 && draft.Chance(20)) return DynamicStep(draft, x);
  Ints pads(2 * draft.rank(x));
  for (int64_t& pad : pads) pad = draft.OneOf({0, 0, 0, 0, 0, 1, 2});
  Attributes attributes{{"pads", pads}};
  if (draft.Chance(50)) {
    attributes.Set("value", draft.is_float(x)
                                ? Attribute(draft.OneOf({0.0, -0.0, 0.5, 0.33, -99.0}))
                                : Attribute(int64_t{3}));
  }
  return draft.Apply("pad", {x}, attributes);
}

ValueId IndexStep(Draft& draft, ValueId x) {
  if (draft.rank(x) == 0) return x;
  const int64_t axis = draft.Axis(x);
  const std::string op = draft.OneOf({"take", "take", "gather", "flip", "slice_scatter"});
  if (op == "flip") return draft.Apply(op, {x}, {{"axis", axis}});
  if (op == "slice_scatter") {
    const ValueId source = SliceOf(draft, Branch(draft, x), axis, 0, 1);
    return draft.Apply(op, {x, source},
                       {{"axis", axis}, {"start", int64_t{1}}, {"stop", int64_t{2}}});
  }
  if (op == "take" && draft.rank(x) >= 2 && draft.Chance(15)) {
    Type picked = draft.type(x);
    picked.shape[0] = picked.shape[1] = 2;
    const ValueId rows = draft.Constant({DType::kInt64, {2, 1}}, -1, 0);
    const ValueId columns = draft.Constant({DType::kInt64, {2}}, -1, 0);
    return draft.Apply("take_nd", {x, rows, columns}, {{"axis", int64_t{0}}}, picked);
  }
  Type type{DType::kInt64, op == "take" ? Shape(draft.Below(3), 2) : draft.shape(x)};
  if (op == "gather") type.shape[axis] = draft.Extent();
  const auto last = static_cast<double>(draft.shape(x)[axis].factor() - 1);
  return draft.Apply(op, {x, draft.Constant(type, 0, last)}, {{"axis", axis}});
}

}  // namespace tautomer::testing

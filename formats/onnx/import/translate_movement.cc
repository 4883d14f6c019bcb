#include <algorithm>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "formats/onnx/blocks.h"
#include "formats/onnx/import/operator_table.h"
#include "ir/infer.h"
#include "ir/shape.h"
#include "ir/status.h"

namespace tautomer::internal::onnx {
namespace {

// Exporters write "to the end" as the largest i32 or i64.
constexpr int64_t kOpenEnd = std::numeric_limits<int32_t>::max();

// The shape that a Reshape gives. An extent that may be 0, and then copies another, is a new
// symbol.
std::optional<Sizes> ReshapeTarget(const Site& site) {
  std::optional<Sizes> target = site.SizesAt(1);
  if (!target) return std::nullopt;
  Draft& draft = site.draft();
  const std::optional<Shape> from = site.fact(0).shape;
  Reshape reshape = {from.value_or(Shape()), {}, site.attributes().GetBool("allowzero")};
  // It has no extent that is unknown, and so might be anything.
  bool stated = from.has_value();
  for (size_t axis = 0; axis < target->size(); ++axis) {
    std::optional<Dim>& extent = (*target)[axis];
    const bool may_be_zero = extent && (*extent == 0 || !extent->is_static());
    if (may_be_zero && !reshape.allow_zero && axis >= reshape.from.size() &&
        (!from || extent == 0)) {
      extent.reset();
    }
    if (extent == 0 && !reshape.allow_zero) extent = reshape.from[axis];
    stated &= extent && (extent->factor() >= 0 || *extent == -1);
    if (extent && extent->factor() < 0) extent.reset();
    reshape.target.push_back(extent.value_or(-1));
  }
  if (stated) draft.reshapes().Add(reshape);

  std::optional<Dim> rest = from ? std::optional(Product(*from)) : std::nullopt;
  for (size_t axis = 0; axis < target->size(); ++axis) {
    std::optional<Dim>& extent = (*target)[axis];
    if (!extent) continue;
    if (draft.reshapes().MayCopy(reshape, axis)) {
      extent = draft.DerivedSymbol(absl::StrCat(Describe(*extent), " or ", Describe((*from)[axis])),
                                   ExampleSize(*extent, draft.symbols()));
    }
    // Beside a 0, an unknown extent does not follow from the number of elements.
    const bool divides = rest && extent && (stated || extent->is_static());
    rest = divides ? rest->DividedBy(*extent) : std::nullopt;
  }
  if (rest && std::ranges::count(*target, std::optional<Dim>()) == 1 &&
      !draft.reshapes().MayInferOtherThan(reshape, *rest)) {
    *std::ranges::find(*target, std::optional<Dim>()) = rest;
  }
  return target;
}

// What a Slice takes of one axis: `length` elements from `start` on.
struct Cut {
  int64_t axis;
  int64_t start = 0;
  int64_t step = 1;
  std::optional<Dim> length;
};

Cut CutOfNumbers(int64_t axis, int64_t extent, int64_t start, int64_t end, int64_t step) {
  if (extent == 0) return {axis, 0, 1, 0};
  if (start < 0) start += extent;
  if (end < 0) end += extent;
  const bool forward = step > 0;
  start = std::clamp<int64_t>(start, 0, forward ? extent : extent - 1);
  end = std::clamp<int64_t>(end, forward ? 0 : -1, forward ? extent : extent - 1);
  const int64_t distance = forward ? end - start : start - end;
  step = std::clamp(step, -extent, extent);
  const int64_t length = distance <= 0 ? 0 : (distance - 1) / std::abs(step) + 1;
  return {axis, start, length <= 1 ? 1 : step, length};
}

Cut CutOf(int64_t axis, const Dim& extent, const std::optional<Dim>& start,
          const std::optional<Dim>& end, int64_t step) {
  if (!start || !end) return {axis};
  const bool open_end = end->is_static() && end->factor() >= kOpenEnd;
  if (IsStatic({extent, *start, *end})) {
    return CutOfNumbers(axis, extent.factor(), start->factor(), end->factor(), step);
  }
  const bool whole = *start == 0 && step == 1 && (open_end || *end == extent);
  return {axis, 0, 1, whole ? std::optional(extent) : std::nullopt};
}

absl::StatusOr<std::vector<Cut>> CutsOf(const Site& site) {
  const std::optional<Sizes> starts = site.SizesAt(1);
  const std::optional<Sizes> ends = site.SizesAt(2);
  if (!starts || !ends || !site.fact(0).shape) return Opaque();
  const size_t count = starts->size();
  const std::optional<Ints> axes = site.Has(3) ? site.IntsAt(3) : Ascending(count);
  const std::optional<Ints> steps = site.Has(4) ? site.IntsAt(4) : Ints(count, 1);
  if (!axes || !steps) return Opaque();
  if (ends->size() != count || axes->size() != count || steps->size() != count) {
    return Invalid("its starts, ends, axes and steps differ in length");
  }
  RETURN_IF_ERROR(site.Axes(*axes, site.rank()).status());
  std::vector<Cut> cuts;
  for (size_t i = 0; i < count; ++i) {
    if ((*steps)[i] == 0) return Invalid("a step is 0");
    // ONNX Runtime's kernel reads such an end as "to the front", and its shape inference does not.
    // Once the latter knew more of the sizes, the model would no longer run.
    if ((*steps)[i] < 0 && (*ends)[i] && (*ends)[i]->factor() >= kOpenEnd) {
      site.draft().Freeze();
      return Opaque();
    }
    const int64_t axis = *site.Axis((*axes)[i], site.rank());
    cuts.push_back(CutOf(axis, site.shape()[axis], (*starts)[i], (*ends)[i], (*steps)[i]));
  }
  return cuts;
}

// The extent of each of a Split's results along `extent`.
Sizes SplitSizes(const Site& site, const Dim& extent) {
  const auto count = static_cast<int64_t>(site.node().outputs.size());
  std::optional<Sizes> given = site.SizesAt(1);
  if (!site.Has(1)) {
    const absl::Span<const int64_t> listed = site.attributes().GetInts("split");
    given = Sizes(listed.begin(), listed.end());
  }
  if (!given || !given->empty())
    return given && std::ssize(*given) == count ? *given : Sizes(count);
  if (!extent.is_static() || !site.attributes().Has("num_outputs")) {
    return Sizes(count, extent.DividedBy(count));
  }
  const int64_t part = (extent.factor() + count - 1) / count;
  Sizes sizes(count, part);
  sizes.back() = extent.factor() - part * (count - 1);
  return sizes;
}

// Before and after, for each axis in order.
absl::StatusOr<Ints> PadsOf(const Site& site) {
  if (!site.fact(0).shape) return Opaque();
  const std::optional<Ints> axes = site.Has(3) ? site.IntsAt(3) : Ascending(site.rank());
  const std::optional<Ints> given = site.IntsAt(1);
  if (!axes || !given) return Opaque();
  if (given->size() != 2 * axes->size()) return Invalid("it needs two pads for each axis");
  Ints pads(2 * site.rank());
  for (size_t i = 0; i < axes->size(); ++i) {
    ASSIGN_OR_RETURN(const int64_t axis, site.Axis((*axes)[i], site.rank()));
    pads[2 * axis] = (*given)[i];
    pads[2 * axis + 1] = (*given)[axes->size() + i];
  }
  return pads;
}

// The sum of `terms`, under one symbol wherever the same terms are added.
std::optional<Dim> SumOf(Draft& draft, const Shape& terms) {
  std::optional<Dim> sum = 0;
  double example = 0;
  for (const Dim& term : terms) {
    if (sum) sum = sum->Plus(term);
    example += static_cast<double>(ExampleSize(term, draft.symbols()));
  }
  if (sum || IsStatic(terms) || std::abs(example) > static_cast<double>(kMaxElements)) return sum;
  return draft.DerivedSymbol(absl::StrCat("sum", Describe(terms)), static_cast<int64_t>(example));
}

}  // namespace

absl::StatusOr<ValueId> TranslateIdentity(const Site& site) {
  const bool training = site.Has(2) && site.IntsAt(2) != Ints{0};
  if (training) return Opaque();
  return site[0];
}

Outlines OutlineReshape(const Site& site) { return {{site.dtype(), ReshapeTarget(site)}}; }

absl::StatusOr<ValueId> TranslateReshape(const Site& site) {
  const std::optional<Sizes> target = ReshapeTarget(site);
  std::optional<Shape> shape = target ? AllKnown(*target) : std::nullopt;
  if (!shape) return Opaque();
  return site.View(site[0], *std::move(shape));
}

absl::StatusOr<ValueId> TranslateFlatten(const Site& site) {
  int64_t axis = site.attributes().GetInt("axis", 1);
  if (axis != site.rank()) {
    ASSIGN_OR_RETURN(axis, site.Axis(axis, site.rank()));
  }
  const Shape shape = site.shape();
  const absl::Span<const Dim> extents = shape;
  return site.View(site[0], {Product(extents.first(axis)), Product(extents.subspan(axis))});
}

absl::StatusOr<ValueId> TranslateSqueeze(const Site& site) {
  const std::optional<Ints> given = site.IntsOf("axes", 1);
  // Runtimes differ on whether an empty list means all axes, as no list does.
  if (!given || (given->empty() && (site.Has(1) || !IsStatic(site.shape())))) return Opaque();
  ASSIGN_OR_RETURN(const Ints axes, site.Axes(*given, site.rank()));
  Shape shape;
  for (int axis = 0; axis < site.rank(); ++axis) {
    const Dim extent = site.shape()[axis];
    if (axes.empty() ? extent != 1 : !std::ranges::binary_search(axes, axis))
      shape.push_back(extent);
  }
  return site.View(site[0], std::move(shape));
}

absl::StatusOr<ValueId> TranslateUnsqueeze(const Site& site) {
  const std::optional<Ints> given = site.IntsOf("axes", 1);
  if (!given) return Opaque();
  ASSIGN_OR_RETURN(const Ints axes, site.Axes(*given, site.rank() + std::ssize(*given)));
  Shape shape = site.shape();
  for (int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return site.View(site[0], std::move(shape));
}

absl::StatusOr<ValueId> TranslateTranspose(const Site& site) {
  const absl::Span<const int64_t> given = site.attributes().GetInts("perm");
  Ints dims(given.begin(), given.end());
  if (dims.empty()) {
    dims = Ascending(site.rank());
    std::ranges::reverse(dims);
  }
  return site.Emit("permute", {site[0]}, {{"dims", std::move(dims)}});
}

// DepthToSpace and SpaceToDepth.
absl::StatusOr<ValueId> TranslateBlocks(const Site& site) {
  const int64_t size = site.attributes().GetInt("blocksize");
  const absl::string_view mode = site.attributes().GetString("mode", "DCR");
  if (site.rank() != 4 || size < 1 || (mode != "DCR" && mode != "CRD")) {
    return Invalid("it needs an input of rank 4, a positive `blocksize`, and the mode DCR or CRD");
  }
  const bool to_space = site.op_type() == "DepthToSpace";
  const Call shuffle = {
      to_space ? "pixel_shuffle" : "pixel_unshuffle", {{"factor", size}}, {site.fact(0).type()}};
  if (mode == "CRD") return site.Emit(shuffle.op, {site[0]}, shuffle.attributes);
  ASSIGN_OR_RETURN(const std::vector<Type> results, InferResults(shuffle));
  const Shape& result = results.front().shape;
  const Shape x = site.shape();
  const Shape blocks = to_space ? Shape{x[0], size, size, result[1], x[2], x[3]}
                                : Shape{x[0], x[1], result[2], size, result[3], size};
  ASSIGN_OR_RETURN(ValueId value, site.View(site[0], blocks));
  ASSIGN_OR_RETURN(value, site.Emit("permute", {value}, {{"dims", BlockAxes(to_space)}}));
  return site.View(value, result);
}

Outlines OutlineExpand(const Site& site) {
  return {{site.dtype(), BroadcastSizes(site.draft(), ShapeAt(site), site.SizesAt(1))}};
}

absl::StatusOr<ValueId> TranslateExpand(const Site& site) {
  const std::optional<Sizes> sizes = site.SizesAt(1);
  const std::optional<Shape> target = sizes ? AllKnown(*sizes) : std::nullopt;
  if (!target) return Opaque();
  ASSIGN_OR_RETURN(Shape shape, Broadcast({site.shape(), *target}));
  if (!site.draft().Fits(shape)) return Opaque();
  const std::optional<Dim> copies = Product(shape).DividedBy(Product(site.shape()));
  if (copies == 1) return site.View(site[0], std::move(shape));
  // An expand has no operand by which to wait for a size that some other node decides.
  const auto of_input = [&](SymbolId symbol) { return site.draft().IsInputSymbol(symbol); };
  if (!copies || !std::ranges::all_of(copies->symbols(), of_input)) return Opaque();
  return site.Emit("expand", {site[0]}, {}, Type{site.dtype(), std::move(shape)});
}

absl::StatusOr<ValueId> TranslateTile(const Site& site) {
  const std::optional<Ints> repeats = site.IntsAt(1);
  if (!repeats || std::ssize(*repeats) != site.rank()) return Opaque();
  return site.Emit("repeat", {site[0]}, {{"repeats", *repeats}});
}

Outlines OutlineSlice(const Site& site) {
  const absl::StatusOr<std::vector<Cut>> cuts = CutsOf(site);
  if (!cuts.ok()) return OutlineRank(site);
  std::optional<Sizes> shape = ShapeAt(site);
  for (const Cut& cut : *cuts) (*shape)[cut.axis] = cut.length;
  return {{site.dtype(), shape}};
}

absl::StatusOr<ValueId> TranslateSlice(const Site& site) {
  ASSIGN_OR_RETURN(const std::vector<Cut> cuts, CutsOf(site));
  ValueId value = site[0];
  for (const Cut& cut : cuts) {
    const bool whole = cut.length == site.shape()[cut.axis];
    if (!cut.length || (cut.step < 0 && !whole)) return Opaque();
    if (cut.step < 0) {
      ASSIGN_OR_RETURN(value, site.Emit("flip", {value}, {{"axis", cut.axis}}));
    } else if (!whole) {
      const int64_t stop =
          std::min(cut.start + cut.length->factor() * cut.step, site.shape()[cut.axis].factor());
      Attributes range = {{"axis", cut.axis}, {"start", cut.start}, {"stop", stop}};
      if (cut.step != 1) range.Set("step", cut.step);
      ASSIGN_OR_RETURN(value, site.Emit("slice", {value}, std::move(range)));
    }
  }
  return value;
}

Outlines OutlineSplit(const Site& site) {
  std::optional<Sizes> shape = ShapeAt(site);
  const absl::StatusOr<int64_t> axis = shape ? site.AxisAttribute(0) : Opaque();
  if (!axis.ok()) return Outlines(site.node().outputs.size(), {site.dtype()});
  Outlines parts;
  for (const std::optional<Dim>& size : SplitSizes(site, site.shape()[*axis])) {
    (*shape)[*axis] = size;
    parts.push_back({site.dtype(), shape});
  }
  return parts;
}

absl::StatusOr<ValueId> TranslateSplit(const Site& site) {
  ASSIGN_OR_RETURN(const int64_t axis, site.AxisAttribute(0));
  const std::optional<Shape> sizes = AllKnown(SplitSizes(site, site.shape()[axis]));
  if (!sizes || !IsStatic(*sizes)) return Opaque();
  return site.Emit("split", {site[0]}, {{"axis", axis}, {"sizes", ExampleSizes(*sizes)}});
}

Outlines OutlineConcat(const Site& site) {
  std::optional<Sizes> shape = ShapeAt(site);
  const absl::StatusOr<int64_t> axis = shape ? site.AxisAttribute(0) : Opaque();
  if (!axis.ok()) return OutlineElements(site);
  Shape lengths;
  for (ValueId part : site.Present()) {
    const std::optional<Shape>& extents = site.draft()[part].shape;
    if (!extents || extents->size() != shape->size()) return OutlineRank(site);
    lengths.push_back((*extents)[*axis]);
    for (size_t i = 0; i < extents->size(); ++i) {
      if ((*extents)[i].is_static()) (*shape)[i] = (*extents)[i];
    }
  }
  (*shape)[*axis] = SumOf(site.draft(), lengths);
  return {{site.dtype(), shape}};
}

absl::StatusOr<ValueId> TranslateConcat(const Site& site) {
  ASSIGN_OR_RETURN(const int64_t axis, site.AxisAttribute(0));
  std::vector<ValueId> parts = site.Present();
  std::erase_if(parts, [&](ValueId part) {
    const Shape& shape = *site.draft()[part].shape;
    return std::ssize(shape) == site.rank() && shape[axis] == 0;
  });
  if (parts.size() <= 1) return parts.empty() ? site[0] : parts.front();
  // ONNX Runtime overlooks an empty part of any shape.
  const auto is_empty = [&](ValueId part) { return Product(*site.draft()[part].shape) == 0; };
  if (std::ranges::any_of(parts, is_empty)) return Opaque();
  return site.Emit("cat", std::move(parts), {{"axis", axis}});
}

Outlines OutlinePad(const Site& site) {
  const absl::StatusOr<Ints> pads = PadsOf(site);
  if (!pads.ok()) return OutlineRank(site);
  Sizes shape;
  for (int axis = 0; axis < site.rank(); ++axis) {
    shape.push_back(
        SumOf(site.draft(), {site.shape()[axis], (*pads)[2 * axis], (*pads)[2 * axis + 1]}));
  }
  return {{site.dtype(), shape}};
}

absl::StatusOr<ValueId> TranslatePad(const Site& site) {
  ASSIGN_OR_RETURN(Ints pads, PadsOf(site));
  const auto is_zero = [](int64_t pad) { return pad == 0; };
  if (std::ranges::all_of(pads, is_zero)) return site[0];
  if (std::ranges::min(pads) < 0) return Opaque();
  const absl::string_view mode = site.attributes().GetString("mode", "constant");
  if (mode == "constant") {
    Attributes attributes = {{"pads", std::move(pads)}};
    if (site.Has(2)) {
      const std::optional<Attribute> value = site.ScalarAt(2);
      if (!value) return Opaque();
      attributes.Set("value", *value);
    }
    return site.Emit("pad", {site[0]}, std::move(attributes));
  }
  const bool spatial = site.rank() >= 3 && std::all_of(pads.begin(), pads.begin() + 4, is_zero);
  if (!spatial || (mode != "reflect" && mode != "edge") || !IsStatic(site.shape())) return Opaque();
  return site.Emit("pad_edge", {site[0]},
                   {{"pads", Ints(pads.begin() + 4, pads.end())},
                    {"mode", std::string(mode == "edge" ? "replicate" : "reflect")}});
}

Outlines OutlineGather(const Site& site) {
  const std::optional<Sizes> data = ShapeAt(site);
  std::optional<Sizes> shape = ShapeAt(site, 1);
  if (site.op_type() == "GatherElements") return {{site.dtype(), shape}};
  if (!data || !shape) return OutlineElements(site);
  int64_t rest = 0;
  if (site.op_type() == "GatherND") {
    const int64_t batch = site.attributes().GetInt("batch_dims");
    if (shape->empty() || !shape->back()->is_static() || batch < 0 || batch > site.rank()) {
      return OutlineElements(site);
    }
    rest = batch + shape->back()->factor();
    shape->pop_back();
  } else {
    const absl::StatusOr<int64_t> axis = site.AxisAttribute(0);
    if (!axis.ok()) return OutlineElements(site);
    shape->insert(shape->begin(), data->begin(), data->begin() + *axis);
    rest = *axis + 1;
  }
  if (rest > site.rank()) return OutlineElements(site);
  shape->insert(shape->end(), data->begin() + rest, data->end());
  return {{site.dtype(), shape}};
}

absl::StatusOr<ValueId> TranslateGather(const Site& site) {
  ASSIGN_OR_RETURN(const int64_t axis, site.AxisAttribute(0));
  if (site.op_type() == "GatherElements") {
    return site.Emit("gather", {site[0], site[1]}, {{"axis", axis}});
  }
  const Dim extent = site.shape()[axis];
  const std::optional<Ints> indices = site.rank(1) == 0 ? site.IntsAt(1) : std::nullopt;
  if (!indices || !extent.is_static())
    return site.Emit("take", {site[0], site[1]}, {{"axis", axis}});
  const int64_t index = indices->front() + (indices->front() < 0 ? extent.factor() : 0);
  return site.Emit("select", {site[0]}, {{"axis", axis}, {"index", index}});
}

}  // namespace tautomer::internal::onnx

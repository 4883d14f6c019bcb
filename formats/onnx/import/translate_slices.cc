// Slice, Split, Concat and Pad: the operators that change an extent by a sum.
#include <algorithm>
#include <limits>
#include <utility>

#include "formats/onnx/import/operator_table.h"
#include "ir/shape.h"
#include "ir/status.h"

namespace tautomer::internal::onnx {
namespace {

// Exporters write "to the end" as the largest i32 or i64.
constexpr int64_t kOpenEnd = std::numeric_limits<int32_t>::max();

// What a Slice takes of one axis: `length` elements from `first` on.
struct Cut {
  int64_t axis;
  // As the node gives them.
  Size start, end;
  int64_t step = 1;
  Size first;
  std::optional<Dim> length;
};

void MeasureNumbers(Cut& cut, int64_t extent, int64_t start, int64_t end) {
  if (start < 0) start += extent;
  if (end < 0) end += extent;
  const bool forward = cut.step > 0;
  const int64_t last = forward ? extent : std::max<int64_t>(extent - 1, 0);
  start = std::clamp<int64_t>(start, 0, last);
  end = std::clamp<int64_t>(end, forward ? 0 : -1, last);
  const int64_t distance = extent == 0 ? 0 : forward ? end - start : start - end;
  const int64_t step = std::clamp(cut.step, -extent, extent);
  const int64_t length = distance <= 0 ? 0 : (distance - 1) / std::abs(step) + 1;
  cut.step = length <= 1 ? 1 : step;
  cut.first = start;
  cut.length = length;
}

// Where a bound falls on an axis, going forward.
Size PositionOf(SizeAlgebra& algebra, const Size& bound, const Size& extent) {
  if (bound == extent || bound.number() >= kOpenEnd) return extent;
  if (bound == 0 || (bound.number() && *bound.number() <= -kOpenEnd)) return 0;
  if (algebra.AtLeast(bound, 0)) return algebra.Min(bound, extent);
  return algebra.AtLeast(-1, bound) ? algebra.Max(bound + extent, 0) : Size();
}

void Measure(const Draft& draft, Cut& cut, const Dim& extent) {
  if (extent.is_static() && cut.start.number() && cut.end.number()) {
    return MeasureNumbers(cut, extent.factor(), *cut.start.number(), *cut.end.number());
  }
  if (cut.step < 0) {
    const bool flips =
        cut.step == -1 && cut.start == -1 && cut.end.number() && *cut.end.number() <= -kOpenEnd;
    if (flips) cut.length = extent;
    return;
  }
  SizeAlgebra& algebra = draft.algebra();
  const Size whole = algebra.ToSize(extent);
  cut.first = PositionOf(algebra, cut.start, whole);
  const Size stop = PositionOf(algebra, cut.end, whole);
  if (stop == whole) cut.end = std::numeric_limits<int64_t>::max();
  const Size distance =
      cut.first == 0 || stop == whole ? stop - cut.first : algebra.Max(stop - cut.first, 0);
  const Size length = algebra.Quotient(distance + (cut.step - 1), cut.step);
  cut.length = length == whole ? extent : algebra.ToDim(length);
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
    if ((*steps)[i] < 0 && (*ends)[i].number() >= kOpenEnd) {
      site.draft().Freeze();
      return Opaque();
    }
    Cut& cut = cuts.emplace_back(
        Cut{*site.Axis((*axes)[i], site.rank()), (*starts)[i], (*ends)[i], (*steps)[i]});
    Measure(site.draft(), cut, site.shape()[cut.axis]);
  }
  return cuts;
}

ValueId AddBound(const Site& site, const Size& bound) {
  return site.draft().AddSizes({DType::kInt64, {1}}, {bound});
}

Type WithExtent(Type type, int64_t axis, const Dim& extent) {
  type.shape[axis] = extent;
  return type;
}

// A bound that depends on data is the node's own input, if that holds nothing else.
absl::StatusOr<ValueId> EmitDynamicSlice(const Site& site, ValueId value, const Cut& cut) {
  std::vector<ValueId> operands = {value};
  for (const Size& bound : {cut.start, cut.end}) {
    const size_t input = operands.size();
    if (!bound.known() && site.fact(input).type() != Type{DType::kInt64, {1}}) return Opaque();
    operands.push_back(bound.known() ? AddBound(site, bound) : site[input]);
  }
  const Dim extent = site.shape()[cut.axis];
  const std::optional<Dim> length =
      cut.length ? cut.length
                 : site.draft().FreeExtent(absl::StrCat("slice ", site.index(), " ", cut.axis),
                                           ExampleSize(extent, site.draft().symbols()));
  if (!length) return Opaque();
  Attributes attributes = {{"axis", cut.axis}};
  if (cut.step != 1) attributes.Set("step", cut.step);
  return site.Emit("slice_dynamic", std::move(operands), std::move(attributes),
                   WithExtent(site.draft()[value].type(), cut.axis, *length));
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
  SizeAlgebra& algebra = site.draft().algebra();
  const Size whole = algebra.ToSize(extent);
  // Without `num_outputs` the parts are equal, or the node fails.
  if (!site.attributes().Has("num_outputs")) {
    return Sizes(count,
                 extent.is_static() ? whole.DividedBy(count) : algebra.Quotient(whole, count));
  }
  Sizes sizes(count, algebra.Quotient(whole + (count - 1), count));
  sizes.back() = whole - sizes.front() * (count - 1);
  return sizes;
}

// Before and after, for each axis in order.
absl::StatusOr<Sizes> PadsOf(const Site& site) {
  if (!site.fact(0).shape) return Opaque();
  const std::optional<Ints> axes = site.Has(3) ? site.IntsAt(3) : Ascending(site.rank());
  const std::optional<Sizes> given = site.SizesAt(1);
  if (!axes || !given) return Opaque();
  if (given->size() != 2 * axes->size()) return Invalid("it needs two pads for each axis");
  Sizes pads(2 * site.rank(), 0);
  for (size_t i = 0; i < axes->size(); ++i) {
    ASSIGN_OR_RETURN(const int64_t axis, site.Axis((*axes)[i], site.rank()));
    pads[2 * axis] = (*given)[i];
    pads[2 * axis + 1] = (*given)[axes->size() + i];
  }
  return pads;
}

absl::StatusOr<Type> ResultOf(const Outlines& outlines) {
  std::optional<Shape> shape = outlines[0].shape ? AllKnown(*outlines[0].shape) : std::nullopt;
  if (!shape) return Opaque();
  return Type{outlines[0].dtype, *std::move(shape)};
}

}  // namespace

Outlines OutlineSlice(const Site& site) {
  const absl::StatusOr<std::vector<Cut>> cuts = CutsOf(site);
  if (!cuts.ok()) return OutlineRank(site);
  std::optional<Extents> shape = ShapeAt(site);
  for (const Cut& cut : *cuts) (*shape)[cut.axis] = cut.length;
  return {{site.dtype(), shape}};
}

absl::StatusOr<ValueId> TranslateSlice(const Site& site) {
  ASSIGN_OR_RETURN(const std::vector<Cut> cuts, CutsOf(site));
  ValueId value = site[0];
  for (const Cut& cut : cuts) {
    const Dim extent = site.shape()[cut.axis];
    const bool whole = cut.length == extent;
    if (cut.step < 0 && !whole) return Opaque();
    if (cut.step < 0) {
      ASSIGN_OR_RETURN(value, site.Emit("flip", {value}, {{"axis", cut.axis}}));
    } else if (!whole && cut.first.number() && cut.length && cut.length->is_static()) {
      const int64_t start = *cut.first.number();
      const int64_t length = cut.length->factor();
      const int64_t step = length <= 1 ? 1 : cut.step;
      const int64_t stop = extent.is_static() ? std::min(start + length * step, extent.factor())
                                              : start + (length - 1) * step + 1;
      Attributes range = {{"axis", cut.axis}, {"start", start}, {"stop", stop}};
      if (step != 1) range.Set("step", step);
      ASSIGN_OR_RETURN(value, site.Emit("slice", {value}, std::move(range)));
    } else if (!whole) {
      ASSIGN_OR_RETURN(value, EmitDynamicSlice(site, value, cut));
    }
  }
  return value;
}

Outlines OutlineSplit(const Site& site) {
  std::optional<Extents> shape = ShapeAt(site);
  const absl::StatusOr<int64_t> axis = shape ? site.AxisAttribute(0) : Opaque();
  if (!axis.ok()) return Outlines(site.node().outputs.size(), {site.dtype()});
  SizeAlgebra& algebra = site.draft().algebra();
  Size rest = algebra.ToSize(site.shape()[*axis]);
  Outlines parts;
  for (const Size& size : SplitSizes(site, site.shape()[*axis])) {
    (*shape)[*axis] = site.draft().Extent(size);
    parts.push_back({site.dtype(), shape});
    rest = rest - size;
  }
  algebra.AssumeEqual(rest, 0);
  return parts;
}

absl::StatusOr<ValueId> TranslateSplit(const Site& site) {
  ASSIGN_OR_RETURN(const int64_t axis, site.AxisAttribute(0));
  const Sizes sizes = SplitSizes(site, site.shape()[axis]);
  if (!AllKnown(sizes)) return Opaque();
  if (const std::optional<Ints> numbers = NumbersOf(sizes)) {
    return site.Emit("split", {site[0]}, {{"axis", axis}, {"sizes", *numbers}});
  }
  // The results have to follow each other, so the bounds come first.
  std::vector<ValueId> bounds = {AddBound(site, 0)};
  Size position = 0;
  for (const Size& size : sizes) {
    if (position = position + size; !position.known()) return Opaque();
    bounds.push_back(AddBound(site, position));
  }
  const auto first = static_cast<ValueId>(site.draft().size());
  for (size_t i = 0; i < sizes.size(); ++i) {
    const std::optional<Dim> length = site.draft().Extent(sizes[i]);
    if (!length) return Opaque();
    RETURN_IF_ERROR(site.Emit("slice_dynamic", {site[0], bounds[i], bounds[i + 1]},
                              {{"axis", axis}}, WithExtent(site.fact(0).type(), axis, *length))
                        .status());
  }
  return first;
}

Outlines OutlineConcat(const Site& site) {
  std::optional<Extents> shape = ShapeAt(site);
  const absl::StatusOr<int64_t> axis = shape ? site.AxisAttribute(0) : Opaque();
  if (!axis.ok()) return OutlineElements(site);
  Size length = 0;
  for (ValueId part : site.Present()) {
    const std::optional<Shape>& extents = site.draft()[part].shape;
    if (!extents || extents->size() != shape->size()) return OutlineRank(site);
    length = length + site.draft().algebra().ToSize((*extents)[*axis]);
    for (size_t i = 0; i < extents->size(); ++i) {
      if ((*extents)[i].is_static()) (*shape)[i] = (*extents)[i];
    }
  }
  (*shape)[*axis] = site.draft().algebra().ToDim(length);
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
  const absl::StatusOr<Type> type = ResultOf(OutlineConcat(site));
  return site.Emit("cat", std::move(parts), {{"axis", axis}},
                   type.ok() ? std::optional(*type) : std::nullopt);
}

Outlines OutlinePad(const Site& site) {
  const absl::StatusOr<Sizes> pads = PadsOf(site);
  if (!pads.ok()) return OutlineRank(site);
  Extents shape = *ShapeAt(site);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Size added = (*pads)[2 * axis] + (*pads)[2 * axis + 1];
    if (added != 0)
      shape[axis] = site.draft().Extent(site.draft().algebra().ToSize(*shape[axis]) + added);
  }
  return {{site.dtype(), shape}};
}

absl::StatusOr<ValueId> TranslatePad(const Site& site) {
  ASSIGN_OR_RETURN(const Sizes pads, PadsOf(site));
  const auto is_zero = [](const Size& pad) { return pad == 0; };
  if (std::ranges::all_of(pads, is_zero)) return site[0];
  ASSIGN_OR_RETURN(const Type type, ResultOf(OutlinePad(site)));
  std::optional<Ints> numbers = NumbersOf(pads);
  if (numbers && std::ranges::min(*numbers) < 0) return Opaque();
  const absl::string_view mode = site.attributes().GetString("mode", "constant");
  if (mode != "constant") {
    const bool spatial = site.rank() >= 3 && std::all_of(pads.begin(), pads.begin() + 4, is_zero);
    if (!numbers || !spatial || (mode != "reflect" && mode != "edge")) return Opaque();
    return site.Emit("pad_edge", {site[0]},
                     {{"pads", Ints(numbers->begin() + 4, numbers->end())},
                      {"mode", std::string(mode == "edge" ? "replicate" : "reflect")}},
                     type);
  }
  Attributes attributes;
  if (site.Has(2)) {
    const std::optional<Attribute> value = site.ScalarAt(2);
    if (!value) return Opaque();
    attributes.Set("value", *value);
  }
  if (numbers)
    return site.Emit("pad", {site[0]}, attributes.Set("pads", *std::move(numbers)), type);
  const int64_t axis = (std::ranges::find_if_not(pads, is_zero) - pads.begin()) / 2;
  if (!std::all_of(pads.begin() + 2 * axis + 2, pads.end(), is_zero)) return Opaque();
  return site.Emit("pad_dynamic",
                   {site[0], AddBound(site, pads[2 * axis]), AddBound(site, pads[2 * axis + 1])},
                   attributes.Set("axis", axis), type);
}

}  // namespace tautomer::internal::onnx

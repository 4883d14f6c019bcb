#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "formats/onnx/blocks.h"
#include "formats/onnx/import/operator_table.h"
#include "ir/infer.h"
#include "ir/shape.h"
#include "ir/status.h"

namespace tautomer::internal::onnx {
namespace {

// Tells the algebra and the Reshapes which of the symbols the other knows not to be 0.
void ExchangeZeros(Draft& draft, const Reshape& reshape) {
  SizeAlgebra& algebra = draft.algebra();
  for (const Shape* shape : {&reshape.from, &reshape.target}) {
    for (const Dim& extent : *shape) {
      for (SymbolId symbol : extent.symbols()) {
        const Size size = algebra.ToSize(Dim(symbol));
        if (!algebra.AtLeast(size, 1) && draft.reshapes().RuleOutZero(symbol))
          algebra.AssumeAtLeast(size, 1);
        if (algebra.AtLeast(size, 1)) draft.reshapes().NeverZero(symbol);
      }
    }
  }
}

// The shape that a Reshape gives. An extent that may be 0, and then copies another, is a new
// symbol.
std::optional<Extents> ReshapeTarget(const Site& site) {
  std::optional<Extents> target = site.ExtentsAt(1);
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
  ExchangeZeros(draft, reshape);

  std::optional<Dim> rest = from ? std::optional(Product(*from)) : std::nullopt;
  for (size_t axis = 0; axis < target->size(); ++axis) {
    std::optional<Dim>& extent = (*target)[axis];
    if (!extent) continue;
    if (draft.reshapes().MayCopy(reshape, axis)) {
      extent = draft.FreeExtent(absl::StrCat(Describe(*extent), " or ", Describe((*from)[axis])),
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

}  // namespace

absl::StatusOr<ValueId> TranslateIdentity(const Site& site) {
  const bool training = site.Has(2) && site.IntsAt(2) != Ints{0};
  if (training) return Opaque();
  return site[0];
}

Outlines OutlineReshape(const Site& site) { return {{site.dtype(), ReshapeTarget(site)}}; }

absl::StatusOr<ValueId> TranslateReshape(const Site& site) {
  const std::optional<Extents> target = ReshapeTarget(site);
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
  return {{site.dtype(), BroadcastExtents(site.draft(), ShapeAt(site), site.ExtentsAt(1))}};
}

absl::StatusOr<ValueId> TranslateExpand(const Site& site) {
  const std::optional<Extents> sizes = site.ExtentsAt(1);
  const std::optional<Shape> target = sizes ? AllKnown(*sizes) : std::nullopt;
  if (!target) return Opaque();
  ASSIGN_OR_RETURN(Shape shape, Broadcast({site.shape(), *target}));
  if (!site.draft().Fits(shape)) return Opaque();
  const std::optional<Dim> copies = Product(shape).DividedBy(Product(site.shape()));
  if (copies == 1) return site.View(site[0], std::move(shape));
  if (!copies) return Opaque();
  return site.Emit("expand", {site[0]}, {}, Type{site.dtype(), std::move(shape)});
}

absl::StatusOr<ValueId> TranslateTile(const Site& site) {
  const std::optional<Ints> repeats = site.IntsAt(1);
  if (!repeats || std::ssize(*repeats) != site.rank()) return Opaque();
  return site.Emit("repeat", {site[0]}, {{"repeats", *repeats}});
}

Outlines OutlineGather(const Site& site) {
  const std::optional<Extents> data = ShapeAt(site);
  std::optional<Extents> shape = ShapeAt(site, 1);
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

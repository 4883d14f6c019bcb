// Convolution, pooling and resizing.
#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "formats/onnx/import/operator_table.h"
#include "ir/shape.h"
#include "ir/status.h"
#include "ir/window.h"

namespace tautomer::internal::onnx {
namespace {

// Keeps the arithmetic on windows from overflowing.
constexpr int64_t kLargestWindow = int64_t{1} << 14;

bool IsConvolution(const Site& site) { return absl::StrContains(site.op_type(), "Conv"); }
bool IsTransposed(const Site& site) { return site.op_type() == "ConvTranspose"; }
size_t WeightInput(const Site& site) { return site.op_type() == "QLinearConv" ? 3 : 1; }
int64_t Reach(const WindowAxis& axis) { return axis.dilation * (axis.kernel - 1) + 1; }

// Turns `auto_pad` into pads.
bool PadAutomatically(const Site& site, const Dim& extent, WindowAxis& axis) {
  const absl::string_view mode = site.attributes().GetString("auto_pad", "NOTSET");
  if (mode == "NOTSET") return true;
  if (site.attributes().GetBool("ceil_mode")) return false;
  if (mode == "VALID") return axis.pad_before == 0 && axis.pad_after == 0;
  // Runtimes depart from the standard on dilated and on transposed windows.
  if ((mode != "SAME_UPPER" && mode != "SAME_LOWER") || axis.dilation != 1 || IsTransposed(site) ||
      (!extent.is_static() && axis.stride != 1)) {
    return false;
  }
  const int64_t total = axis.kernel - 1 - (extent.factor() + axis.stride - 1) % axis.stride;
  // Where the windows end short of the input, runtimes differ on where the first one starts.
  if (total < 0) return false;
  axis.pad_before = (total + (mode == "SAME_LOWER" ? 1 : 0)) / 2;
  axis.pad_after = total - axis.pad_before;
  return true;
}

// The window along each spatial axis, where that is certain.
std::optional<std::vector<WindowAxis>> WindowOf(const Site& site) {
  const Attributes& given = site.attributes();
  const size_t count = site.rank() - 2;
  Ints kernel(given.GetInts("kernel_shape").begin(), given.GetInts("kernel_shape").end());
  if (IsConvolution(site)) {
    const Shape weight = site.shape(WeightInput(site));
    if (!IsStatic(weight)) return std::nullopt;
    kernel = ExampleSizes(absl::MakeSpan(weight).subspan(2));
  }
  if (kernel.size() != count || given.Has("output_shape")) return std::nullopt;
  bool valid = true;
  const auto get = [&](absl::string_view name, size_t index, size_t length, int64_t least) {
    const absl::Span<const int64_t> values = given.GetInts(name);
    const int64_t value = values.size() == length ? values[index] : least;
    valid &=
        (values.empty() || values.size() == length) && least <= value && value <= kLargestWindow;
    return value;
  };
  std::vector<WindowAxis> axes;
  for (size_t i = 0; i < count; ++i) {
    WindowAxis& axis = axes.emplace_back(
        WindowAxis{kernel[i], get("strides", i, count, 1), get("dilations", i, count, 1),
                   get("pads", i, 2 * count, 0), get("pads", count + i, 2 * count, 0),
                   get("output_padding", i, count, 0)});
    if (!valid || axis.kernel < 1 || axis.kernel > kLargestWindow ||
        !PadAutomatically(site, site.shape()[2 + i], axis)) {
      return std::nullopt;
    }
  }
  return axes;
}

std::optional<Dim> ExtentAfter(const Site& site, const WindowAxis& axis, const Dim& extent) {
  Draft& draft = site.draft();
  const int64_t example = ExampleSize(extent, draft.symbols());
  const int64_t pads = axis.pad_before + axis.pad_after;
  const Size size = draft.algebra().ToSize(extent);
  if (IsTransposed(site)) {
    const int64_t excess = Reach(axis) - axis.stride - pads + axis.output_padding;
    if (extent.is_static()) return example * axis.stride + excess;
    return draft.Extent(size * axis.stride + excess);
  }
  // The extent becomes (extent + slack) / stride, rounded down.
  const bool ceil = site.attributes().GetBool("ceil_mode");
  const int64_t slack = pads - Reach(axis) + axis.stride + (ceil ? axis.stride - 1 : 0);
  const int64_t result = (example + slack) / axis.stride;
  // Opsets and runtimes differ on whether a last window that starts in the padding counts.
  if (extent.is_static()) {
    const bool starts_in_padding = ceil && (result - 1) * axis.stride >= example + axis.pad_before;
    return result < 1 || starts_in_padding ? std::nullopt : std::optional<Dim>(result);
  }
  if (ceil && axis.pad_after + axis.stride > Reach(axis)) return std::nullopt;
  const std::optional<Dim> quotient = extent.DividedBy(axis.stride);
  if (quotient && slack == 0) return quotient;
  // ONNX Runtime may find one window where none fits.
  if (axis.stride == 1) return draft.Extent(size + slack);
  if (draft.algebra().AtLeast(size + pads, Reach(axis)))
    return draft.Extent(draft.algebra().Quotient(size + slack, axis.stride));
  return draft.FreeExtent(absl::StrCat("(", Describe(extent), " + ", slack, ") / ", axis.stride),
                          result);
}

// Wherever its windows start, a convolution with SAME padding has one for each stride.
std::optional<Dim> SameExtentAfter(const Site& site, size_t axis) {
  const Attributes& given = site.attributes();
  const absl::Span<const int64_t> strides = given.GetInts("strides");
  const Dim extent = site.shape()[axis];
  const auto is_one = [](int64_t dilation) { return dilation == 1; };
  if (!IsConvolution(site) || IsTransposed(site) || !extent.is_static() || extent == 0 ||
      !absl::StartsWith(given.GetString("auto_pad"), "SAME") || axis - 2 >= strides.size() ||
      strides[axis - 2] < 1 || !std::ranges::all_of(given.GetInts("dilations"), is_one)) {
    return std::nullopt;
  }
  return (extent.factor() - 1) / strides[axis - 2] + 1;
}

Attributes WindowAttributes(const Site& site, absl::Span<const WindowAxis> axes) {
  const auto each = [&](int64_t WindowAxis::* member) {
    Ints values;
    for (const WindowAxis& axis : axes) values.push_back(axis.*member);
    return values;
  };
  Ints pads;
  for (const WindowAxis& axis : axes) pads.insert(pads.end(), {axis.pad_before, axis.pad_after});
  const Attributes& given = site.attributes();
  Attributes attributes = {{"stride", each(&WindowAxis::stride)}, {"pads", std::move(pads)}};
  if (site.op_type() == "AveragePool") {
    attributes.Set("count_include_pad", given.GetBool("count_include_pad"));
  } else {
    attributes.Set("dilation", each(&WindowAxis::dilation));
  }
  if (IsConvolution(site)) {
    attributes.Set("groups", given.GetInt("group", 1));
  } else {
    attributes.Set("kernel", each(&WindowAxis::kernel))
        .Set("ceil_mode", given.GetBool("ceil_mode"));
  }
  if (IsTransposed(site)) {
    attributes.Set("transposed", true).Set("output_padding", each(&WindowAxis::output_padding));
  }
  return attributes;
}

bool HasWindowRanks(const Site& site) {
  const auto& weight = site.fact(IsConvolution(site) ? WeightInput(site) : 0).shape;
  return site.fact(0).shape && weight && site.rank() >= 3 && std::ssize(*weight) == site.rank();
}

bool HasResizeSizes(const Site& site) { return site.Has(3) && site.ExtentsAt(3) != Extents(); }

}  // namespace

Outlines OutlineWindow(const Site& site) {
  const DType dtype = site.op_type() == "QLinearConv"   ? site.dtype(7)
                      : site.op_type() == "ConvInteger" ? DType::kInt32
                                                        : site.dtype();
  if (!HasWindowRanks(site)) return {{dtype}};
  Extents shape = *ShapeAt(site);
  if (IsConvolution(site)) {
    const Shape weight = site.shape(WeightInput(site));
    shape[1] =
        IsTransposed(site) ? weight[1].Times(site.attributes().GetInt("group", 1)) : weight[0];
  }
  const std::optional<std::vector<WindowAxis>> axes = WindowOf(site);
  for (size_t i = 2; i < shape.size(); ++i) {
    shape[i] = axes ? ExtentAfter(site, (*axes)[i - 2], *shape[i]) : SameExtentAfter(site, i);
  }
  return {{dtype, shape}, {DType::kInt64, shape}};
}

absl::StatusOr<ValueId> TranslateWindow(const Site& site) {
  if (!HasWindowRanks(site)) return Opaque();
  const std::optional<std::vector<WindowAxis>> axes = WindowOf(site);
  std::optional<Shape> shape = AllKnown(*OutlineWindow(site).front().shape);
  if (!axes || !shape) return Opaque();
  const bool average = site.op_type() == "AveragePool";
  if (average && std::ranges::max(*axes, {}, &WindowAxis::dilation).dilation > 1) return Opaque();
  return site.Emit(IsConvolution(site) ? "conv"
                   : average           ? "avg_pool"
                                       : "max_pool",
                   site.Present(), WindowAttributes(site, *axes),
                   Type{site.dtype(), *std::move(shape)});
}

Outlines OutlineGlobalPool(const Site& site) {
  std::optional<Extents> shape = ShapeAt(site);
  for (size_t axis = 2; shape && axis < shape->size(); ++axis) (*shape)[axis] = 1;
  return {{site.dtype(), shape}};
}

absl::StatusOr<ValueId> TranslateGlobalPool(const Site& site) {
  if (site.rank() < 3) return Opaque();
  const bool average = site.op_type() == "GlobalAveragePool";
  // Runtimes have a quantized kernel for this pool, and none for a mean over other axes.
  const Node* producer = site.draft().producer(site[0]);
  if (average && producer != nullptr && producer->op == "dequantize") {
    return site.Emit("adaptive_avg_pool", {site[0]}, {},
                     Type{site.dtype(), *AllKnown(*OutlineGlobalPool(site).front().shape)});
  }
  return site.Emit(average ? "mean" : "amax", {site[0]},
                   {{"axes", Ascending(site.rank() - 2, 2)}, {"keepdim", true}});
}

Outlines OutlineResize(const Site& site) {
  const Attributes& given = site.attributes();
  if (given.GetString("keep_aspect_ratio_policy", "stretch") != "stretch") return OutlineRank(site);
  if (HasResizeSizes(site)) {
    const std::optional<Extents> sizes = site.ExtentsAt(3);
    return sizes ? Outlines{{site.dtype(), sizes}} : OutlineRank(site);
  }
  std::optional<Extents> shape = ShapeAt(site);
  const std::optional<Floats> scales = site.FloatsAt(2);
  if (!shape || !scales || scales->size() != shape->size() ||
      given.GetString("coordinate_transformation_mode") == "tf_crop_and_resize") {
    return OutlineRank(site);
  }
  for (size_t axis = 0; axis < shape->size(); ++axis) {
    std::optional<Dim>& extent = (*shape)[axis];
    const double scale = (*scales)[axis];
    const double product = static_cast<double>(extent->factor()) * scale;
    // Rounding down must not hang on the precision of the product.
    const bool certain = scale > 0 && product < static_cast<double>(kMaxElements) &&
                         std::floor(product) == std::floor(static_cast<float>(product));
    if (certain && extent->is_static()) {
      extent = static_cast<int64_t>(product);
    } else {
      extent = certain && scale == std::floor(scale) ? extent->Times(static_cast<int64_t>(scale))
                                                     : std::nullopt;
    }
  }
  return {{site.dtype(), shape}};
}

// Only upsampling by whole factors, where ONNX's many conventions come down to PyTorch's.
absl::StatusOr<ValueId> TranslateResize(const Site& site) {
  const std::optional<Shape> shape = AllKnown(*OutlineResize(site).front().shape);
  if (!shape || std::ssize(*shape) != site.rank() || site.rank() < 3) return Opaque();
  const std::optional<Floats> scales = HasResizeSizes(site) ? std::nullopt : site.FloatsAt(2);
  for (int axis = 0; axis < site.rank(); ++axis) {
    const std::optional<Dim> factor = (*shape)[axis].DividedBy(site.shape()[axis]);
    if (!factor || !factor->is_static() || (axis < 2 && *factor != 1) ||
        (scales && (*scales)[axis] != static_cast<double>(factor->factor()))) {
      return Opaque();
    }
  }
  const Attributes& given = site.attributes();
  const absl::string_view mode = given.GetString("mode", "nearest");
  const absl::string_view grid = given.GetString("coordinate_transformation_mode", "half_pixel");
  const absl::string_view rounding = given.GetString("nearest_mode", "round_prefer_floor");
  const bool centred = grid == "half_pixel" || grid == "pytorch_half_pixel";
  const Type type = {site.dtype(), *shape};
  if (given.GetBool("antialias") || given.GetBool("exclude_outside")) return Opaque();
  if (mode == "nearest" && (centred ? absl::StartsWith(rounding, "round")
                                    : grid == "asymmetric" && rounding == "floor")) {
    return site.Emit("resize_nearest", {site[0]}, {}, type);
  }
  if (mode != "linear" || !IsFloat(site.dtype()) || (!centred && grid != "align_corners")) {
    return Opaque();
  }
  return site.Emit("resize", {site[0]},
                   {{"mode", std::string("linear")}, {"align_corners", !centred}}, type);
}

}  // namespace tautomer::internal::onnx

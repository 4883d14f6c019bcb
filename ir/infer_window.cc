#include <algorithm>

#include "ir/infer_forms.h"
#include "ir/status.h"
#include "ir/window.h"

namespace tautomer::internal {
namespace {

// Keeps the products below from overflowing.
constexpr int64_t kMaxWindow = int64_t{1} << 24;

absl::Status CheckWindow(const Call& call, const WindowAxis& axis) {
  const auto within = [](int64_t least, std::initializer_list<int64_t> values) {
    return std::min(values) >= least && std::max(values) <= kMaxWindow;
  };
  if (within(1, {axis.kernel, axis.stride, axis.dilation}) &&
      within(0, {axis.pad_before, axis.pad_after, axis.output_padding})) {
    return absl::OkStatus();
  }
  return Invalid(call.op, " needs a kernel, stride and dilation from 1, and pads from 0, up to ",
                 kMaxWindow);
}

// The result's extent along a spatial axis, or nothing where it is no product.
std::optional<Dim> SlideWindow(const Call& call, const WindowAxis& axis, const Dim& extent) {
  const int64_t reach = axis.dilation * (axis.kernel - 1) + 1;
  const int64_t pads = axis.pad_before + axis.pad_after;
  if (call.attributes.GetBool("transposed")) {
    const std::optional<Dim> spread = extent.Times(axis.stride);
    return spread ? spread->Plus(reach - axis.stride - pads + axis.output_padding) : std::nullopt;
  }
  const bool ceil = call.attributes.GetBool("ceil_mode");
  if (!extent.is_static()) {
    const int64_t slack = pads - reach + axis.stride;
    const bool exact = slack == 0 || (!ceil && slack > 0 && slack < axis.stride);
    return exact ? extent.DividedBy(axis.stride) : std::nullopt;
  }
  const int64_t room = extent.factor() + pads - reach + (ceil ? axis.stride - 1 : 0);
  if (room < 0) return std::nullopt;
  const int64_t last = room / axis.stride;
  const bool starts_in_padding = ceil && last * axis.stride >= extent.factor() + axis.pad_before;
  return starts_in_padding ? last : last + 1;
}

absl::StatusOr<Dim> ConvChannels(const Call& call, const Dim& channels) {
  if (call.operands[1].rank() != call.operands[0].rank()) {
    return Invalid("conv needs a weight of rank ", call.operands[0].rank());
  }
  const Shape weight = ChannelsFirstShape(call, call.operands[1].shape);
  if (!IsStatic(weight)) return absl::UnimplementedError("conv with a weight of symbolic size");
  const int64_t groups = call.attributes.GetInt("groups", 1);
  if (groups < 1 || !weight[0].DividedBy(groups)) {
    return Invalid("conv needs `groups` that divide ", Describe(weight[0]), ", got ", groups);
  }
  ASSIGN_OR_RETURN(const Dim grouped, Provable(call, weight[1].Times(groups)));
  const bool transposed = call.attributes.GetBool("transposed");
  const Dim reads = transposed ? weight[0] : grouped;
  if (reads == channels) return transposed ? grouped : weight[0];
  return Mismatch({reads}, {channels}, "conv has a weight for ", Describe(reads),
                  " channels, and an operand with ", Describe(channels));
}

// Sizes that the attributes do not determine are taken as stated.
absl::StatusOr<Dim> SpatialExtent(const Call& call, int spatial, const Dim& extent) {
  const WindowAxis axis = WindowAlong(call, spatial);
  RETURN_IF_ERROR(CheckWindow(call, axis));
  if (call.op == "group_norm" || call.op == "instance_norm") return extent;
  const bool slides = call.op == "conv" || call.op == "max_pool" || call.op == "avg_pool";
  if (slides || call.op == "pad_edge") {
    const std::optional<Dim> result =
        slides ? SlideWindow(call, axis, extent) : extent.Plus(axis.pad_before + axis.pad_after);
    if (result || extent.is_static() || call.results.empty()) return Provable(call, result);
  }
  ASSIGN_OR_RETURN(const Shape stated, StatedShape(call));
  if (stated.size() != call.operands[0].shape.size()) return Invalid(call.op, " keeps the rank");
  return ChannelsFirstShape(call, stated)[2 + spatial];
}

}  // namespace

absl::StatusOr<Shape> WindowShape(const Call& call) {
  if (call.operands[0].rank() < 3) {
    return absl::UnimplementedError(absl::StrCat(call.op, " of a tensor without spatial axes"));
  }
  Shape shape = ChannelsFirstShape(call, call.operands[0].shape);
  const bool conv = call.op == "conv";
  if (conv) {
    ASSIGN_OR_RETURN(shape[1], ConvChannels(call, shape[1]));
  }
  if (call.op == "group_norm" && !shape[1].DividedBy(call.attributes.GetInt("groups", 1))) {
    return Provable(call, std::nullopt).status();
  }
  for (size_t i = conv ? 2 : 1; i < call.operands.size(); ++i) {
    const Shape& vector = call.operands[i].shape;
    if (vector == Shape{shape[1]}) continue;
    return Mismatch(vector, {shape[1]}, call.op, " needs one parameter for each of ",
                    Describe(shape[1]), " channels, got the shape ", Describe(vector));
  }
  for (int axis = 2; axis < call.operands[0].rank(); ++axis) {
    ASSIGN_OR_RETURN(shape[axis], SpatialExtent(call, axis - 2, shape[axis]));
  }
  return IsChannelsLast(call) ? ToChannelsLast(shape) : shape;
}

}  // namespace tautomer::internal

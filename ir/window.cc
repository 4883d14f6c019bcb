#include "ir/window.h"

#include <algorithm>

namespace tautomer::internal {

WindowAxis WindowAlong(const Call& call, int spatial) {
  const auto get = [&](absl::string_view name, size_t index, int64_t fallback) {
    const absl::Span<const int64_t> values = call.attributes.GetInts(name);
    return index < values.size() ? values[index] : fallback;
  };
  const bool conv = call.op == "conv";
  WindowAxis axis;
  axis.kernel = conv ? ChannelsFirstShape(call, call.operands[1].shape)[2 + spatial].factor()
                     : get("kernel", spatial, 1);
  axis.stride = get("stride", spatial, conv ? 1 : axis.kernel);
  axis.dilation = get("dilation", spatial, 1);
  axis.pad_before = get("pads", 2 * spatial, 0);
  axis.pad_after = get("pads", 2 * spatial + 1, 0);
  axis.output_padding = get("output_padding", spatial, 0);
  return axis;
}

Shape ToChannelsLast(Shape shape) {
  std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  return shape;
}

Shape ToChannelsFirst(Shape shape) {
  std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  return shape;
}

}  // namespace tautomer::internal

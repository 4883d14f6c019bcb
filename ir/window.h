// The geometry of convolution, pooling and the other operators of Form::kWindow.
#pragma once

#include <cstdint>

#include "ir/call.h"
#include "ir/shape.h"

namespace tautomer::internal {

// The window along one spatial axis, with absent attributes at their defaults.
struct WindowAxis {
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;
  int64_t output_padding = 0;
};

// `spatial` counts from 0. A convolution's kernel is that of its weight; a pool's stride defaults
// to its kernel.
WindowAxis WindowAlong(const Call& call, int spatial);

inline bool IsChannelsLast(const Call& call) { return call.attributes.GetBool("channels_last"); }

// [n, c, spatial...] to [n, spatial..., c], and back.
Shape ToChannelsLast(Shape shape);
Shape ToChannelsFirst(Shape shape);

// `shape`, which belongs to the call's data, weight or result, in channels-first order.
inline Shape ChannelsFirstShape(const Call& call, const Shape& shape) {
  return IsChannelsLast(call) ? ToChannelsFirst(shape) : shape;
}

}  // namespace tautomer::internal

// Convolution, pooling and resizing. They work on channels-last data, whatever the call's layout.
#include <algorithm>
#include <limits>
#include <numeric>

#include "ir/interpreter/arithmetic.h"
#include "ir/interpreter/kernels.h"
#include "ir/interpreter/strided.h"
#include "ir/interpreter/taps.h"
#include "ir/operators.h"
#include "ir/shape.h"
#include "ir/status.h"
#include "ir/window.h"

namespace tautomer::internal {
namespace {

// Bounds the memory that one window can ask for.
constexpr size_t kMaxWindowPixels = size_t{1} << 26;

Tensor AsChannelsLast(const Call& call, const Tensor& tensor) {
  return IsChannelsLast(call) ? tensor : MoveAxis(tensor, 1, tensor.type().rank() - 1);
}

Tensor AsChannelsFirst(const Call& call, const Tensor& tensor) {
  return IsChannelsLast(call) ? MoveAxis(tensor, tensor.type().rank() - 1, 1) : tensor;
}

// Calls `compute(window, pixels, results)` for each pixel of the result, which appends its channels
// to `results`. The position of each tap of `window` is that of a pixel's first channel in
// `pixels`.
template <typename Number>
absl::StatusOr<Tensor> MapWindows(const Call& call, const Tensor& operand, const auto& compute) {
  const Tensor data = AsChannelsLast(call, operand);
  const std::vector<Number> pixels = ToNumbers<Number>(data);
  const StridedView layout = StridedView::Of(data.type());
  const Type type =
      WithShape(call.result(), ToChannelsLast(ChannelsFirstShape(call, call.result().shape)));
  const StridedView result = StridedView::Of(type);
  std::vector<std::vector<std::vector<Tap>>> taps(type.rank() - 2);
  for (int spatial = 0; spatial < std::ssize(taps); ++spatial) {
    ASSIGN_OR_RETURN(taps[spatial], TapsAlong(call, spatial));
  }
  std::vector<Number> results;
  std::vector<Tap> window;
  std::vector<Tap> outer;
  for (int64_t at = 0; at < result.sizes[0] * result.strides[0]; at += result.sizes.back()) {
    window = {{at / result.strides[0] * layout.strides[0]}};
    for (size_t axis = 1; axis <= taps.size(); ++axis) {
      const std::vector<Tap>& along =
          taps[axis - 1][at / result.strides[axis] % result.sizes[axis]];
      if (window.size() * along.size() > kMaxWindowPixels) return NoKernel(call);
      std::swap(window, outer);
      window.clear();
      for (const Tap& a : outer) {
        for (const Tap& b : along) {
          const bool padding = a.position == Tap::kPadding || b.position == Tap::kPadding;
          window.push_back(
              {padding ? Tap::kPadding : a.position + b.position * layout.strides[axis],
               a.weight * b.weight});
        }
      }
    }
    compute(window, pixels, results);
  }
  const Tensor computed = FromNumbers(type, results);
  return IsChannelsLast(call) ? computed : MoveAxis(computed, type.rank() - 1, 1);
}

// As [output channels, kernel..., input channels of one group].
Tensor ConvolutionWeight(const Call& call, const Tensor& weight, int64_t groups) {
  Tensor last = AsChannelsLast(call, weight);
  if (!call.attributes.GetBool("transposed")) return last;
  const int64_t inputs = last.type().shape.front().factor();
  const int64_t outputs = last.type().shape.back().factor();
  const Shape split = {groups, inputs / groups, last.size() / inputs / outputs, outputs};
  return PermuteTensor(*last.Reshaped(split), {0, 3, 2, 1});
}

template <typename Number>
absl::StatusOr<Tensor> Convolve(const Call& call, Tensors operands) {
  const int64_t groups = call.attributes.GetInt("groups", 1);
  const int64_t inputs = ChannelsFirstShape(call, call.operands[0].shape)[1].factor() / groups;
  const int64_t outputs = ChannelsFirstShape(call, call.result().shape)[1].factor() / groups;
  const std::vector<Number> weight =
      ToNumbers<Number>(ConvolutionWeight(call, operands[1], groups));
  const std::vector<Number> bias =
      operands.size() > 2 ? ToNumbers<Number>(operands[2]) : std::vector<Number>(groups * outputs);
  std::vector<Number> patch(weight.size() / bias.size());
  const DType dtype = call.result().dtype;
  const auto compute = [&](const auto& window, const auto& pixels, auto& results) {
    for (int64_t group = 0; group < groups; ++group) {
      Number* next = patch.data();
      for (const Tap& tap : window) {
        next = tap.position == Tap::kPadding
                   ? std::fill_n(next, inputs, 0)
                   : std::copy_n(&pixels[tap.position + group * inputs], inputs, next);
      }
      for (int64_t channel = group * outputs; channel < (group + 1) * outputs; ++channel) {
        results.push_back(DotProduct(patch.data(), &weight[channel * patch.size()],
                                     std::ssize(patch), bias[channel], dtype));
      }
    }
  };
  return MapWindows<Number>(call, operands[0], compute);
}

// Calls `fold(window, values)` for each channel of each window, with the weighted values that are
// not padding.
template <typename Number>
absl::StatusOr<Tensor> Pool(const Call& call, const Tensor& operand, const auto& fold) {
  const int64_t channels = ChannelsFirstShape(call, operand.type().shape)[1].factor();
  std::vector<Number> values;
  const auto compute = [&](const auto& window, const auto& pixels, auto& results) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      values.clear();
      for (const Tap& tap : window) {
        if (tap.position == Tap::kPadding) continue;
        values.push_back(pixels[tap.position + channel] * static_cast<Number>(tap.weight));
      }
      results.push_back(fold(window, values));
    }
  };
  return MapWindows<Number>(call, operand, compute);
}

template <typename Number>
absl::StatusOr<Tensor> MaxPool(const Call& call, const Tensor& operand, Number least) {
  return Pool<Number>(call, operand, [&](const auto& /*window*/, const auto& values) {
    return std::accumulate(values.begin(), values.end(), least, Larger<Number>);
  });
}

absl::StatusOr<Tensor> AverageWindows(const Call& call, const Tensor& operand) {
  const int64_t divisor = call.op == "resize" ? 1 : call.attributes.GetInt("divisor");
  const bool count_padding = call.attributes.GetBool("count_include_pad", true);
  return Pool<double>(call, operand, [&](const auto& window, const Floats& values) {
    const int64_t count = count_padding ? std::ssize(window) : std::ssize(values);
    return SumOf<double>(values) / static_cast<double>(divisor != 0 ? divisor : count);
  });
}

absl::StatusOr<Tensor> CopyPixels(const Call& call, Tensor data) {
  for (int spatial = 0; spatial < call.result().rank() - 2; ++spatial) {
    ASSIGN_OR_RETURN(const auto taps, TapsAlong(call, spatial));
    Ints positions;
    for (const std::vector<Tap>& one : taps) positions.push_back(one[0].position);
    data = TakeAlong(data, spatial + (IsChannelsLast(call) ? 1 : 2), positions);
  }
  return data;
}

Tensor NormalizeGroups(const Call& call, Tensors operands) {
  const Tensor data = AsChannelsFirst(call, operands[0]);
  const StridedView layout = StridedView::Of(data.type());
  const int64_t channels = layout.sizes[1];
  const int64_t groups = call.op == "group_norm" ? call.attributes.GetInt("groups", 1) : channels;
  Floats values = ToDoubles(data);
  NormalizeRows(values, layout.strides[0] / std::abs(groups), true,
                call.attributes.GetFloat("eps", kDefaultEpsilon), call.result().dtype);
  const Floats weight = operands.size() > 1 ? ToDoubles(operands[1]) : Floats(channels, 1);
  const Floats bias = operands.size() > 2 ? ToDoubles(operands[2]) : Floats(channels, 0);
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t channel = i / layout.strides[1] % channels;
    values[i] = values[i] * weight[channel] + bias[channel];
  }
  const Tensor result = FromDoubles(WithShape(call.result(), data.type().shape), values);
  return IsChannelsLast(call) ? MoveAxis(result, 1, result.type().rank() - 1) : result;
}

}  // namespace

absl::StatusOr<Tensor> EvaluateWindow(const Call& call, Tensors operands) {
  const DType dtype = call.result().dtype;
  if (call.op == "conv") {
    return IsFloat(dtype) ? Convolve<double>(call, operands) : Convolve<int64_t>(call, operands);
  }
  if (call.op == "max_pool") {
    return IsFloat(dtype) ? MaxPool(call, operands[0], -std::numeric_limits<double>::infinity())
                          : MaxPool(call, operands[0], RangeOf(dtype).min);
  }
  if (HasTrait(call.op, kAverages)) return AverageWindows(call, operands[0]);
  if (HasTrait(call.op, kCopies)) return CopyPixels(call, operands[0]);
  return NormalizeGroups(call, operands);
}

}  // namespace tautomer::internal

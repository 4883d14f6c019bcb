// Every step rounds where PyTorch's quantized_decomposed kernels round.
#include <algorithm>
#include <cmath>

#include "ir/interpreter/arithmetic.h"
#include "ir/interpreter/kernels.h"
#include "ir/interpreter/strided.h"
#include "ir/shape.h"

namespace tautomer::internal {
namespace {

// The parameters of each channel, or of a whole tensor as one channel.
struct ChannelParameters {
  Floats scales;
  Floats zero_points;
  // How many consecutive elements share a channel.
  int64_t run;
  // The float type of the arithmetic.
  DType dtype;

  double Round(double value) const {
    return dtype == DType::kFloat64 ? value : static_cast<float>(value);
  }

  // Calls `convert` with each run of `values`, its scale and its zero point.
  void ForEachRun(Floats& values, const auto& convert) const {
    for (size_t start = 0, channel = 0; start < values.size(); start += run) {
      convert(absl::MakeSpan(&values[start], run), scales[channel], zero_points[channel]);
      channel = (channel + 1) % scales.size();
    }
  }
};

ChannelParameters ParametersOf(const Call& call, Tensors operands, DType floats,
                               absl::string_view prefix) {
  if (operands.size() == 1) {
    return {{call.attributes.GetFloat(absl::StrCat(prefix, "scale"))},
            {call.attributes.GetFloat(absl::StrCat(prefix, "zero_point"))},
            operands[0].size(),
            ComputeType(floats)};
  }
  const bool wide = operands[1].type().dtype == DType::kFloat64;
  return {ToDoubles(operands[1]),
          operands.size() > 2 ? ToDoubles(operands[2]) : Floats(operands[1].size()),
          StridedView::Of(call.operands[0]).strides[call.attributes.GetInt("axis")],
          ComputeType(wide ? DType::kFloat64 : floats)};
}

void QuantizeValues(const Call& call, const ChannelParameters& parameters, Floats& values) {
  const Range range = RangeOf(call.result().dtype);
  const double low = call.attributes.GetFloat("quant_min", static_cast<double>(range.min));
  const double high = call.attributes.GetFloat("quant_max", static_cast<double>(range.max));
  const bool divide = call.attributes.GetString("rounding") == "divide";
  parameters.ForEachRun(values, [&](absl::Span<double> run, double scale, double zero_point) {
    const double factor = parameters.Round(divide ? scale : 1 / scale);
    for (double& value : run) {
      const double steps = std::rint(parameters.Round(divide ? value / factor : value * factor));
      value = std::min(std::max(parameters.Round(steps + parameters.Round(zero_point)), low), high);
    }
  });
}

// Per tensor, PyTorch converts codes to the result's type before it subtracts; per channel, after.
void DequantizeValues(const ChannelParameters& parameters, std::optional<DType> subtract_in,
                      Floats& values) {
  parameters.ForEachRun(values, [&](absl::Span<double> run, double scale, double zero_point) {
    const auto round = [&](double value) { return RoundTo(*subtract_in, value); };
    if (subtract_in) zero_point = round(zero_point);
    for (double& value : run) {
      value = subtract_in ? round(round(value) - zero_point) : parameters.Round(value - zero_point);
      value = parameters.Round(value * parameters.Round(scale));
    }
  });
}

}  // namespace

absl::StatusOr<Tensor> EvaluateQuantization(const Call& call, Tensors operands) {
  Floats values = ToDoubles(operands[0]);
  if (call.op == "quantize") {
    QuantizeValues(call, ParametersOf(call, operands, call.operands[0].dtype, ""), values);
  } else if (call.op == "dequantize") {
    const DType floats = call.result().dtype;
    DequantizeValues(ParametersOf(call, operands, floats, ""),
                     operands.size() == 1 ? std::optional(floats) : std::nullopt, values);
  } else {
    constexpr DType kFloats = DType::kFloat32;
    DequantizeValues(ParametersOf(call, operands, kFloats, "input_"), kFloats, values);
    QuantizeValues(call, ParametersOf(call, operands, kFloats, ""), values);
  }
  return FromDoubles(call.result(), values);
}

}  // namespace tautomer::internal

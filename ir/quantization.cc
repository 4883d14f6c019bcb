#include "ir/quantization.h"

#include "ir/known_attributes.h"

namespace tautomer::internal {

Range CodeRange(const Call& quantize) {
  const Range full = RangeOf(quantize.result().dtype);
  const Range stated = {quantize.attributes.GetInt("quant_min", full.min),
                        quantize.attributes.GetInt("quant_max", full.max)};
  // Codes beyond the type wrap around.
  return full.Contains(stated) && stated.min <= stated.max ? stated : full;
}

std::optional<Call> JoinRequantize(const Call& dequantize, const Call& quantize) {
  if (!IsPerTensor(dequantize) || !IsPerTensor(quantize) ||
      !SameElements(dequantize.result(), {DType::kFloat32}) ||
      !HasOnly(dequantize.attributes, {"scale", "zero_point", "quant_min", "quant_max"})) {
    return std::nullopt;
  }
  Call call = quantize;
  call.op = "requantize";
  call.operands = {WithShape(dequantize.operands[0], quantize.result().shape)};
  const Grid grid = GridOf(dequantize);
  call.attributes.Set("input_scale", grid.scale).Set("input_zero_point", grid.zero_point);
  return call;
}

std::pair<Call, Call> SplitRequantize(const Call& requantize) {
  const Type real = {DType::kFloat32, requantize.result().shape};
  Call dequantize = {"dequantize",
                     {{"scale", requantize.attributes.GetFloat("input_scale")},
                      {"zero_point", requantize.attributes.GetInt("input_zero_point")}},
                     requantize.operands,
                     {real}};
  Call quantize = {"quantize", requantize.attributes, {real}, requantize.results};
  quantize.attributes.Erase("input_scale").Erase("input_zero_point");
  return {std::move(dequantize), std::move(quantize)};
}

}  // namespace tautomer::internal

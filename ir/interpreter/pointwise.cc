#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "absl/strings/match.h"
#include "ir/interpreter/arithmetic.h"
#include "ir/interpreter/kernels.h"
#include "ir/interpreter/strided.h"
#include "ir/operators.h"
#include "ir/status.h"

namespace tautomer::internal {
namespace {

// The type in which a predicate compares. An operand of rank 0 or a scalar decides only when it
// makes the comparison one of floats. All integers compare as i64.
DType ComparisonType(const Call& call) {
  if (absl::StartsWith(call.op, "logical_")) return DType::kBool;
  for (const int least_rank : {1, 0}) {
    std::optional<DType> widest;
    for (const Type& operand : call.operands) {
      if (!IsFloat(operand.dtype) || operand.rank() < least_rank) continue;
      const bool mixed = widest && *widest != operand.dtype;
      widest = mixed ? ComputeType(std::max(*widest, operand.dtype)) : operand.dtype;
    }
    if (widest) return *widest;
  }
  return std::get_if<double>(call.attributes.Find("other")) ? DType::kFloat32 : DType::kInt64;
}

// An operand, with one element of type `dtype` for each of the result's.
Tensor Spread(const Call& call, Tensors operands, size_t index, DType dtype) {
  const Tensor operand = CastTo(operands[index], dtype);
  if (index > 0 && HasForm(call.op, Form::kChannel)) {
    return BroadcastAlong(operand, call.attributes.GetInt("axis"), call.result().shape);
  }
  return BroadcastTo(operand, call.result().shape);
}

// PyTorch rounds bounds and `alpha` to the operands' type, and other settings to the one in which
// it computes.
template <typename Number>
Number ArgumentOf(const OperatorInfo& info, const Setting& setting, DType dtype) {
  if constexpr (std::is_integral_v<Number>) {
    if (const auto* integer = std::get_if<int64_t>(&setting.value)) return *integer;
    if (std::abs(setting.number) < 0x1p63) return static_cast<int64_t>(setting.number);
    return setting.number > 0 ? INT64_MAX : INT64_MIN;
  } else {
    return RoundTo(info.Has(kClamps) || info.takes_scalar() ? dtype : ComputeType(dtype),
                   setting.number);
  }
}

template <typename Number>
absl::StatusOr<Tensor> ApplyFormula(const Call& call, Tensors operands, DType dtype,
                                    Formula<Number> formula) {
  if (formula == nullptr) return NoKernel(call);
  const OperatorInfo& info = *FindOperator(call.op);
  std::vector<Number> arguments(info.max_operands);
  for (const Setting& setting : SettingsOf(info, call.attributes)) {
    arguments.push_back(ArgumentOf<Number>(info, setting, dtype));
  }
  std::vector<Number> values = ToNumbers<Number>(Spread(call, operands, 0, dtype));
  // PyTorch does not round a scalar factor to a 16-bit float.
  const bool factor = IsFloat(dtype) && (call.op == "mul" || call.op == "div");
  const std::vector<Number> others =
      ToNumbers<Number>(operands.size() > 1 ? Spread(call, operands, 1, dtype)
                                            : ScalarAttribute(call.attributes, "other",
                                                              factor ? ComputeType(dtype) : dtype));
  const bool divides = call.op == "div" || call.op == "fmod" || call.op == "remainder";
  if (divides && !IsFloat(dtype) && std::ranges::count(others, 0) != 0) {
    return Invalid(call.op, " of integers by zero");
  }
  const size_t step = operands.size() > 1 ? 1 : 0;
  for (size_t i = 0; i < values.size(); ++i) {
    arguments[0] = values[i];
    if (info.max_operands == 2) arguments[1] = others[i * step];
    values[i] = formula(dtype, {}, arguments.data());
  }
  return FromNumbers(call.result(), values);
}

absl::StatusOr<Tensor> ChooseElements(const Tensor& condition, const Tensor& chosen,
                                      const Tensor& otherwise) {
  const size_t width = ByteWidth(chosen.type().dtype);
  std::vector<std::byte> bytes(otherwise.bytes().begin(), otherwise.bytes().end());
  for (size_t i = 0; i < condition.bytes().size(); ++i) {
    if (condition.bytes()[i] == std::byte{0}) continue;
    std::memcpy(&bytes[i * width], &chosen.bytes()[i * width], width);
  }
  return Tensor::FromBytes(chosen.type(), std::move(bytes));
}

Tensor BatchNorm(const Call& call, Tensors operands) {
  const auto spread = [&](size_t index, double absent) {
    if (index >= operands.size()) return Floats(operands[0].size(), absent);
    return ToDoubles(Spread(call, operands, index, operands[index].type().dtype));
  };
  Floats values = spread(0, 0);
  const Floats mean = spread(1, 0);
  const Floats variance = spread(2, 1);
  const Floats weight = spread(3, 1);
  const Floats bias = spread(4, 0);
  const double epsilon = call.attributes.GetFloat("eps", kDefaultEpsilon);
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = (values[i] - mean[i]) / std::sqrt(variance[i] + epsilon) * weight[i] + bias[i];
  }
  return FromDoubles(call.result(), values);
}

}  // namespace

absl::StatusOr<Tensor> EvaluatePointwise(const Call& call, Tensors operands) {
  const DType dtype = HasTrait(call.op, kPredicate) ? ComparisonType(call) : call.result().dtype;
  const auto spread = [&](size_t index, DType as) { return Spread(call, operands, index, as); };
  const auto fill = [&] {
    return BroadcastTo(ScalarAttribute(call.attributes, "value", dtype), call.result().shape);
  };
  if (call.op == "full") return fill();
  if (call.op == "cast") return spread(0, dtype);
  if (call.op == "batch_norm") return BatchNorm(call, operands);
  if (call.op == "where") {
    return ChooseElements(spread(0, DType::kBool), spread(1, dtype), spread(2, dtype));
  }
  if (call.op == "masked_fill") {
    return ChooseElements(spread(1, DType::kBool), fill(), spread(0, dtype));
  }
  const ReferenceKernel& kernel = FindOperator(call.op)->kernel;
  if (IsFloat(dtype)) return ApplyFormula(call, operands, dtype, kernel.on_floats);
  return ApplyFormula(call, operands, dtype, kernel.on_integers);
}

}  // namespace tautomer::internal

#include <algorithm>

#include "ir/interpreter.h"
#include "ir/interpreter/formulas.h"
#include "ir/interpreter/kernels.h"
#include "ir/interpreter/strided.h"
#include "ir/operators.h"
#include "ir/shape.h"
#include "ir/status.h"

namespace tautomer::internal {
namespace {

std::vector<Tensor> EvaluateSplit(const Call& call, const Tensor& operand) {
  const int64_t axis = call.attributes.GetInt("axis");
  std::vector<Tensor> parts;
  int64_t start = 0;
  for (const Type& part : call.results) {
    const int64_t size = part.shape[axis].factor();
    parts.push_back(
        ReadView(operand, StridedView::Of(operand.type()).Sliced(axis, start, size), part));
    start += size;
  }
  return parts;
}

template <typename Number>
Tensor EvaluateRange(const Call& call, DType dtype) {
  const auto number = [&](absl::string_view name, Number fallback) {
    return call.attributes.Has(name)
               ? ToNumbers<Number>(ScalarAttribute(call.attributes, name, dtype))[0]
               : fallback;
  };
  const Number start = number("start", 0);
  const Number step = number("step", 1);
  std::vector<Number> values(Count(call.result()).factor());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = formulas::Plus(start, formulas::Times(static_cast<Number>(i), step));
  }
  return FromNumbers(call.result(), values);
}

absl::StatusOr<Tensor> EvaluateOne(const Call& call, const OperatorInfo& info, Tensors operands) {
  if (Count(call.result()) == 0) return Tensor::FromBytes(call.result(), {});
  const bool joins = info.form == Form::kCat || info.form == Form::kPad;
  if (!joins && std::ranges::count(operands, 0, &Tensor::size) != 0) return NoKernel(call);
  if (info.Has(kReadsCodes) || info.Has(kWritesCodes)) return EvaluateQuantization(call, operands);
  if (call.op == "arange") {
    return IsFloat(call.result().dtype) ? EvaluateRange<double>(call, DType::kFloat64)
                                        : EvaluateRange<int64_t>(call, DType::kInt64);
  }
  switch (info.form) {
    case Form::kPointwise:
    case Form::kChannel:
      return EvaluatePointwise(call, operands);
    case Form::kAlongAxis:
      if (info.Has(kOverhead)) return EvaluateMovement(call, operands);
      return EvaluateRows(call, operands);
    case Form::kReduce:
    case Form::kRows:
      return EvaluateRows(call, operands);
    case Form::kMatmul:
      return EvaluateMatmul(call, operands);
    case Form::kWindow:
      return EvaluateWindow(call, operands);
    default:
      return EvaluateMovement(call, operands);
  }
}

}  // namespace

absl::StatusOr<std::vector<Tensor>> Evaluate(const Call& call, absl::Span<const Tensor> operands) {
  const OperatorInfo* info = FindOperator(call.op);
  if (info == nullptr) return NoKernel(call);
  if (info->form == Form::kFixed) {
    const bool typed = std::ranges::count(call.operands, DType::kUnknown, &Type::dtype) == 0 &&
                       call.results.size() == 1 && call.result().dtype != DType::kUnknown;
    if ((call.op != "lookup" && !info->Has(kExact)) || !typed) return NoKernel(call);
  }
  if (info->form == Form::kSplit) return EvaluateSplit(call, operands[0]);
  ASSIGN_OR_RETURN(const Tensor result, EvaluateOne(call, *info, operands));
  return std::vector<Tensor>{Retyped(result, call.result())};
}

}  // namespace tautomer::internal

#include <algorithm>

#include "ir/interpreter.h"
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

absl::StatusOr<Tensor> EvaluateOne(const Call& call, const OperatorInfo& info, Tensors operands) {
  if (Count(call.result()) == 0) return Tensor::FromBytes(call.result(), {});
  const bool joins = info.form == Form::kCat || info.form == Form::kPad;
  if (!joins && std::ranges::count(operands, 0, &Tensor::size) != 0) return NoKernel(call);
  if (call.op == "quantize" || call.op == "dequantize" || call.op == "requantize") {
    return EvaluateQuantization(call, operands);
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
    if (call.op != "lookup" || !typed) return NoKernel(call);
  }
  if (info->form == Form::kSplit) return EvaluateSplit(call, operands[0]);
  ASSIGN_OR_RETURN(const Tensor result, EvaluateOne(call, *info, operands));
  return std::vector<Tensor>{Retyped(result, call.result())};
}

}  // namespace tautomer::internal

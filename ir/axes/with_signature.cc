// From a signature back to a call, form by form.
#include <algorithm>

#include "ir/axes/signature.h"
#include "ir/operators.h"
#include "ir/shape.h"

namespace tautomer::internal {
namespace {

// Adds the unit axes without which the operator cannot be written.
void AddUnitLoops(const Call& call, const OperatorInfo* info, Signature& signature) {
  std::vector<LoopAxis>& loops = signature.loops;
  LoopAxis unit = {AxisKind::kFree, Shape(signature.tensors.size(), 1)};
  if (info == nullptr) {
    // A custom kernel may need its rank.
    const size_t rank = call.result().shape.size() - signature.tensors.back().core.size();
    if (loops.size() < rank) loops.insert(loops.begin(), rank - loops.size(), unit);
  } else if (info->form == Form::kReduce) {
    unit.kind = AxisKind::kReduced;
    if (std::ranges::count(loops, unit.kind, &LoopAxis::kind) == 0) loops.push_back(unit);
  } else if (info->form == Form::kMatmul) {
    const bool rows_loop = signature.tensors[0].core.size() == 1;
    if (rows_loop && (loops.empty() || loops.back().extents[1] != 1)) loops.push_back(unit);
  } else if (loops.empty()) {
    loops.push_back(unit);
  }
}

void SetSliceBounds(Call& call, const LoopAxis& axis) {
  call.op = "slice";
  if (axis.kind != AxisKind::kRange) return;
  call.attributes.Erase("index").Erase("step").Set("start", axis.before);
  call.attributes.Set("stop", axis.before + axis.extents[1].factor());
}

void MakeMatmul(Call& call, const Signature& signature) {
  Shape& b = call.operands[1].shape;
  if (signature.tensors[0].core.size() == 1) b.erase(b.end() - 3);
  for (const auto& [operand, flag] : {std::pair{0, "transpose_a"}, {1, "transpose_b"}}) {
    ReadsTransposed(call, operand) ? call.attributes.Set(flag, true) : call.attributes.Erase(flag);
  }
  call.op = "matmul";
  for (size_t i = 1; i < call.operands.size(); ++i) {
    Shape& shape = call.operands[i].shape;
    while (shape.size() > (i == 1 ? 2 : 1) && shape.front() == 1) shape.erase(shape.begin());
  }
}

void SetAxisAttributes(Call& call, const OperatorInfo& info, const Signature& signature) {
  const std::vector<LoopAxis>& loops = signature.loops;
  const auto whole = std::ranges::find_if_not(loops, &LoopAxis::splits);
  if (whole != loops.end() && info.form != Form::kPad) {
    call.attributes.Set("axis", whole - loops.begin());
  }
  Ints numbers;
  switch (info.form) {
    case Form::kExpand:
      call.op = "expand";
      call.attributes.Erase("axis").Erase("repeats");
      break;
    case Form::kSlice:
      SetSliceBounds(call, *whole);
      break;
    case Form::kCat:
      call.op = "cat";
      break;
    case Form::kPad:
      for (const LoopAxis& axis : loops) numbers.insert(numbers.end(), {axis.before, axis.after});
      call.attributes.Set("pads", numbers);
      break;
    case Form::kReduce:
      for (int64_t i = 0; i < std::ssize(loops); ++i) {
        if (loops[i].kind == AxisKind::kReduced) numbers.push_back(i);
      }
      call.attributes.Set("axes", numbers).Set("keepdim", true);
      break;
    case Form::kAlongAxis:
      if (info.Has(kRanks)) call.attributes.Set("keepdim", true);
      break;
    case Form::kRows:
      call.attributes.Set("rank", int64_t{1});
      break;
    case Form::kMatmul:
      MakeMatmul(call, signature);
      break;
    default:
      break;
  }
}

}  // namespace

Call WithSignature(const Call& call, const Signature& signature) {
  const OperatorInfo* info = FindOperator(call.op);
  Signature padded = signature;
  AddUnitLoops(call, info, padded);
  Call result = call;
  const bool any_looped = std::ranges::count(padded.tensors, true, &TensorAxes::looped) > 1;
  for (int tensor = 0; tensor <= padded.result(); ++tensor) {
    const bool is_result = tensor == padded.result();
    Shape shape = padded.Extents(tensor);
    if (!padded.tensors[tensor].looped || (!any_looped && !call.operands.empty())) {
      shape.erase(shape.begin(), shape.begin() + std::ssize(padded.loops));
    }
    (is_result ? result.results[0] : result.operands[tensor]).shape = std::move(shape);
  }
  if (info != nullptr) SetAxisAttributes(result, *info, padded);
  return result;
}

}  // namespace tautomer::internal

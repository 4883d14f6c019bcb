#include "formats/onnx/import/steps.h"

#include <algorithm>

#include "ir/axes/signature.h"
#include "ir/operators.h"

namespace tautomer::internal::onnx {
namespace {

bool AddsUp(const Node& node) {
  return HasTrait(node.op, kSums) || HasForm(node.op, Form::kRows) || node.op.ends_with("softmax");
}

}  // namespace

bool IsStep(const Draft& draft, const Node& node) {
  const auto is_float = [&](ValueId id) { return IsFloat(draft[id].dtype); };
  const auto is_narrow = [&](ValueId id) { return draft[id].dtype < DType::kFloat32; };
  return std::ranges::any_of(node.operands, is_float) &&
         (HasTrait(node.op, kSteps) || std::ranges::any_of(node.results, is_narrow));
}

void KeepSumsInOrder(Draft& draft, bool all) {
  std::vector<bool> decides(draft.size(), all);
  const auto is_deciding = [&](ValueId id) -> bool { return decides[Index(id)]; };
  const auto is_constant = [&](ValueId id) { return draft[id].data != nullptr; };
  const auto is_dequantized = [&](ValueId id) {
    return draft.producer(id) != nullptr && draft.producer(id)->op == "dequantize";
  };
  const auto is_whole = [&](ValueId id) {
    return draft[id].dtype == DType::kBool || IsInteger(draft[id].dtype);
  };
  for (auto node = draft.steps().rbegin(); node != draft.steps().rend(); ++node) {
    const bool feeds = std::ranges::any_of(node->results, is_deciding);
    if (feeds && AddsUp(*node) && IsFloat(draft[node->results[0]].dtype) &&
        !std::ranges::all_of(node->operands, is_constant) &&
        std::ranges::none_of(node->operands, is_dequantized)) {
      node->attributes.Set(kInOrder, true);
    }
    // A fixed grid of codes is made to absorb such errors, and ranks change only between ties.
    const bool decisive =
        IsStep(draft, *node) && node->op != "quantize" && !HasTrait(node->op, kRanks) &&
        (HasTrait(node->op, kSteps) || std::ranges::any_of(node->results, is_whole));
    for (ValueId operand : node->operands)
      decides[Index(operand)] = decides[Index(operand)] || feeds || decisive;
  }
}

}  // namespace tautomer::internal::onnx

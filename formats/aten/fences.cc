#include "formats/aten/fences.h"

#include <algorithm>

#include "ir/operators.h"

namespace tautomer::internal::aten {

std::vector<bool> NodesToFence(const Graph& graph) {
  constexpr int kImageRank = 4;
  std::vector<bool> fenced;
  std::vector<bool> channels_last(graph.values().size());
  for (const tautomer::Node& node : graph.nodes()) {
    const bool follows = std::ranges::any_of(
        node.operands, [&](ValueId operand) -> bool { return channels_last[Index(operand)]; });
    fenced.push_back(graph.stage() == Stage::kBeforeBackend && follows && node.op == "softmax" &&
                     node.attributes.GetInt("axis") == kImageRank - 1);
    if (fenced.back() || HasForm(node.op, Form::kView) || HasForm(node.op, Form::kMatmul)) continue;
    const bool converts = HasForm(node.op, Form::kWindow) || node.op == "batch_norm" ||
                          node.op == "prelu" || node.op == "mean" || node.op == "amax";
    for (ValueId result : node.results) {
      channels_last[Index(result)] =
          (follows || converts) && graph.type(result).rank() == kImageRank;
    }
  }
  return fenced;
}

}  // namespace tautomer::internal::aten

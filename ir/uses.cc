#include "ir/uses.h"

#include <algorithm>

#include "ir/operators.h"

namespace tautomer::internal {

std::vector<uint32_t> CountUses(const Graph& graph) {
  std::vector<uint32_t> uses(graph.values().size());
  for (const Node& node : graph.nodes()) {
    for (ValueId operand : node.operands) ++uses[Index(operand)];
  }
  for (ValueId output : graph.outputs()) ++uses[Index(output)];
  return uses;
}

std::vector<bool> ConstantValues(const Graph& graph) {
  std::vector<bool> constant;
  for (const Value& value : graph.values()) constant.push_back(value.data != nullptr);
  const auto is_constant = [&](ValueId id) { return constant[Index(id)]; };
  for (const Node& node : graph.nodes()) {
    const bool moves = HasTrait(node.op, kOverhead) || HasTrait(node.op, kCopies);
    if (!moves || node.effect || !std::ranges::all_of(node.operands, is_constant)) continue;
    for (ValueId result : node.results) constant[Index(result)] = true;
  }
  return constant;
}

}  // namespace tautomer::internal

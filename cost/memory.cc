#include "cost/memory.h"

#include <algorithm>

#include "cost/cost_model.h"
#include "ir/operators.h"
#include "ir/shape.h"
#include "ir/uses.h"

namespace tautomer::internal {

std::vector<double> LiveBytes(const Graph& graph, absl::FunctionRef<bool(ValueId)> counted) {
  const std::vector<bool> constant = ConstantValues(graph);
  const std::vector<Symbol> symbols = PricedSymbols(graph);
  const auto bytes = [&](ValueId id) {
    const Type& type = graph.type(id);
    const bool takes_room = counted(id) && !constant[Index(id)] && type.dtype != DType::kUnknown;
    return takes_room ? static_cast<double>(ExampleBytes(type, symbols)) : 0;
  };
  std::vector<uint32_t> readers_left = CountUses(graph);
  double live = 0;
  for (ValueId input : graph.inputs()) live += bytes(input);
  std::vector<double> by_node;
  for (const Node& node : graph.nodes()) {
    double written = 0;
    double freed = 0;
    bool in_place = false;
    for (ValueId result : node.results) written += bytes(result);
    for (ValueId operand : node.operands) {
      if (--readers_left[Index(operand)] > 0 || graph.producer(operand) == nullptr) continue;
      freed += bytes(operand);
      in_place |= bytes(operand) == written && (node.op == "view" || node.op == "batch_norm" ||
                                                HasForm(node.op, Form::kPointwise));
    }
    by_node.push_back(in_place ? live : live + written);
    live += written - freed;
  }
  return by_node;
}

Memory MemoryOf(const Graph& graph, const GraphPrice& price) {
  std::vector<bool> in_arena(graph.values().size());
  for (const absl::Span<const ValueId> ends : {graph.inputs(), graph.outputs()}) {
    for (ValueId id : ends) in_arena[Index(id)] = true;
  }
  for (size_t i = 0; i < price.nodes.size(); ++i) {
    if (price.nodes[i].unsupported.empty()) continue;
    for (ValueId id : graph.nodes()[i].operands) in_arena[Index(id)] = true;
    for (ValueId id : graph.nodes()[i].results) in_arena[Index(id)] = true;
  }
  // A value of the arena that the first device needs in another layout has a copy there.
  std::vector<bool> converted(in_arena.size());
  for (const LayoutConversion& each : price.conversions) converted[Index(each.value)] = true;
  const auto peak = [](const std::vector<double>& live) {
    return live.empty() ? 0 : std::ranges::max(live);
  };
  Memory memory;
  memory.arena = peak(LiveBytes(graph, [&](ValueId id) -> bool { return in_arena[Index(id)]; }));
  memory.in_use =
      LiveBytes(graph, [&](ValueId id) { return !in_arena[Index(id)] || converted[Index(id)]; });
  memory.workspace = peak(memory.in_use);
  return memory;
}

}  // namespace tautomer::internal

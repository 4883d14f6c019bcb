#include "optimizer/totals.h"

#include "optimizer/history.h"

namespace tautomer::internal {

std::map<std::string, OperatorTotals> TotalsOf(const Graph& graph, const GraphPrice& price) {
  std::map<std::string, OperatorTotals> totals;
  const auto add = [&](const std::string& op, const NodePrice& node) {
    OperatorTotals& total = totals[op];
    ++total.count;
    total.cost += node.cost;
    total.overhead_bytes += node.overhead_bytes;
  };
  for (size_t i = 0; i < price.nodes.size(); ++i) add(graph.nodes()[i].op, price.nodes[i]);
  for (const NodePrice& conversion : price.conversions) add(kConversionName, conversion);
  return totals;
}

std::vector<UnsupportedNode> UnsupportedNodes(const Graph& graph, const GraphPrice& price) {
  std::vector<UnsupportedNode> unsupported;
  for (size_t i = 0; i < price.nodes.size(); ++i) {
    if (price.nodes[i].unsupported.empty()) continue;
    const Node& node = graph.nodes()[i];
    unsupported.push_back({std::string(NameOf(graph, node)), node.op, price.nodes[i].unsupported});
  }
  return unsupported;
}

}  // namespace tautomer::internal

#include "optimizer/lossy.h"

#include <algorithm>
#include <utility>

#include "cost/price_graph.h"
#include "egraph/interruption.h"
#include "ir/status.h"
#include "rewrites/lossy/excerpt.h"

namespace tautomer::internal {
namespace {

absl::StatusOr<GraphPrice> OptimizedPrice(const absl::StatusOr<Graph>& graph,
                                          const RoundOptions& options) {
  RETURN_IF_ERROR(graph.status());
  GraphPrice price = PriceGraph(*graph, options.backend);
  ASSIGN_OR_RETURN(const Round round, RunRound(*graph, options));
  if (!round.graph) return price;
  GraphPrice optimized = PriceGraph(*round.graph, options.backend);
  return IsBetter(optimized, price) ? std::move(optimized) : std::move(price);
}

}  // namespace

absl::StatusOr<std::vector<LossyEdit>> EditsThatPay(const Graph& graph,
                                                    const RoundOptions& options) {
  const Excerpts excerpts(graph);
  std::vector<std::pair<double, LossyEdit>> gains;
  for (LossyEdit& edit : FindLossyEdits(graph, options.backend)) {
    if (HasPassed(options.deadline)) break;
    const std::vector<uint32_t> nodes = excerpts.Around(edit);
    ASSIGN_OR_RETURN(const GraphPrice exact, OptimizedPrice(excerpts.Cut(nodes, {}), options));
    ASSIGN_OR_RETURN(const GraphPrice lossy,
                     OptimizedPrice(excerpts.Cut(nodes, {&edit, 1}), options));
    if (IsBetter(lossy, exact)) gains.emplace_back(exact.total - lossy.total, std::move(edit));
  }
  std::ranges::stable_sort(gains, std::greater(), &std::pair<double, LossyEdit>::first);

  std::vector<LossyEdit> edits;
  std::vector<bool> touched(graph.values().size());
  for (auto& [gain, edit] : gains) {
    const Node& node = graph.nodes()[edit.node];
    const std::initializer_list<ValueId> values = {edit.source, node.operands[0], node.results[0]};
    if (std::ranges::any_of(values, [&](ValueId value) { return touched[Index(value)]; })) continue;
    for (ValueId value : values) touched[Index(value)] = true;
    edits.push_back(std::move(edit));
  }
  std::ranges::sort(edits, {}, &LossyEdit::node);
  return edits;
}

}  // namespace tautomer::internal

#pragma once

#include "absl/time/time.h"
#include "egraph/extract/choice_graph.h"

namespace tautomer::internal {

// In both selections a price is at least the DAG cost of the class.

// Gives each class the node of the cheapest tree.
PricedSelection SelectByTreeCost(const ChoiceGraph& graph, absl::Span<const double> costs);
inline PricedSelection SelectByTreeCost(const ChoiceGraph& graph) {
  return SelectByTreeCost(graph, graph.cost);
}

// Gives each class, bottom up, the node whose DAG is cheapest given the choices below it. Sharing
// is looked for within a bounded distance on large graphs, and not at all past the deadline.
PricedSelection SelectByDagCost(const ChoiceGraph& graph, absl::Time deadline);

}  // namespace tautomer::internal

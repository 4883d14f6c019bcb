#pragma once

#include "absl/time/time.h"
#include "egraph/extract/choice_graph.h"

namespace tautomer::internal {

// Gives each class the node of the cheapest tree.
Selection SelectByTreeCost(const ChoiceGraph& graph);

// Gives each class, bottom up, the node whose DAG is cheapest given the choices below it. Sharing
// is looked for within a bounded distance on large graphs, and not at all past the deadline.
Selection SelectByDagCost(const ChoiceGraph& graph, absl::Time deadline);

}  // namespace tautomer::internal

#pragma once

#include "egraph/extract/choice_graph.h"
#include "tautomer/egraph/extract.h"

namespace tautomer::internal {

// Looks for the cheapest DAG with one solver after another, until one proves its result.
// `by_tree_cost` must cover the roots.
Solution SolveExactly(const ChoiceGraph& graph, const PricedSelection& by_tree_cost,
                      const egraph::ExtractOptions& options);

}  // namespace tautomer::internal

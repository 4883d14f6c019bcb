#pragma once

#include "egraph/extract/choice_graph.h"

namespace tautomer::internal {

// Returns a smaller graph with the same optimum, and with only the classes that its roots reach.
//
// `known` prices each class at no less than its DAG cost. Classes that it prices at zero are left
// out: they keep their choice in `known`. Costs are rounded to the precision of the total, so that
// their sums are exact and equal solutions tie.
ChoiceGraph Presolve(const ChoiceGraph& graph, const PricedSelection& known);

}  // namespace tautomer::internal

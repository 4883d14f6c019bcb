#pragma once

#include "egraph/extract/choice_graph.h"

namespace tautomer::internal {

// Returns a smaller graph with the same optimum, and with only the classes that its roots reach.
//
// `known` prices each class at no less than its DAG cost. Classes that it prices at zero are left
// out: they keep their choice in `known`.
ChoiceGraph Presolve(const ChoiceGraph& graph, const PricedSelection& known);

// Rounds the costs to the precision of the cost of some solution, so that their sums are exact and
// equal solutions tie.
void RoundCosts(ChoiceGraph& graph, double upper_bound);

}  // namespace tautomer::internal

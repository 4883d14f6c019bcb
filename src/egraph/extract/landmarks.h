#pragma once

#include <vector>

#include "egraph/extract/choice_graph.h"
#include "egraph/extract/effort.h"

namespace tautomer::internal {

// Every solution costs at least `bound` plus the `residual` costs of its nodes.
struct CostSplit {
  double bound = 0;
  std::vector<double> residual;
};

// Extraction is planning without deletions: a node is an action that needs its children and gives
// its class. So this is the landmark-cut bound of Helmert and Domshlak. It finds one set of nodes
// after another of which every solution needs one, and moves the least cost in the set from each of
// them to the bound. Stops early at `enough`. Every class must have a term.
CostSplit SplitCosts(const ChoiceGraph& graph, double enough, Effort& effort);

// By node: a lower bound on the cost of the solutions that use it.
std::vector<double> BoundsWithNode(const ChoiceGraph& graph, const CostSplit& split);

}  // namespace tautomer::internal

#pragma once

#include <vector>

#include "egraph/extract/choice_graph.h"
#include "egraph/extract/effort.h"

namespace tautomer::internal {

// For graphs too wide for the dynamic program. Splits the graph into independent parts, and on each
// lets branch and bound and local search take turns, until all are proven or the effort is spent.
// The graph must be presolved. The search starts from the `preferred` nodes.
Solution SearchAnytime(const ChoiceGraph& graph, const std::vector<bool>& preferred,
                       Effort& effort);

}  // namespace tautomer::internal

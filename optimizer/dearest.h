// Where the time of a graph goes.
#pragma once

#include <vector>

#include "cost/price_graph.h"
#include "tautomer/report.h"

namespace tautomer::internal {

// All nodes that cost anything, in groups. The dearest comes first.
std::vector<NodeGroup> GroupByModule(const Graph& graph, const GraphPrice& price);

std::vector<Stretch> StretchesOf(const GraphPrice& price);

}  // namespace tautomer::internal

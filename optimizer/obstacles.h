// Why the overhead that is left in an optimized graph is there.
#pragma once

#include <vector>

#include "cost/price_graph.h"
#include "tautomer/optimize.h"

namespace tautomer::internal {

// Report::remaining. From each overhead node it looks up and down the graph, through the nodes that
// it could pass, for the nearest that it cannot. `report` has the sources and how the search ended.
std::vector<RemainingNode> ExplainRemaining(const Graph& graph, const GraphPrice& price,
                                            const Options& options, const Report& report);

}  // namespace tautomer::internal

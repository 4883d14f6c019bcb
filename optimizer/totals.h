// A graph's price, as the report sums it up.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cost/price_graph.h"
#include "tautomer/report.h"

namespace tautomer::internal {

// The layout conversions that the back end will insert count as the operator "(layout conversion)".
std::map<std::string, OperatorTotals> TotalsOf(const Graph& graph, const GraphPrice& price);

std::vector<UnsupportedNode> UnsupportedNodes(const Graph& graph, const GraphPrice& price);

}  // namespace tautomer::internal

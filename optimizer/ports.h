// The inputs and outputs of a graph, as a report gives them.
#pragma once

#include "cost/price_graph.h"
#include "tautomer/report.h"

namespace tautomer::internal {

// Fills in the report's `inputs` and `outputs`. `price` is that of `result`.
void DescribePorts(const Graph& input, const Graph& result, const GraphPrice& price,
                   Report& report);

}  // namespace tautomer::internal

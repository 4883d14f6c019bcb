// The layout conversions that a channels-last back end will insert.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "cost/price_graph.h"

namespace tautomer::internal {

// What the back end runs as one kernel: a node, or a quantized group.
struct Launch {
  Assignment on;
  std::vector<ValueId> operands;
  std::vector<ValueId> results;
};

// Adds the conversions to `price`, and takes off it the permutes that they cancel. `launches` is by
// node, and `constant` by value.
void PriceConversions(const Graph& graph, const CostModel& model, absl::Span<const Launch> launches,
                      const std::vector<bool>& constant, GraphPrice& price);

}  // namespace tautomer::internal

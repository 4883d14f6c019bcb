// The cost of a whole graph, as the back end would run it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cost/cost_model.h"
#include "tautomer/graph.h"

namespace tautomer::internal {

struct NodePrice {
  // That of a quantized group is all on its core.
  double cost = 0;
  // The bytes written, if the node only moves or converts data that is not constant.
  int64_t overhead_bytes = 0;
  // Why no kernel runs it; empty if one does.
  std::string unsupported;
};

// A change of layout that the back end will insert.
struct LayoutConversion : NodePrice {
  ValueId value;
  // The first node that needs it; none for an output.
  std::optional<uint32_t> reader;
  bool to_channels_last;
};
// Its operator in reports.
inline constexpr char kConversionName[] = "(layout conversion)";

struct GraphPrice {
  double total = 0;
  // By node.
  std::vector<NodePrice> nodes;
  std::vector<LayoutConversion> conversions;
};

GraphPrice PriceGraph(const Graph& graph, const Backend& backend);

// No gain in cost makes up for one more node that the back end cannot run.
bool IsBetter(const GraphPrice& candidate, const GraphPrice& best);

}  // namespace tautomer::internal

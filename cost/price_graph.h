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
  // That of a quantized group is all on its core, and that of a crossing on its first reader.
  double cost = 0;
  // The bytes written, if the node only moves or converts data that is not constant.
  int64_t overhead_bytes = 0;
  // Why the first device does not run it; empty if it does.
  std::string unsupported;
  // No other device does either.
  bool illegal = false;
  // It is the core of a quantized group.
  bool fused = false;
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

// How much memory the values of a graph take while it runs.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "cost/price_graph.h"
#include "tautomer/graph.h"

namespace tautomer::internal {

// By node: the bytes of the `counted` values that are alive while it runs. A view or a pointwise
// node overwrites an operand that nothing reads later.
std::vector<double> LiveBytes(const Graph& graph, absl::FunctionRef<bool(ValueId)> counted);

// The first device keeps the values that only it sees in a workspace of its own. All others lie in
// an arena. Each of the two is as large as it ever has to be.
struct Memory {
  double arena = 0;
  double workspace = 0;
  // By node: how much of the workspace is in use.
  std::vector<double> in_use;
};

Memory MemoryOf(const Graph& graph, const GraphPrice& price);

}  // namespace tautomer::internal

// Makes a failing graph small enough to read.
#pragma once

#include "absl/functional/function_ref.h"
#include "tautomer/graph.h"

namespace tautomer::testing {

// Removes outputs and nodes for as long as `fails` holds.
Graph Shrink(Graph graph, absl::FunctionRef<bool(const Graph&)> fails);

}  // namespace tautomer::testing

// What keeps a graph within the assumptions of ExecuTorch's XNNPACK passes. README.md lists those.
#pragma once

#include "cost/lowering.h"

namespace tautomer::internal::xnnpack {

// The parts of a Lowering.
const Backend& BuiltInBackend();
absl::StatusOr<Graph> Mark(const Graph& graph, bool certain);
absl::StatusOr<Repaired> RepairGraph(const Graph& graph, const Graph& input, bool certain);

}  // namespace tautomer::internal::xnnpack

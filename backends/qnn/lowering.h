// What keeps a graph within the assumptions of Qualcomm's passes in ExecuTorch. See README.md.
#pragma once

#include "cost/lowering.h"

namespace tautomer::internal::qnn {

// The parts of a Lowering.
absl::StatusOr<Graph> Mark(const Graph& graph, bool certain);
absl::StatusOr<Repaired> RepairGraph(const Graph& graph, const Graph& input, bool certain);

}  // namespace tautomer::internal::qnn

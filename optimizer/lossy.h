// Choosing the lossy rewrites that are worth their error.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "rewrites/lossy/motions.h"
#include "rewrites/round.h"

namespace tautomer::internal {

// The motions after which the exact rules make their surroundings cheaper, in the graph's order. Of
// two that touch each other, the one that gains more is taken.
absl::StatusOr<std::vector<Motion>> MotionsThatPay(const Graph& graph, const RoundOptions& options);

}  // namespace tautomer::internal

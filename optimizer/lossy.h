// Choosing the lossy rewrites that are worth their error.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "rewrites/lossy/edits.h"
#include "rewrites/round.h"

namespace tautomer::internal {

// The edits after which the exact rules make their surroundings cheaper, in the graph's order. Of
// two that touch each other, the one that gains more is taken.
absl::StatusOr<std::vector<LossyEdit>> EditsThatPay(const Graph& graph,
                                                    const RoundOptions& options);

}  // namespace tautomer::internal

// Optimize with a weaker extractor, to measure what the exact one buys.
#pragma once

#include "tautomer/egraph/extract.h"
#include "tautomer/optimize.h"

namespace tautomer::internal {

absl::StatusOr<Optimized> OptimizeWith(const Graph& graph, const Options& options,
                                       egraph::Extractor extractor);

}  // namespace tautomer::internal

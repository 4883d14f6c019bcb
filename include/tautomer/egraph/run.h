#pragma once

#include <cstddef>
#include <limits>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "tautomer/egraph/egraph.h"
#include "tautomer/egraph/rewrite.h"

namespace tautomer::egraph {

// When to give up on saturation. A rule made from code is never interrupted.
struct Limits {
  size_t max_nodes = 10'000'000;
  size_t max_iterations = std::numeric_limits<size_t>::max();
  absl::Time deadline = absl::InfiniteFuture();
  // Compared with EGraph::memory_bytes().
  size_t max_memory_bytes = std::numeric_limits<size_t>::max();
};

enum class StopReason { kSaturated, kNodeLimit, kIterationLimit, kTimeLimit, kMemoryLimit };

// "saturated", "node_limit", "iteration_limit", "time_limit" or "memory_limit".
absl::string_view ToString(StopReason reason);

// The e-graph at the end of one pass over the rules.
struct Iteration {
  size_t nodes = 0;
  size_t classes = 0;
  absl::Duration time;
};

struct RunReport {
  StopReason stop_reason = StopReason::kSaturated;
  std::vector<Iteration> iterations;
};

// Applies the rules until they add nothing or a limit is reached, and leaves the e-graph rebuilt.
// An iteration takes time in proportion to what changed in the one before.
RunReport Run(EGraph& egraph, absl::Span<const Rule> rules, const Limits& limits = {});

}  // namespace tautomer::egraph

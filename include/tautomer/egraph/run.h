#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "tautomer/egraph/egraph.h"
#include "tautomer/egraph/rewrite.h"

namespace tautomer::egraph {

// When to give up on saturation. A pattern rule is interrupted within a few hundred matches, and a
// rule made from code never.
struct Limits {
  size_t max_nodes = 10'000'000;
  size_t max_iterations = std::numeric_limits<size_t>::max();
  absl::Time deadline = absl::InfiniteFuture();
  // Compared with EGraph::memory_bytes() plus the indexes that patterns are matched in.
  size_t max_memory_bytes = std::numeric_limits<size_t>::max();
};

// Keeps explosive pattern rules from starving the others. A rule with more than `match_limit` new
// matches sits out `ban_length` iterations, and both figures double for it. No match is lost.
struct Backoff {
  size_t match_limit = 1000;
  size_t ban_length = 5;
};

struct RunOptions {
  // Without it every rule runs in every iteration.
  std::optional<Backoff> backoff;
  // Asked before each iteration, with the e-graph rebuilt. True ends the run.
  std::function<bool(const EGraph&)> goal;
  // Without it a symbol on a left side is one operator. On a right side it always is.
  Kinds kinds;
};

enum class StopReason {
  kSaturated,
  kNodeLimit,
  kIterationLimit,
  kTimeLimit,
  kMemoryLimit,
  kGoalReached,
  kRuleError,  // See RunReport::status.
};

// The name in snake case: "saturated", "node_limit" and so on.
absl::string_view ToString(StopReason reason);

// The e-graph at the end of one pass over the rules.
struct Iteration {
  size_t nodes = 0;
  size_t classes = 0;
  absl::Duration time;
};

// What a pattern rule did in a whole run.
struct RuleReport {
  size_t matches = 0;
  size_t bans = 0;
};

struct RunReport {
  StopReason stop_reason = StopReason::kSaturated;
  std::vector<Iteration> iterations;
  // In the order of the rules.
  std::vector<RuleReport> rules;
  // An error if a rule asked its Match for a variable that it does not have.
  absl::Status status;
};

// Applies the rules until they add nothing or a limit is reached, and leaves the e-graph rebuilt.
//
// In an iteration all pattern rules match the e-graph as it was at the start; then the rules made
// from code run in order. It takes time in proportion to what changed in the one before, so a match
// is seen again only if one of its nodes or the analysis data of one of its classes changed, and,
// by conditions and appliers, once more before the run counts as saturated.
RunReport Run(EGraph& egraph, absl::Span<const Rule> rules, const Limits& limits = {},
              const RunOptions& options = {});

}  // namespace tautomer::egraph

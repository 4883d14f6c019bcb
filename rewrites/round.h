// One trip through the e-graph: lift, saturate, select, lower.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "cost/backend.h"
#include "rewrites/account.h"
#include "rewrites/rule_book.h"
#include "tautomer/egraph/extract.h"
#include "tautomer/egraph/run.h"
#include "tautomer/graph.h"

namespace tautomer::internal {

struct RoundOptions {
  const Backend& backend;
  // The graph that the first round began with, and its cost.
  const Graph& ancestor;
  double ancestor_cost;
  absl::Time deadline;
  int64_t max_enodes;
  int max_layouts;
  bool check_unions;
  egraph::Extractor extractor;
  bool draw_egraph;
  const RuleBook& rules;
  bool exact;
  bool brief = false;  // As in ExtractOptions.
};

struct Round {
  // None if the time ran out, or if the back end could not lower it rightly.
  std::optional<Graph> graph;
  egraph::StopReason stop_reason = egraph::StopReason::kSaturated;
  bool proven = false;
  bool layout_cap_hit = false;
  int64_t enodes = 0;
  int64_t eclasses = 0;
  // A rounding rule added an equality.
  bool rounded = false;
  // For each rule that was tried.
  std::map<std::string, int64_t> equalities;
  Account account;
  std::vector<DrawnENode> egraph;
};

// The graph that comes out is equivalent, but need not be cheaper.
absl::StatusOr<Round> RunRound(const Graph& graph, const RoundOptions& options);

}  // namespace tautomer::internal

// The optimizer's one entry point.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "tautomer/graph.h"
#include "tautomer/profile.h"
#include "tautomer/report.h"
#include "tautomer/rule.h"

namespace tautomer {

struct Options {
  Profile profile;
  // When it runs out, the best graph so far is returned.
  absl::Duration time_limit = absl::InfiniteDuration();
  // The size at which an e-graph stops growing.
  int64_t max_enodes = 10'000'000;
  // How many layouts of one value are explored in one round.
  int max_layouts = 8;
  // Also apply the rewrites of docs/rewrites.md that change results. The report lists them.
  bool allow_lossy = false;
  // Exact equivalences beyond the built-in ones, as code.
  std::vector<CustomRule> rules;
  // Evaluate every e-class on test data, and fail, naming the rule, if one joins unequal values.
  // Slow; meant for small graphs and for developing rules.
  bool check_unions = false;
  // Copy the e-graph into the report.
  bool keep_egraph = false;
  // Equations beyond those of the profile's rule sets.
  std::vector<RuleFile> rule_files;
  // Leave out the rules of the grade `rounding`, so that the result has the same bits.
  bool exact = false;
  // Is asked some twenty times a second, on the calling thread. Once it says yes, the call ends
  // with Cancelled.
  std::function<bool()> interrupted;
};

struct Optimized {
  Graph graph;
  Report report;
};

// Returns the cheapest equivalent of `graph` that it finds for the profile's back end, or `graph`
// itself if none is cheaper. Inputs and outputs keep their names, types and order. Unless the time
// limit fires, the result is the same on every run. Safe to call from several threads at once.
absl::StatusOr<Optimized> Optimize(const Graph& graph, const Options& options = {});

}  // namespace tautomer

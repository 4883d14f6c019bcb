#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tautomer/egraph/egraph.h"
#include "tautomer/egraph/term.h"

namespace tautomer::egraph {

// One use of one rule.
struct RewriteStep {
  // The name of the rule, "analysis" for a Union in Analysis::Modify, or "given" for any other.
  std::string rule;
  // False if the rule is used from right to left.
  bool forward = true;
  // The way from the root to the subterm that is replaced, as positions among children.
  std::vector<uint32_t> path;
  // The whole term after the step.
  Term result;
};

// Returns a chain of steps from one term to the other. It visits no term twice, but need not be the
// shortest. Takes time in proportion to the e-graph.
//
// The e-graph must be rebuilt and have Explanations::kOn. Fails if the terms are not in it or not
// equal, or if the chain has more than about `max_steps` steps.
absl::StatusOr<std::vector<RewriteStep>> Explain(const EGraph& egraph, const Term& from,
                                                 const Term& to, size_t max_steps = 100'000);

}  // namespace tautomer::egraph

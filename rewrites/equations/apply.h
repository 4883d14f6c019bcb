// An equation in the e-graph: the patterns that find it, and what is done with a match.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "rewrites/equations/equation.h"
#include "rewrites/rules/rules.h"
#include "tautomer/egraph/pattern.h"

namespace tautomer::internal {

// The kind under which patterns find an operator: one for all those that have the same e-nodes, and
// one for the clamps.
absl::string_view KindOf(const OperatorInfo& info);

// The left side in the engine's syntax, once for each order of commutative operands. Adds the
// labels of its calls to `calls`.
std::vector<std::string> PatternsOf(const Equation& equation, std::vector<std::string>& calls);

// A pattern knows only kinds. This looks for shapes under which the left side is exactly the
// matched `terms`, and adds the right side under the same shapes.
absl::Status ApplyEquation(const Equation& equation, RuleContext& context,
                           const egraph::Match& match, absl::Span<const Term> terms);

}  // namespace tautomer::internal

// Applying the rules until they find nothing new.
#pragma once

#include <string>
#include <vector>

#include "rewrites/rewriter.h"
#include "tautomer/egraph/run.h"
#include "tautomer/rule.h"

namespace tautomer::internal {

// Fails only if a custom rule misbehaves.
absl::StatusOr<egraph::StopReason> Saturate(Rewriter& rewriter, absl::Span<const CustomRule> custom,
                                            const egraph::Limits& limits);

// The names under which reports count the exact rules.
std::vector<std::string> RuleNames();

}  // namespace tautomer::internal

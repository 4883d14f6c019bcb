// Applying the rules until they find nothing new.
#pragma once

#include <string>
#include <vector>

#include "rewrites/rewriter.h"
#include "tautomer/egraph/run.h"

namespace tautomer::internal {

egraph::StopReason Saturate(Rewriter& rewriter, const egraph::Limits& limits);

// The names under which reports count the exact rules.
std::vector<std::string> RuleNames();

}  // namespace tautomer::internal

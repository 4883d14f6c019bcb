// The rule sets that are built in, from rewrites/rules/*.rules.
#pragma once

#include <string>
#include <vector>

#include "rewrites/equations/equation.h"

namespace tautomer::internal {

std::vector<std::string> BuiltInRuleSets();

// Those of one of them. A test checks these, so that no run has to.
const std::vector<Equation>& BuiltInEquations(const std::string& set);

}  // namespace tautomer::internal

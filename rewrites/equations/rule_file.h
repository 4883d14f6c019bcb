// The rule sets that are built in, from rewrites/rules/*.rules.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "rewrites/equations/equation.h"

namespace tautomer::internal {

// By name. A test checks their equations, so that no run has to.
const std::map<std::string, std::vector<Equation>>& BuiltInRuleSets();

}  // namespace tautomer::internal

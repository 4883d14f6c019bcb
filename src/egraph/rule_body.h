#pragma once

#include <string>

#include "tautomer/egraph/rewrite.h"

namespace tautomer::internal {

// What a Rule holds.
struct RuleBody {
  static const RuleBody& Of(const egraph::Rule& rule) { return *rule.body_; }

  std::string name;
  egraph::Rule::Code code;
};

}  // namespace tautomer::internal

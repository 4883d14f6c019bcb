#pragma once

#include <optional>
#include <string>

#include "egraph/match/program.h"
#include "tautomer/egraph/rewrite.h"

namespace tautomer::internal {

// What a Rule holds: code, or else a query and an action.
struct RuleBody {
  static const RuleBody& Of(const egraph::Rule& rule) { return *rule.body_; }

  bool has_callbacks() const { return condition || applier; }
  bool needs_recheck() const { return has_callbacks() && !local; }

  std::string name;
  egraph::Rule::Code code;

  std::optional<Query> query;
  egraph::Rule::Condition condition;
  egraph::Rule::Applier applier;  // Fills the last register of the action's frame.
  Action action;
  bool local = false;
};

}  // namespace tautomer::internal

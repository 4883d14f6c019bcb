// What became of a graph's nodes in one round, for the report.
#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "rewrites/select/selection.h"
#include "tautomer/report.h"

namespace tautomer::internal {

// A node goes by the name of its first result.
struct Account {
  // By index of an old node: the rules that replaced it or made it unnecessary. None if it stays.
  std::vector<RuleSet> rules;
  // The old node that a new one descends from, where their names differ.
  absl::flat_hash_map<std::string, std::string> sources;
};

// Account::rules. Besides the names of rules there are "no_op", "duplicate", "unused" and
// "fold_constant", for what lifting and lowering do.
std::vector<RuleSet> CreditRules(const Rewriter& rewriter, const Lifted& lifted,
                                 const Selection& selection);

std::vector<DrawnENode> DrawEGraph(Rewriter& rewriter, const Lifted& lifted,
                                   const Selection& selection);

}  // namespace tautomer::internal

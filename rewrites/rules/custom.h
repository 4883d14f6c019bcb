// Applying the caller's own rules.
#pragma once

#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "rewrites/rewriter.h"
#include "tautomer/rule.h"

namespace tautomer::internal {

class CustomMatcher {
 public:
  CustomMatcher(Rewriter& rewriter, const CustomRule& rule) : rewriter_(rewriter), rule_(rule) {}

  // Hands the rule each match that ends in `node` and that it has not seen. Fails if the rule gives
  // something that cannot be equal to the match.
  absl::Status MatchAt(NodeId node) { return Extend({node}); }

 private:
  // `chain` is a match of the rule's last operators, but for its first node.
  absl::Status Extend(std::vector<NodeId> chain);
  absl::Status Apply(const std::vector<NodeId>& chain);

  Rewriter& rewriter_;
  const CustomRule& rule_;
  // Each as its nodes and the classes that they read, since a merge of those makes a new match.
  absl::flat_hash_set<std::pair<std::vector<NodeId>, Classes>> seen_;
};

}  // namespace tautomer::internal

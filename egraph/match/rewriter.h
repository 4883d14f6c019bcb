#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "egraph/core.h"
#include "egraph/match/bindings.h"
#include "egraph/match/machine.h"
#include "egraph/rule_body.h"

namespace tautomer::internal {

// Applies a pattern rule to batches of its matches. It takes one step for the whole batch at a
// time, so that the cache misses of different matches overlap.
class MatchRewriter {
 public:
  MatchRewriter(egraph::EGraph& egraph, const Snapshot& snapshot, const RuleBody& rule)
      : egraph_(egraph),
        core_(EGraphCore::Of(egraph)),
        snapshot_(snapshot),
        rule_(rule),
        bindings_{core_, snapshot, *rule.query} {}

  // Does not rebuild. Fails if a callback asks for a variable that the pattern does not have.
  absl::Status Apply(Frames frames);

 private:
  // A node that AddNodes is about to add.
  struct Pending {
    uint32_t hash;
    egraph::OpId op;
    uint32_t arity;
    egraph::NodeId candidate;
  };

  void Announce(Pending& node, egraph::OpId op, EGraphCore::Children children) const {
    node = {HashNode(op, children), op, static_cast<uint32_t>(children.size())};
    core_.Prefetch(node.hash);
  }

  bool Accept(uint32_t* frame);
  void GatherPairs(const Atom& atom, Frames frames);
  void GatherNodes(const Atom& atom, Frames frames);
  void AddNodes(const Atom& atom, Frames frames);
  void Equate(Action::Equation equation, Frames frames);

  egraph::EGraph& egraph_;
  EGraphCore& core_;
  const Snapshot& snapshot_;
  const RuleBody& rule_;
  Bindings bindings_;

  std::vector<Pending> pending_;
  std::vector<egraph::ClassId> children_;  // Of all that are pending.
  std::vector<const uint32_t*> unequal_;
};

}  // namespace tautomer::internal

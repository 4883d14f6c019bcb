// A few e-nodes as a graph, to which a rule adds what they are equal to.
#pragma once

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "rewrites/rules/rules.h"
#include "tautomer/rule.h"

namespace tautomer::internal {

class MatchGraph {
 public:
  explicit MatchGraph(RuleContext& context);

  Graph& graph() { return graph_; }

  // The class as a value of that type: an input, a constant, or a view of an earlier value.
  absl::StatusOr<ValueId> Read(ClassId id, const Type& type);
  absl::StatusOr<ValueId> Append(const Term& term);
  // The class of a value, after adding to the e-graph what it lacks of that. `origin` says where a
  // new node with that operator comes from.
  absl::StatusOr<ClassId> Lift(ValueId id, absl::FunctionRef<Provenance(absl::string_view)> origin);

 private:
  absl::StatusOr<ValueId> Known(absl::StatusOr<ValueId> value, ClassId id);

  RuleContext& context_;
  Rewriter& rewriter_;
  Graph graph_;
  // By value.
  std::vector<std::optional<ClassId>> classes_;
};

// Hands the rule a chain of e-nodes, the last of which is the root. Fails if the rule gives
// something that cannot be equal to that.
absl::Status ApplyCustomRule(RuleContext& context, const CustomRule& rule,
                             absl::Span<const Term> chain);

}  // namespace tautomer::internal

// All the rules of a run that the engine finds by pattern: equations, algorithms and custom rules.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "rewrites/equations/equation.h"
#include "rewrites/rules/rules.h"
#include "tautomer/egraph/pattern.h"
#include "tautomer/optimize.h"

namespace tautomer::internal {

struct Rule {
  std::string name;
  Grade grade = Grade::kExact;
  // Its symbols are kinds of operators.
  egraph::Pattern pattern;
  // The labels of its nodes, which `apply` gets in this order.
  std::vector<std::string> nodes;
  std::function<absl::Status(RuleContext&, const egraph::Match&, absl::Span<const Term>)> apply;
  // As in egraph::Rule::FromPattern.
  bool local = false;
  // It may have more to say about nodes on which it has fired.
  bool repeats = false;
};

class RuleBook {
 public:
  // `options` must outlive the book. Fails for a rule set that does not exist.
  static absl::StatusOr<RuleBook> For(const Options& options);

  // The names of the built-in sets.
  static std::vector<std::string> Sets();

  absl::Span<const Rule> rules() const { return rules_; }
  // The symbols of the patterns that an operator answers to.
  std::vector<OpId> KindsOf(const Operator& op) const;

 private:
  void AddEquations(absl::Span<const Equation> equations);
  void AddCustomRule(const CustomRule& rule);
  // Those of a set, or with "" those that are always on.
  void AddAlgorithms(absl::string_view set);
  egraph::Pattern Compile(const std::string& text);

  egraph::SymbolTable kinds_;
  std::vector<Rule> rules_;
};

// The rules that need no pattern.
inline constexpr absl::string_view kUnreadRule = "skip_unread";
inline constexpr absl::string_view kComposeRule = "compose_moves";
inline constexpr absl::string_view kLayoutRule = "layout";

}  // namespace tautomer::internal

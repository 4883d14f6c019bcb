#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "tautomer/egraph/analysis.h"
#include "tautomer/egraph/egraph.h"
#include "tautomer/egraph/rewrite.h"
#include "tautomer/egraph/term.h"

namespace tautomer::bench {

struct NumberFacts {
  std::optional<int64_t> value;
  bool positive = false;

  bool operator==(const NumberFacts&) const = default;
};

// Folds sums and products of constants up to a million, and knows what is positive.
class NumberAnalysis : public egraph::ClassAnalysis<NumberFacts> {
 public:
  explicit NumberAnalysis(egraph::SymbolTable& symbols);

 private:
  NumberFacts Evaluate(egraph::OpId op, absl::Span<const egraph::ClassId> children) override;
  NumberFacts Join(const NumberFacts& a, const NumberFacts& b) override;
  void Modify(egraph::EGraph& egraph, egraph::ClassId id) override;

  egraph::SymbolTable& symbols_;
  egraph::OpId add_;
  egraph::OpId multiply_;
};

// An e-graph and rules, from a file of lines that the programs for egg and egglog read too:
//
//   iterations N
//   analysis                     turns NumberAnalysis on; comes before the terms
//   rule LEFT => RIGHT [if ?x]   the condition is that ?x is positive
//   term TERM
class Workload {
 public:
  Workload() = default;
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;

  absl::Status Load(const std::string& path);

  egraph::EGraph& egraph() { return egraph_; }
  const std::vector<egraph::Rule>& rules() const { return rules_; }
  size_t iterations() const { return iterations_; }

 private:
  absl::Status ReadLine(absl::string_view line);
  absl::Status ReadRule(absl::string_view text);

  egraph::SymbolTable symbols_;
  std::optional<NumberAnalysis> analysis_;
  egraph::EGraph egraph_;
  std::vector<egraph::Rule> rules_;
  size_t iterations_ = 0;
};

}  // namespace tautomer::bench

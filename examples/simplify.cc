// A small algebra simplifier, on the e-graph engine alone. docs/egraph.md walks through it.
//
//   simplify "(/ (* (+ x 0) (+ 1 1)) 2)"

#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/time/clock.h"
#include "tautomer/egraph/analysis.h"
#include "tautomer/egraph/egraph.h"
#include "tautomer/egraph/explain.h"
#include "tautomer/egraph/extract.h"
#include "tautomer/egraph/run.h"

namespace {

namespace eg = tautomer::egraph;

template <typename T>
T OrExit(absl::StatusOr<T> result) {
  if (result.ok()) return *std::move(result);
  std::cerr << result.status().message() << '\n';
  std::exit(1);
}

constexpr eg::OpId kAdd{0}, kMultiply{1}, kDivide{2};

eg::SymbolTable MakeSymbols() { return {"+", "*", "/"}; }

using Constant = std::optional<int32_t>;

class ConstantFolding : public eg::ClassAnalysis<Constant> {
 public:
  explicit ConstantFolding(eg::SymbolTable& symbols) : symbols_(symbols) {}

 private:
  Constant Evaluate(eg::OpId op, absl::Span<const eg::ClassId> children) override {
    int32_t literal = 0;
    if (children.empty() && absl::SimpleAtoi(symbols_.name(op), &literal)) return literal;
    if (children.size() != 2 || (op != kAdd && op != kMultiply)) return std::nullopt;
    const Constant a = (*this)[children[0]], b = (*this)[children[1]];
    if (!a || !b) return std::nullopt;
    const int64_t value = op == kAdd ? int64_t{*a} + *b : int64_t{*a} * *b;
    return std::in_range<int32_t>(value) ? Constant(value) : std::nullopt;
  }

  Constant Join(const Constant& a, const Constant& b) override { return a ? a : b; }

  void Modify(eg::EGraph& egraph, eg::ClassId id) override {
    if (const Constant value = (*this)[id]) {
      egraph.Union(id, egraph.Add(symbols_.Intern(std::to_string(*value)), {}));
    }
  }

  eg::SymbolTable& symbols_;
};

std::vector<eg::Rule> MakeRules(eg::SymbolTable& symbols, const ConstantFolding& constants) {
  const auto b_is_not_zero = [&constants](const eg::EGraph&, const eg::Match& match) {
    return constants[match["?b"]].value_or(0) != 0;
  };
  return {
      OrExit(eg::Rule::Parse("commute-add", "(+ ?a ?b)", "(+ ?b ?a)", symbols)),
      OrExit(eg::Rule::Parse("commute-mul", "(* ?a ?b)", "(* ?b ?a)", symbols)),
      OrExit(eg::Rule::Parse("add-zero", "(+ ?a 0)", "?a", symbols)),
      OrExit(eg::Rule::Parse("mul-one", "(* ?a 1)", "?a", symbols)),
      OrExit(eg::Rule::Parse("factor", "(+ (* ?a ?b) (* ?a ?c))", "(* ?a (+ ?b ?c))", symbols)),
      OrExit(eg::Rule::Parse("cancel", "(/ (* ?a ?b) ?b)", "?a", symbols, b_is_not_zero)),
  };
}

eg::Term Cheapest(const eg::EGraph& egraph, const ConstantFolding& constants, eg::ClassId root) {
  const auto cost = [&](eg::NodeId node) {
    if (egraph.op(node) != kDivide || egraph.children(node).empty()) return 1.0;
    return constants[egraph.children(node).back()] ? 4.0 : 20.0;
  };
  eg::ExtractionProblem problem = eg::ExtractionProblem::FromEGraph(egraph, cost);
  problem.AddRoot(egraph.Find(root));
  return eg::ChosenTerm(egraph, OrExit(eg::Extract(problem)), root);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: simplify TERM\n";
    return 2;
  }
  eg::SymbolTable symbols = MakeSymbols();
  const eg::Term input = OrExit(eg::Term::Parse(argv[1], symbols));

  ConstantFolding constants(symbols);
  eg::EGraph egraph(&constants, eg::Explanations::kOn);
  const eg::ClassId root = egraph.Add(input);
  const eg::Limits limits{.max_nodes = 100'000, .deadline = absl::Now() + absl::Seconds(10)};
  const eg::RunReport report =
      eg::Run(egraph, MakeRules(symbols, constants), limits, {.backoff = eg::Backoff()});

  const eg::Term best = Cheapest(egraph, constants, root);
  std::cout << ToString(report.stop_reason) << ": " << best.ToString(symbols) << '\n';

  for (const eg::RewriteStep& step : OrExit(eg::Explain(egraph, input, best))) {
    std::cout << "  = " << step.result.ToString(symbols) << "  by " << step.rule << '\n';
  }
}

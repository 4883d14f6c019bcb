#include "tautomer/egraph/explain.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "egraph/playground.h"
#include "egraph/term_nodes.h"
#include "egraph/workload.h"

namespace tautomer::egraph {
namespace {

std::vector<std::string> Lines(Playground& p, const std::string& from, const std::string& to) {
  const std::vector<RewriteStep> steps = Explain(p.egraph, p.TermOf(from), p.TermOf(to)).value();
  std::vector<std::string> lines;
  lines.reserve(steps.size());
  for (const RewriteStep& step : steps) {
    lines.push_back(absl::StrCat(step.forward ? "" : "~", step.rule, " [",
                                 absl::StrJoin(step.path, " "), "] ",
                                 step.result.ToString(p.symbols)));
  }
  return lines;
}

TEST(ExplainTest, NamesEachRuleItsDirectionAndItsPlace) {
  Playground p{.egraph = EGraph(nullptr, Explanations::kOn)};
  p.AddRule("one", "(* ?a 1)", "?a");
  p.AddRule("double", "(+ ?a ?a)", "(* 2 ?a)");
  p.Add("(f (+ x (* x 1)))");
  p.Run();
  EXPECT_THAT(Lines(p, "(f (+ x (* x 1)))", "(f (* 2 x))"),
              ::testing::ElementsAre("one [0 1] (f (+ x x))", "double [0] (f (* 2 x))"));
  EXPECT_THAT(Lines(p, "x", "(* (* x 1) 1)"),
              ::testing::ElementsAre("~one [] (* x 1)", "~one [0] (* (* x 1) 1)"));
  EXPECT_THAT(Lines(p, "x", "x"), ::testing::IsEmpty());
}

TEST(ExplainTest, NamesUnionsThatNoPatternMade) {
  Playground p;
  bench::NumberAnalysis facts(p.symbols);
  p.egraph = EGraph(&facts, Explanations::kOn);
  const ClassId a = p.Add("a"), b = p.Add("b"), c = p.Add("c");
  p.Add("(f a (+ 1 2))");
  p.egraph.Union(a, b);
  p.rules.push_back(Rule::FromCode("code", [&](EGraph& egraph, auto) { egraph.Union(b, c); }));
  p.Run();
  EXPECT_THAT(Lines(p, "(f a (+ 1 2))", "(f c 3)"),
              ::testing::ElementsAre("given [0] (f b (+ 1 2))", "code [0] (f c (+ 1 2))",
                                     "analysis [1] (f c 3)"));
}

TEST(ExplainTest, SaysWhyItCannot) {
  Playground p{.egraph = EGraph(nullptr, Explanations::kOn)};
  p.AddSumRules();
  p.AddSum(3);
  p.Run();
  const auto error = [&](const EGraph& egraph, const char* to, size_t max_steps) {
    const auto steps = Explain(egraph, p.TermOf("(+ v1 (+ v2 v3))"), p.TermOf(to), max_steps);
    return std::string(steps.status().message());
  };
  EXPECT_EQ(error(EGraph(), "v1", 9), "the e-graph was not created with Explanations::kOn");
  EXPECT_EQ(error(p.egraph, "w", 9), "the second term is not in the e-graph");
  EXPECT_EQ(error(p.egraph, "v1", 9), "the terms are not known to be equal");
  EXPECT_EQ(error(p.egraph, "(+ (+ v3 v2) v1)", 1), "the explanation has more than 1 steps");
}

// Checks a step without trusting the e-graph that produced it.
void CheckStep(Playground& p, const Rule& rule, const Term& before, const RewriteStep& step) {
  EGraph plain;
  ClassId from = plain.Add(before), to = plain.Add(step.result);
  for (const uint32_t position : step.path) {
    const NodeId a{Index(from)}, b{Index(to)};
    ASSERT_EQ(plain.op(a), plain.op(b));
    std::vector<ClassId> children(plain.children(a).begin(), plain.children(a).end());
    from = std::exchange(children[position], to = plain.children(b)[position]);
    ASSERT_THAT(plain.children(b), ::testing::ElementsAreArray(children));
  }
  if (!step.forward) std::swap(from, to);
  const auto copy = [&](ClassId root) {
    return internal::CollectTerm(
        root, [&](ClassId id) { return plain.op(NodeId{Index(id)}); },
        [&](ClassId id) { return plain.children(NodeId{Index(id)}); });
  };
  EGraph check;
  const ClassId start = check.Add(copy(from));
  egraph::Run(check, {rule}, {.max_iterations = 1});
  EXPECT_EQ(check.Lookup(copy(to)), check.Find(start))
      << step.rule << ": " << copy(from).ToString(p.symbols) << " to "
      << copy(to).ToString(p.symbols);
}

TEST(ExplainTest, EveryStepIsAnInstanceOfItsRule) {
  Playground p{.egraph = EGraph(nullptr, Explanations::kOn)};
  p.AddSumRules();
  p.AddRule("distribute", "(* ?a (+ ?b ?c))", "(+ (* ?a ?b) (* ?a ?c))");
  p.AddRule("factor", "(+ (* ?a ?b) (* ?a ?c))", "(* ?a (+ ?b ?c))");
  p.AddRule("zero", "(+ ?a 0)", "?a");
  p.AddRule("swap", "(list ?l... ?a ?b ?r...)", "(list ?l... ?b ?a ?r...)");
  const Term start = p.TermOf("(list u (+ (* k (+ a b)) (+ (* k (+ c 0)) d)) (+ a 0))");
  const ClassId root = p.egraph.Add(start);
  p.Run({.max_iterations = 5});

  std::mt19937 random(1);
  size_t checked = 0;
  for (int trial = 0; trial < 20; ++trial) {
    // Random members near the root, and further down the oldest, which leads into no cycle.
    Term goal;
    const auto pick = [&](auto& self, ClassId id, int depth) -> uint32_t {
      const NodeList nodes = p.egraph.nodes(id);
      const NodeId node = nodes[depth < 4 ? random() % nodes.size() : 0];
      std::vector<uint32_t> children;
      for (const ClassId child : p.egraph.children(node)) {
        children.push_back(self(self, child, depth + 1));
      }
      return goal.Add(p.egraph.op(node), children);
    };
    pick(pick, root, 0);

    Term current = start;
    std::set<std::string> visited = {start.ToString(p.symbols)};
    const std::vector<RewriteStep> steps = Explain(p.egraph, start, goal).value();
    for (const RewriteStep& step : steps) {
      CheckStep(p, *std::ranges::find(p.rules, step.rule, &Rule::name), current, step);
      current = step.result;
      EXPECT_TRUE(visited.insert(current.ToString(p.symbols)).second);
    }
    checked += steps.size();
    EXPECT_EQ(current.ToString(p.symbols), goal.ToString(p.symbols));
  }
  EXPECT_GT(checked, 200);
}

}  // namespace
}  // namespace tautomer::egraph

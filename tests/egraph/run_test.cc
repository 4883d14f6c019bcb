#include "tautomer/egraph/run.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "absl/time/clock.h"
#include "egraph/playground.h"
#include "egraph/workload.h"

namespace tautomer::egraph {
namespace {

using ::testing::ElementsAre;
using Sizes = std::pair<size_t, size_t>;

Sizes SizesOf(const EGraph& egraph) { return {egraph.node_count(), egraph.class_count()}; }

std::vector<Sizes> SizesOf(const RunReport& report) {
  std::vector<Sizes> sizes;
  sizes.reserve(report.iterations.size());
  for (const Iteration& each : report.iterations) sizes.emplace_back(each.nodes, each.classes);
  return sizes;
}

TEST(EGraphTest, RebuildRestoresCongruence) {
  Playground p;
  const ClassId a = p.Add("(g (f x) x x)"), b = p.Add("(g (f y) y x)");
  EXPECT_TRUE(p.egraph.Union(p.Add("x"), p.Add("y")));
  EXPECT_FALSE(p.egraph.Union(p.Add("y"), p.Add("x")));
  p.egraph.Rebuild();
  EXPECT_EQ(p.egraph.Find(a), p.egraph.Find(b));
  EXPECT_EQ(SizesOf(p.egraph), Sizes(4, 3));
  EXPECT_THAT(p.egraph.nodes(b), ElementsAre(NodeId{Index(a)}));
  EXPECT_EQ(p.egraph.parents(p.Add("y")).size(), 2);
}

TEST(RunTest, ASymbolMayNameAKindOfOperator) {
  Playground p;
  p.Add("(pair (neg8 (neg16 x)) (neg8 (abs8 x)))");
  p.AddRule("twice", "(neg (neg ?a))", "?a");
  const OpId neg = p.symbols.Intern("neg");
  p.Run({}, {.kinds = [&](OpId op) {
          return absl::MakeConstSpan(&neg, p.symbols.name(op).starts_with("neg") ? 1 : 0);
        }});
  EXPECT_TRUE(p.Equal("(neg8 (neg16 x))", "x"));
  EXPECT_FALSE(p.Equal("(neg8 (abs8 x))", "x"));
}

// The figures are those of egg and egglog.
TEST(RunTest, GrowsLikeEggOnMath) {
  bench::Workload math;
  ASSERT_TRUE(math.Load(SOURCE_DIR "/bench/egraph/workloads/math.txt").ok());
  EXPECT_EQ(SizesOf(math.egraph()), Sizes(35, 35));
  const RunReport report = egraph::Run(math.egraph(), math.rules(), {.max_iterations = 10});
  const std::vector<Sizes> expected = {{69, 50},       {118, 71},      {208, 116},   {389, 197},
                                       {784, 361},     {1576, 666},    {3160, 1347}, {8113, 3576},
                                       {28303, 12445}, {136446, 58464}};
  EXPECT_EQ(SizesOf(report), expected);
  EXPECT_EQ(report.stop_reason, StopReason::kIterationLimit);
}

// A run of one iteration has no history, and so matches everything.
TEST(RunTest, SkippingOldMatchesLosesNothing) {
  const std::pair<const char*, const char*> pool[] = {
      {"(f ?x ?y)", "(f ?y ?x)"},
      {"(f ?x ?x)", "(g ?x)"},
      {"(g (g (g ?x)))", "?x"},
      {"(f (g ?x) (g ?y))", "(g (f ?x ?y))"},
      {"(f (f ?x ?y) (f ?x ?z))", "(h ?x ?y ?z)"},
      {"(h ?l... v0 ?r...)", "(h ?l... ?r...)"},
      {"(?op (g ?x) ?x)", "(?op ?x)"},
      {"(g v1)", "v2"},
      {"(g ?x) ?q@(h ?x ?r...)", "?q@(f ?x v3)"},
      {"(f ?x v4)", "?x"},
  };
  int long_runs = 0;
  for (uint32_t seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    Playground incremental, naive;
    for (Playground* p : {&incremental, &naive}) {
      std::mt19937 random(seed);
      for (const auto& [left, right] : pool) {
        if (random() % 4 != 0) p->AddRule(left, left, right);
      }
      std::vector<ClassId> ids;
      for (const char* leaf : {"v0", "v1", "v2", "v3", "v4"}) ids.push_back(p->Add(leaf));
      for (int i = 0; i < 120; ++i) {
        std::vector<ClassId> children(1 + random() % 5 / 2);
        for (ClassId& child : children) child = ids[random() % (1 + random() % ids.size())];
        ids.push_back(p->egraph.Add(p->symbols.Intern({&"gfh"[children.size() - 1], 1}), children));
      }
    }
    const RunReport report = incremental.Run({.max_nodes = 2000, .max_iterations = 8});
    std::vector<Sizes> sizes = SizesOf(report);
    if (report.stop_reason == StopReason::kNodeLimit) sizes.pop_back();
    for (const Sizes& expected : sizes) {
      naive.Run({.max_iterations = 1});
      ASSERT_EQ(SizesOf(naive.egraph), expected);
    }
    long_runs += sizes.size() >= 4;
  }
  EXPECT_GT(long_runs, 75);
}

TEST(RunTest, SeesEachMatchOnceWhileLittleChanges) {
  Playground p;
  p.AddRule("swap", "(pair ?a ?b)", "(pair ?b ?a)");
  p.AddRule("count", "(down (s ?n))", "(next (down ?n))");
  ClassId number = p.Add("z");
  for (int i = 0; i < 2000; ++i) {
    number = p.egraph.Add(p.symbols.Intern("s"), {number});
    p.egraph.Add(p.symbols.Intern("pair"), {number, p.Add("y")});
  }
  p.egraph.Add(p.symbols.Intern("down"), {number});
  const RunReport report = p.Run();
  EXPECT_EQ(report.iterations.size(), 2001);
  EXPECT_EQ(report.rules[0].matches, 4000);
  EXPECT_EQ(report.rules[1].matches, 2000);
}

TEST(RunTest, BackoffDelaysRulesAndReachesTheSameEGraph) {
  for (const std::optional<Backoff> backoff :
       {std::optional<Backoff>(), {{.match_limit = 50}}, {{.match_limit = 0, .ban_length = 0}}}) {
    Playground p;
    p.AddSumRules();
    p.AddSum(6);
    const RunReport report = p.Run({}, {.backoff = backoff});
    EXPECT_EQ(report.stop_reason, StopReason::kSaturated);
    // A class for each nonempty subset, and a node for each ordered split of one.
    EXPECT_EQ(SizesOf(p.egraph), Sizes(6 + 729 - 2 * 64 + 1, 63));
    EXPECT_EQ(report.rules[1].bans > 0, backoff.has_value());
  }
}

TEST(RunTest, LimitsInterruptARule) {
  const auto run = [](const Limits& limits, StopReason reason) {
    Playground p;
    p.AddRule("explode", "(+ ?a ?b) (+ ?c ?d) (+ ?e ?f)", "(g ?a ?c ?e)");
    p.AddSum(1000);
    EXPECT_EQ(p.Run(limits).stop_reason, reason);
    return std::move(p.egraph);
  };
  EXPECT_LT(run({.max_nodes = 5000}, StopReason::kNodeLimit).node_count(), 5200);
  EXPECT_LT(run({.max_memory_bytes = 1 << 20}, StopReason::kMemoryLimit).memory_bytes(), 3 << 19);
  run({.deadline = absl::Now() + absl::Milliseconds(20)}, StopReason::kTimeLimit);
}

TEST(RunTest, StopsAtTheGoal) {
  Playground p;
  p.AddSumRules();
  p.AddSum(20);
  const auto goal = [&](const EGraph&) { return p.Has("(+ (+ v19 v18) v20)"); };
  const RunReport report = p.Run({}, {.goal = goal});
  EXPECT_EQ(report.stop_reason, StopReason::kGoalReached);
  EXPECT_EQ(report.iterations.size(), 2);
}

TEST(RunTest, AConditionSeesNewAnalysisDataInTheNextIteration) {
  Playground p;
  bench::NumberAnalysis facts(p.symbols);
  p.egraph = EGraph(&facts);
  p.AddRule("cancel", "(/ ?a ?a)", "1",
            [&](const EGraph&, const Match& match) { return facts[match["?a"]].positive; });
  p.AddRule("late", "(f ?a)", "Q");
  p.AddRule("endless", "(u ?a)", "(u (s ?a))");
  p.Add("(list (u x) (/ x x) (+ 2 (/ (* P (f x)) (* P (f x)))))");
  p.Run({.max_iterations = 2});
  EXPECT_TRUE(p.Equal("(+ 2 (/ (* P (f x)) (* P (f x))))", "3"));
  EXPECT_FALSE(p.Equal("(/ x x)", "1"));
}

TEST(RunTest, AConditionIsAskedAgainBeforeSaturation) {
  Playground p;
  p.AddRule("wait", "(f ?a)", "?a", [&](const EGraph&, const Match&) { return p.Has("go"); });
  p.AddRule("ready", "ready", "set");
  p.AddRule("set", "set", "go");
  p.Add("(f x)");
  p.Add("ready");
  EXPECT_EQ(p.Run().stop_reason, StopReason::kSaturated);
  EXPECT_TRUE(p.Equal("(f x)", "x"));
}

TEST(RunTest, CodeRulesGetTheChangedClassesAndMixWithPatterns) {
  Playground p;
  const ClassId x = p.Add("x"), fx = p.Add("(f x)"), y = p.Add("y");
  std::vector<std::vector<ClassId>> calls;
  p.rules.push_back(Rule::FromCode("join", [&](EGraph& egraph, absl::Span<const ClassId> changed) {
    calls.emplace_back(changed.begin(), changed.end());
    egraph.Union(x, y);
  }));
  p.AddRule("use", "(f y)", "done");
  EXPECT_EQ(p.Run().stop_reason, StopReason::kSaturated);
  EXPECT_THAT(calls, ElementsAre(ElementsAre(x, fx, y), ElementsAre(x, fx)));
  EXPECT_TRUE(p.Equal("(f x)", "done"));
}

}  // namespace
}  // namespace tautomer::egraph

#include "tautomer/egraph/extract.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include "absl/time/clock.h"
#include "egraph/layout_problems.h"

namespace tautomer::egraph {
namespace {

using ::testing::HasSubstr;
using Choices = std::vector<std::optional<NodeId>>;

constexpr double kNoSolution = std::numeric_limits<double>::infinity();

// The cost of what the roots reach, or kNoSolution if that has a gap or a cycle.
double CheckedCost(const ExtractionProblem& problem, const Choices& choices) {
  enum Mark { kNew, kOpen, kDone };
  std::vector<Mark> marks(problem.class_count(), kNew);
  std::vector<ClassId> stack(problem.roots().begin(), problem.roots().end());
  double cost = 0;
  while (!stack.empty()) {
    const ClassId id = stack.back();
    const std::optional<NodeId> node = choices[Index(id)];
    if (!node || problem.class_of(*node) != id) return kNoSolution;
    if (marks[Index(id)] != kNew) {
      marks[Index(id)] = kDone;
      stack.pop_back();
      continue;
    }
    marks[Index(id)] = kOpen;
    cost += problem.cost(*node);
    for (const ClassId child : problem.children(*node)) {
      if (marks[Index(child)] == kOpen) return kNoSolution;
      if (marks[Index(child)] == kNew) stack.push_back(child);
    }
  }
  return cost;
}

double BruteForce(const ExtractionProblem& problem, Choices& choices, std::vector<ClassId> open) {
  std::erase_if(open, [&](ClassId id) { return choices[Index(id)].has_value(); });
  if (open.empty()) return CheckedCost(problem, choices);
  double best = kNoSolution;
  for (uint32_t index = 0; index < problem.node_count(); ++index) {
    const NodeId node{index};
    if (problem.class_of(node) != open[0]) continue;
    choices[Index(open[0])] = node;
    std::vector<ClassId> next = open;
    next.insert(next.end(), problem.children(node).begin(), problem.children(node).end());
    best = std::min(best, BruteForce(problem, choices, next));
  }
  choices[Index(open[0])].reset();
  return best;
}

double BruteForce(const ExtractionProblem& problem) {
  Choices choices(problem.class_count());
  return BruteForce(problem, choices, {problem.roots().begin(), problem.roots().end()});
}

// Has sharing, free nodes, empty classes, and cycles that are rare or everywhere.
ExtractionProblem RandomProblem(uint32_t seed, uint32_t classes) {
  std::mt19937 random(seed);
  ExtractionProblem problem;
  for (uint32_t i = 0; i < classes; ++i) problem.AddClass();
  const uint32_t back_edge_rarity = 1 + random() % 8;
  for (uint32_t i = 0; i < 3 * classes; ++i) {
    const uint32_t owner = random() % classes;
    std::vector<ClassId> children(random() % 8 == 0 ? 0 : 1 + random() % 3);
    if (owner + 2 >= classes && random() % 2 == 0) children.clear();
    for (ClassId& child : children) {
      const uint32_t first =
          random() % back_edge_rarity == 0 ? 0 : std::min(owner + 1, classes - 1);
      child = static_cast<ClassId>(first + random() % (classes - first));
    }
    const double cost = random() % 4 == 0 ? 0 : random() % (children.empty() ? 40 : 10);
    problem.AddNode(ClassId{owner}, cost, children);
  }
  for (uint32_t i = 0, roots = 1 + random() % 3; i < roots; ++i) problem.AddRoot(ClassId{i});
  return problem;
}

Extraction ExtractValid(const ExtractionProblem& problem, const ExtractOptions& options = {}) {
  absl::StatusOr<Extraction> result = Extract(problem, options);
  EXPECT_TRUE(result.ok()) << result.status();
  if (!result.ok()) return {};
  EXPECT_EQ(CheckedCost(problem, result->choices), result->cost);
  return *std::move(result);
}

TEST(ExtractTest, AgreesWithBruteForce) {
  int solvable = 0;
  for (uint32_t seed = 0; seed < 1500; ++seed) {
    SCOPED_TRACE(seed);
    const ExtractionProblem problem = RandomProblem(seed, 3 + seed % 7);
    const double optimum = BruteForce(problem);
    if (optimum == kNoSolution) {
      EXPECT_EQ(Extract(problem).status().code(), absl::StatusCode::kFailedPrecondition);
      continue;
    }
    ++solvable;
    const Extraction exact = ExtractValid(problem);
    EXPECT_EQ(exact.cost, optimum);
    EXPECT_TRUE(exact.proven);

    const Extraction narrow = ExtractValid(problem, {.max_states = 1});
    EXPECT_LE(narrow.lower_bound, optimum);
    EXPECT_TRUE(!narrow.proven || narrow.cost == optimum);
    EXPECT_LE(narrow.cost, ExtractValid(problem, {.extractor = Extractor::kGreedyDag}).cost);
  }
  EXPECT_GT(solvable, 700);
}

// With one state the dynamic program gives up, and the proof is left to branch and bound.
TEST(ExtractTest, SearchAgreesWithTheDynamicProgram) {
  int searched = 0;
  for (uint32_t seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    const ExtractionProblem problem = RandomProblem(seed, 20 + seed % 30);
    const absl::StatusOr<Extraction> reference = Extract(problem, {.search_steps = 0});
    if (!reference.ok() || !reference->proven) continue;
    searched += !ExtractValid(problem, {.max_states = 1, .search_steps = 0}).proven;
    const Extraction result = ExtractValid(problem, {.max_states = 1});
    EXPECT_TRUE(result.proven);
    EXPECT_EQ(result.cost, reference->cost);

    const Extraction hurried = ExtractValid(problem, {.max_states = 1, .search_steps = 20 * seed});
    EXPECT_LE(hurried.lower_bound, reference->cost);
    EXPECT_TRUE(!hurried.proven || hurried.cost == reference->cost);
  }
  EXPECT_GT(searched, 100);
}

// Where a node pays off only if it is shared, the bound has to be refined and the search to branch.
TEST(ExtractTest, SolvesFacilityLocation) {
  constexpr uint32_t kSites = 10, kClients = 30;
  for (uint32_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    // Sums of these are exact. Whole numbers let the search round its bound up.
    const uint32_t steps = seed % 2 == 0 ? 1 : 1024;
    const auto price = [&](uint32_t most) {
      return static_cast<double>(random() % (most * steps)) / steps;
    };
    ExtractionProblem problem;
    for (uint32_t site = 0; site < kSites; ++site)
      problem.AddNode(problem.AddClass(), 2 * price(6) + price(6), {});
    for (uint32_t client = 0; client < kClients; ++client) {
      problem.AddRoot(problem.AddClass());
      for (int offer = 0; offer < 3; ++offer) {
        problem.AddNode(problem.roots().back(), price(2),
                        {static_cast<ClassId>(random() % kSites)});
      }
    }
    double optimum = kNoSolution;
    for (uint32_t open = 0; open < 1 << kSites; ++open) {
      std::vector<double> costs(problem.class_count(), kNoSolution);
      for (uint32_t index = 0; index < problem.node_count(); ++index) {
        const NodeId node{index};
        const bool is_open =
            (open >> (index < kSites ? index : Index(problem.children(node)[0]))) & 1;
        double& cost = costs[Index(problem.class_of(node))];
        if (is_open || index < kSites) cost = std::min(cost, is_open ? problem.cost(node) : 0);
      }
      optimum = std::min(optimum, std::reduce(costs.begin(), costs.end()));
    }
    const Extraction result = ExtractValid(problem, {.max_states = 1});
    EXPECT_EQ(result.cost, optimum);
    EXPECT_TRUE(result.proven);
    EXPECT_LE(ExtractValid(problem, {.max_states = 1, .search_steps = 1000 * seed}).lower_bound,
              optimum);
  }
}

TEST(ExtractTest, AgreesWithBruteForceOnLayouts) {
  for (const ExtractionProblem& problem :
       {LayoutProblem::Fan(2, 3), LayoutProblem::Recurrence(2, 2), LayoutProblem::Fan(3, 1)}) {
    EXPECT_EQ(ExtractValid(problem).cost, BruteForce(problem));
  }
}

TEST(ExtractTest, ProvesLongAndWideLayoutProblems) {
  EXPECT_TRUE(ExtractValid(LayoutProblem::Decoder(4, 32)).proven);
  EXPECT_TRUE(ExtractValid(LayoutProblem::Fan(4, 300)).proven);
  EXPECT_TRUE(ExtractValid(LayoutProblem::Encoder(4, 8, 2)).proven);
  EXPECT_TRUE(ExtractValid(LayoutProblem::Recurrence(4, 300)).proven);
}

TEST(ExtractTest, PaysForASharedClassOnce) {
  ExtractionProblem problem;
  const ClassId root = problem.AddClass(), a = problem.AddClass(), b = problem.AddClass();
  const ClassId shared = problem.AddClass();
  problem.AddNode(root, 1, {a, b});
  problem.AddNode(shared, 10, {});
  for (const ClassId id : {a, b}) {
    problem.AddNode(id, 7, {});
    problem.AddNode(id, 1, {shared});
  }
  problem.AddRoot(root);
  EXPECT_EQ(ExtractValid(problem).cost, 13);
  EXPECT_EQ(ExtractValid(problem, {.extractor = Extractor::kTree}).cost, 15);
}

TEST(ExtractTest, TiesGoToEarlierNodes) {
  // A move before or after an operator, with either as the earlier node.
  for (const bool move_last : {false, true}) {
    ExtractionProblem problem;
    const ClassId root = problem.AddClass(), moved = problem.AddClass();
    const ClassId computed = problem.AddClass(), input = problem.AddClass();
    problem.AddNode(input, 1, {});
    problem.AddNode(moved, 2, {input});
    problem.AddNode(computed, 3, {input});
    const NodeId first = problem.AddNode(root, move_last ? 2 : 3, {move_last ? computed : moved});
    problem.AddNode(root, move_last ? 3 : 2, {move_last ? moved : computed});
    problem.AddRoot(root);
    EXPECT_EQ(ExtractValid(problem).choices[Index(root)], first);
  }
}

TEST(ExtractTest, HandlesDepthAndTreeCostsThatOverflow) {
  ExtractionProblem problem;
  ClassId top = problem.AddClass();
  problem.AddNode(top, 1, {});
  for (int block = 0; block < 20'000; ++block) {
    const ClassId branch = problem.AddClass(), sum = problem.AddClass();
    problem.AddNode(branch, 2, {top});
    problem.AddNode(branch, 1, {top});
    problem.AddNode(sum, 1, {top, branch});
    top = sum;
  }
  problem.AddRoot(top);
  EXPECT_EQ(ExtractValid(problem).cost, 40'001);
  EXPECT_EQ(ExtractValid(problem, {.extractor = Extractor::kGreedyDag}).cost, 40'001);
}

// The tree cost of the chain is so great that the first solution takes the penalty instead.
TEST(ExtractTest, AHugePenaltyDoesNotBlurSmallCosts) {
  ExtractionProblem problem;
  ClassId top = problem.AddClass();
  problem.AddNode(top, 1, {});
  for (int block = 0; block < 200; ++block) {
    const ClassId branch = problem.AddClass(), sum = problem.AddClass();
    problem.AddNode(branch, 3, {});
    problem.AddNode(branch, 1, {top});
    const ClassId twin = problem.AddClass();
    problem.AddNode(twin, 1, {top});
    problem.AddNode(sum, 1, {top, twin, branch});
    top = sum;
  }
  problem.AddNode(top, 1e30, {});
  problem.AddRoot(top);
  const Extraction result = ExtractValid(problem);
  EXPECT_EQ(result.cost, 601);
  EXPECT_TRUE(result.proven);
}

TEST(ExtractTest, RefusesATotalThatOverflows) {
  ExtractionProblem problem;
  for (int i = 0; i < 2; ++i) {
    problem.AddRoot(problem.AddClass());
    problem.AddNode(problem.roots().back(), 1e308, {});
  }
  EXPECT_EQ(Extract(problem).status().code(), absl::StatusCode::kOutOfRange);
}

TEST(ExtractTest, APastDeadlineStillGivesASolution) {
  const Extraction result = ExtractValid(LayoutProblem::Decoder(4, 2), {.deadline = absl::Now()});
  EXPECT_FALSE(result.proven);
}

TEST(ExtractTest, RefusesBadCostsAndIds) {
  const auto error = [](double cost, ClassId child) {
    ExtractionProblem problem;
    problem.AddNode(problem.AddClass(), cost, {child});
    return std::string(Extract(problem).status().message());
  };
  EXPECT_THAT(error(-1, ClassId{0}), HasSubstr("costs of 0 or more"));
  EXPECT_THAT(error(std::nan(""), ClassId{0}), HasSubstr("costs of 0 or more"));
  EXPECT_THAT(error(1, ClassId{1}), HasSubstr("not in the problem"));
}

TEST(ExtractTest, ReadsAnEGraph) {
  EGraph egraph;
  const ClassId x = egraph.Add(OpId{0}, {});
  const ClassId dear = egraph.Add(OpId{9}, {x}), cheap = egraph.Add(OpId{2}, {x});
  egraph.Union(dear, cheap);
  egraph.Rebuild();
  ExtractionProblem problem =
      ExtractionProblem::FromEGraph(egraph, [&](NodeId node) { return Index(egraph.op(node)); });
  problem.AddRoot(egraph.Find(dear));
  EXPECT_EQ(egraph.op(*ExtractValid(problem).choices[Index(egraph.Find(dear))]), OpId{2});
}

}  // namespace
}  // namespace tautomer::egraph

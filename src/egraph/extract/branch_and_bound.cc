#include "egraph/extract/branch_and_bound.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "egraph/extract/greedy.h"
#include "egraph/extract/landmarks.h"

namespace tautomer::internal {
namespace {

// About 100 MB.
constexpr size_t kMaxStoredSize = 16'000'000;

size_t StoredSize(const Subproblem& problem) {
  return 64 + problem.graph.size() + problem.fixed.size();
}

// Follows the nodes that the bound has paid for in full, and among those the cheap ones.
Selection SelectByResidual(const ChoiceGraph& graph, const CostSplit& split) {
  std::vector<double> costs = split.residual;
  for (uint32_t node = 0; node < graph.node_count(); ++node) costs[node] += graph.cost[node] / 64;
  return SelectByTreeCost(graph, costs).nodes;
}

// The dearest root that still has a choice, or kNoIndex.
uint32_t DearestOpenRoot(const ChoiceGraph& graph, const std::vector<bool>& banned) {
  const std::vector<double> prices = SelectByTreeCost(graph).prices;
  const auto is_allowed = [&](uint32_t node) { return !banned[node]; };
  uint32_t dearest = kNoIndex;
  for (const uint32_t root : graph.roots) {
    if (std::ranges::count_if(graph.members[root], is_allowed) < 2) continue;
    if (dearest == kNoIndex || prices[root] > prices[dearest]) dearest = root;
  }
  return dearest;
}

}  // namespace

BranchAndBound::BranchAndBound(const ChoiceGraph& graph, Incumbent& incumbent)
    : graph_(graph), incumbent_(incumbent) {
  Push({.parent = std::make_shared<const Subproblem>(Subproblem::Whole(graph)),
        .banned = std::vector<bool>(graph.node_count())});
}

void BranchAndBound::Step(Effort& effort) {
  Branch branch = Pop();
  if (branch.bound >= incumbent_.cutoff()) return;
  std::optional<Subproblem> problem = branch.parent->Without(branch.banned, effort);
  if (!problem) return;
  const ChoiceGraph& graph = problem->graph;
  const CostSplit split = SplitCosts(graph, incumbent_.cutoff() - problem->paid, effort);
  const double bound = std::max(branch.bound, problem->paid + split.bound);
  if (bound >= incumbent_.cutoff()) return;

  effort.Spend(12 * graph.size());
  const Selection guide = SelectByResidual(graph, split);
  if (problem->paid + SelectionCost(graph, guide) < incumbent_.cutoff()) {
    Selection lifted(graph_.class_count(), kNoIndex);
    problem->Lift(guide, graph_, lifted);
    incumbent_.Offer(lifted);
  }

  std::vector<bool> banned;
  for (const double node_bound : BoundsWithNode(graph, split)) {
    banned.push_back(problem->paid + node_bound >= incumbent_.cutoff());
  }
  Split(*std::move(problem), bound, std::move(banned), guide);
}

void BranchAndBound::Split(Subproblem problem, double bound, std::vector<bool> banned,
                           const Selection& guide) {
  // The guide was the only solution.
  if (problem.graph.node_count() == problem.graph.class_count()) return;
  const auto parent = std::make_shared<const Subproblem>(std::move(problem));
  const ChoiceGraph& graph = parent->graph;
  const uint32_t pivot = DearestOpenRoot(graph, banned);
  const size_t banned_count = std::count(banned.begin(), banned.end(), true);
  if (pivot == kNoIndex || banned_count > graph.node_count() / 8) {
    // Another round of presolve will get further without a split.
    return Push({.bound = bound, .parent = parent, .banned = std::move(banned)});
  }
  std::vector<bool> others = banned;
  for (const uint32_t node : graph.members[pivot]) {
    (node == guide[pivot] ? banned : others)[node] = true;
  }
  Push({.bound = bound, .parent = parent, .banned = std::move(banned)});
  Push({.bound = bound, .parent = parent, .banned = std::move(others)});
}

void BranchAndBound::Push(Branch branch) {
  branch.serial = ++serial_;
  stored_size_ += StoredSize(*branch.parent);
  if (stored_size_ > kMaxStoredSize) return dive_.push_back(std::move(branch));
  waiting_.push_back(std::move(branch));
  std::push_heap(waiting_.begin(), waiting_.end());
}

BranchAndBound::Branch BranchAndBound::Pop() {
  if (dive_.empty()) std::pop_heap(waiting_.begin(), waiting_.end());
  std::vector<Branch>& from = dive_.empty() ? waiting_ : dive_;
  Branch branch = std::move(from.back());
  from.pop_back();
  stored_size_ -= StoredSize(*branch.parent);
  return branch;
}

double BranchAndBound::LowerBound() const {
  double bound = incumbent_.cost();
  if (!waiting_.empty()) bound = std::min(bound, waiting_.front().bound);
  for (const Branch& branch : dive_) bound = std::min(bound, branch.bound);
  return bound;
}

}  // namespace tautomer::internal

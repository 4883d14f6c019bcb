#include "egraph/extract/branch_and_bound.h"

#include <algorithm>
#include <utility>

#include "egraph/extract/greedy.h"

namespace tautomer::internal {
namespace {

// About 100 MB.
constexpr size_t kMaxStoredSize = 16'000'000;

// The landmarks of `parent` hold in a subproblem of it too, unless one of their nodes is fixed.
CostSplit InheritLandmarks(const ChoiceGraph& base, const Subproblem& parent,
                           const CostSplit& split, const Subproblem& child) {
  constexpr uint32_t kFixed = kNoIndex - 1;
  std::vector<uint32_t> new_ids(base.node_count(), kNoIndex);
  for (uint32_t node = 0; node < child.graph.node_count(); ++node)
    new_ids[child.graph.source[node]] = node;
  for (const uint32_t node : child.fixed) new_ids[node] = kFixed;
  CostSplit inherited;
  std::vector<uint32_t> nodes;
  for (size_t i = 0; i < split.shares.size(); ++i) {
    nodes.clear();
    for (const uint32_t node : split.landmarks[i]) {
      if (const uint32_t id = new_ids[parent.graph.source[node]]; id != kNoIndex)
        nodes.push_back(id);
    }
    std::ranges::sort(nodes);
    if (!nodes.empty() && nodes.back() != kFixed) inherited.Add(nodes, split.shares[i]);
  }
  return inherited;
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

size_t BranchAndBound::Fork::size() const {
  return 64 + problem.graph.size() + problem.fixed.size() + split.landmarks.values().size() / 4;
}

BranchAndBound::BranchAndBound(const ChoiceGraph& graph, Incumbent& incumbent)
    : graph_(graph), incumbent_(incumbent), residual_(graph.cost) {
  Push({.parent = std::make_shared<const Fork>(Fork{Subproblem::Whole(graph)}),
        .banned = std::vector<bool>(graph.node_count())});
}

void BranchAndBound::Step(Effort& effort) {
  bool go_on = true;
  if (open_) {
    go_on = Refine(effort);
  } else {
    Open(Pop(), effort);
    if (!open_) return;
  }
  const CostSplit& split = open_->landmarks->best();
  open_->bound = std::max(open_->bound, open_->problem.paid + split.bound);
  if (open_->bound >= incumbent_.cutoff()) return open_.reset();
  if (!has_split_) {
    const std::vector<uint32_t>& source = open_->problem.graph.source;
    for (uint32_t node = 0; node < source.size(); ++node)
      residual_[source[node]] = split.residual[node];
  }
  const Selection guide = OfferGuide(effort);
  // Without a choice the guide was the only solution.
  const bool has_choice = open_->problem.graph.node_count() > open_->problem.graph.class_count();
  if (!has_choice || open_->bound >= incumbent_.cutoff()) return open_.reset();
  if (!go_on) Split(guide);
}

void BranchAndBound::Open(const Branch& branch, Effort& effort) {
  if (branch.bound >= incumbent_.cutoff()) return;
  const Fork& parent = *branch.parent;
  std::optional<Subproblem> problem = parent.problem.Without(branch.banned, effort);
  if (!problem) return;
  open_.emplace(OpenBranch{*std::move(problem), branch.bound});
  effort.Spend(graph_.node_count() / 8 + parent.split.landmarks.values().size());
  open_->landmarks.emplace(open_->problem.graph,
                           InheritLandmarks(graph_, parent.problem, parent.split, open_->problem),
                           incumbent_.cutoff() - open_->problem.paid, effort);
}

bool BranchAndBound::Refine(Effort& effort) {
  constexpr double kLeastGain = 0.05;  // Of the gap that is left.
  const CostSplit& split = open_->landmarks->best();
  const double enough = incumbent_.cutoff() - open_->problem.paid, before = split.bound;
  open_->landmarks->Refine(enough, effort);
  return effort.Exhausted() || split.bound - before > kLeastGain * (enough - split.bound);
}

Selection BranchAndBound::OfferGuide(Effort& effort) {
  const Subproblem& problem = open_->problem;
  effort.Spend(4 * problem.graph.size());
  Selection guide = SelectByResidual(problem.graph, open_->landmarks->best());
  if (problem.paid + SelectionCost(problem.graph, guide) < incumbent_.cutoff()) {
    Selection lifted(graph_.class_count(), kNoIndex);
    problem.Lift(guide, graph_, lifted);
    incumbent_.Offer(lifted);
  }
  return guide;
}

void BranchAndBound::Split(const Selection& guide) {
  const double bound = open_->bound;
  const auto parent =
      std::make_shared<const Fork>(Fork{std::move(open_->problem), open_->landmarks->best()});
  open_.reset();
  const ChoiceGraph& graph = parent->problem.graph;
  std::vector<bool> banned;
  for (const double node_bound : BoundsWithNode(graph, parent->split)) {
    banned.push_back(parent->problem.paid + node_bound >= incumbent_.cutoff());
  }
  const uint32_t pivot = DearestOpenRoot(graph, banned);
  const size_t banned_count = std::count(banned.begin(), banned.end(), true);
  if (pivot == kNoIndex || banned_count > graph.node_count() / 8) {
    // Another round of presolve will get further without a split.
    return Push({.bound = bound, .parent = parent, .banned = std::move(banned)});
  }
  has_split_ = true;
  std::vector<bool> others = banned;
  for (const uint32_t node : graph.members[pivot]) {
    (node == guide[pivot] ? banned : others)[node] = true;
  }
  Push({.bound = bound, .parent = parent, .banned = std::move(banned)});
  Push({.bound = bound, .parent = parent, .banned = std::move(others)});
}

void BranchAndBound::Push(Branch branch) {
  branch.serial = ++serial_;
  stored_size_ += branch.parent->size();
  if (stored_size_ > kMaxStoredSize) return dive_.push_back(std::move(branch));
  waiting_.push_back(std::move(branch));
  std::push_heap(waiting_.begin(), waiting_.end());
}

BranchAndBound::Branch BranchAndBound::Pop() {
  if (dive_.empty()) std::pop_heap(waiting_.begin(), waiting_.end());
  std::vector<Branch>& from = dive_.empty() ? waiting_ : dive_;
  Branch branch = std::move(from.back());
  from.pop_back();
  stored_size_ -= branch.parent->size();
  return branch;
}

double BranchAndBound::LowerBound() const {
  double bound = incumbent_.cost();
  if (open_) bound = std::min(bound, open_->bound);
  if (!waiting_.empty()) bound = std::min(bound, waiting_.front().bound);
  for (const Branch& branch : dive_) bound = std::min(bound, branch.bound);
  return bound;
}

}  // namespace tautomer::internal

#include "egraph/extract/local_search.h"

#include <algorithm>
#include <utility>

#include "egraph/extract/dynamic_program.h"
#include "egraph/extract/greedy.h"
#include "egraph/extract/subproblem.h"

namespace tautomer::internal {

void LocalSearch::Step(Effort& effort) {
  if (incumbent_.cost() < best_cost_) {
    current_ = incumbent_.selection();
    best_cost_ = current_cost_ = incumbent_.cost();
  }
  const bool recombine = balance_ > 0;
  const uint64_t start = effort.spent();
  Selection next = recombine ? Recombine(effort) : Rebuild(effort);
  balance_ += (recombine ? -1 : 1) * static_cast<int64_t>(effort.spent() - start);

  const double cost = incumbent_.Offer(next);
  // Taking a slightly worse solution now and then leads out of local optima.
  const double slack = Uniform() * best_cost_ / UsedClasses(graph_, current_).size();
  if (cost <= current_cost_ || cost <= best_cost_ + slack) {
    current_ = std::move(next);
    current_cost_ = cost;
  }
}

Selection LocalSearch::Rebuild(Effort& effort) {
  effort.Spend(64 + 4 * graph_.size());
  const std::vector<uint32_t> used = UsedClasses(graph_, current_);
  const std::vector<double> full = DisturbedCosts();
  std::vector<double> costs = full;
  for (const uint32_t id : used) costs[current_[id]] = 0;
  const uint32_t start = Pick(used);
  TearOut(start, full, costs);
  if (random_() % 2 == 0) Sponsor(start, costs);
  return SelectByTreeCost(graph_, costs).nodes;
}

Selection LocalSearch::Recombine(Effort& effort) {
  constexpr size_t kMaxStates = 64;
  std::vector<bool> banned(graph_.node_count(), true);
  const auto allow = [&](const Selection& selection) {
    for (const uint32_t id : UsedClasses(graph_, selection)) banned[selection[id]] = false;
  };
  allow(current_);
  for (uint32_t others = 1 + random_() % 4; others > 0; --others) {
    effort.Spend(64 + 4 * graph_.size());
    allow(SelectByTreeCost(graph_, DisturbedCosts()).nodes);
  }
  const Subproblem thin = *Subproblem::Whole(graph_).Without(banned, effort);
  Effort part(1000 * thin.graph.size(), effort.deadline());
  const Solution solution =
      RunDynamicProgram(thin.graph, SelectByTreeCost(thin.graph), ScheduleOrder::kDeferGathered,
                        kMaxStates, OnOverflow::kKeepBest, part);
  effort.Spend(part.spent());
  Selection result(graph_.class_count(), kNoIndex);
  thin.Lift(solution.selection, graph_, result);
  return result;
}

// The residual costs favour nodes that pay off when shared, so they get a random weight.
std::vector<double> LocalSearch::DisturbedCosts() {
  const double weight = std::min(0.99, 1.5 * Uniform()), noise = Uniform();
  std::vector<double> costs(graph_.node_count());
  for (uint32_t node = 0; node < costs.size(); ++node) {
    costs[node] = (weight * residual_[node] + (1 - weight) * graph_.cost[node]) *
                  (1 + noise * (Uniform() - 0.5));
  }
  return costs;
}

// Puts a price back on the chosen nodes of some connected classes.
void LocalSearch::TearOut(uint32_t start, const std::vector<double>& full,
                          std::vector<double>& costs) {
  const size_t size = size_t{2} << random_() % 8;
  std::vector<uint32_t> region = {start};
  std::vector<bool> seen(graph_.class_count());
  const auto reach = [&](uint32_t id) {
    if (!seen[id]) region.push_back(id);
    seen[id] = true;
  };
  seen[start] = true;
  for (size_t next = 0; next < std::min(size, region.size()); ++next) {
    std::swap(region[next], region[next + random_() % (region.size() - next)]);
    const uint32_t node = current_[region[next]];
    costs[node] = full[node] * (0.5 + 2 * Uniform());
    for (const uint32_t child : graph_.children[node]) reach(child);
    for (const uint32_t user : graph_.users[region[next]]) {
      if (current_[graph_.owner[user]] == user && costs[user] == 0) reach(graph_.owner[user]);
    }
  }
}

// Makes some nodes on a random way down free, since a greedy choice misses what pays only if
// shared.
void LocalSearch::Sponsor(uint32_t id, std::vector<double>& costs) {
  for (uint32_t length = 1 + random_() % 3; length > 0; --length) {
    const uint32_t node = Pick(graph_.members[id]);
    costs[node] = 0;
    if (graph_.children[node].empty()) return;
    id = Pick(graph_.children[node]);
  }
}

}  // namespace tautomer::internal

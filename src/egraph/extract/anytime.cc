#include "egraph/extract/anytime.h"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <utility>
#include <vector>

#include "egraph/extract/branch_and_bound.h"
#include "egraph/extract/greedy.h"
#include "egraph/extract/incumbent.h"
#include "egraph/extract/local_search.h"
#include "egraph/extract/subproblem.h"

namespace tautomer::internal {
namespace {

// Stays as close to the preferred nodes as the graph allows.
Selection SelectPreferring(const ChoiceGraph& graph, const std::vector<bool>& preferred_sources) {
  std::vector<double> costs = graph.cost;
  for (uint32_t node = 0; node < graph.node_count(); ++node) {
    if (preferred_sources[graph.source[node]]) costs[node] = 0;
  }
  return SelectByTreeCost(graph, costs).nodes;
}

class PartSearch {
 public:
  PartSearch(ChoiceGraph graph, const std::vector<bool>& preferred_sources)
      : graph_(std::move(graph)),
        incumbent_(graph_, SelectPreferring(graph_, preferred_sources)),
        exact_(graph_, incumbent_),
        local_(graph_, exact_.residual(), incumbent_) {}
  PartSearch(const PartSearch&) = delete;
  PartSearch& operator=(const PartSearch&) = delete;

  // Gives both searches about the same number of steps.
  void TakeTurn(Effort& effort) {
    const uint64_t start = effort.spent();
    while (!done() && !effort.Exhausted() && effort.spent() - start < kStepsPerTurn)
      exact_.Step(effort);
    const uint64_t end = effort.spent() + (effort.spent() - start);
    while (!done() && !effort.Exhausted() && effort.spent() < end) local_.Step(effort);
  }

  bool done() const { return exact_.done(); }
  double LowerBound() const { return exact_.LowerBound(); }
  void CopyTo(const ChoiceGraph& whole, Selection& selection) const {
    CopyToSource(graph_, incumbent_.selection(), whole, selection);
  }

 private:
  static constexpr uint64_t kStepsPerTurn = 100'000;

  ChoiceGraph graph_;
  Incumbent incumbent_;
  BranchAndBound exact_;
  LocalSearch local_;
};

}  // namespace

Solution SearchAnytime(const ChoiceGraph& graph, const std::vector<bool>& preferred,
                       Effort& effort) {
  std::deque<PartSearch> parts;
  std::vector<PartSearch*> open;
  for (ChoiceGraph& part : IndependentParts(graph)) {
    open.push_back(&parts.emplace_back(std::move(part), preferred));
  }
  while (!open.empty() && !effort.Exhausted()) {
    for (PartSearch* part : open) part->TakeTurn(effort);
    std::erase_if(open, [](const PartSearch* part) { return part->done(); });
  }

  Solution solution{.selection = Selection(graph.class_count(), kNoIndex), .proven = open.empty()};
  for (const PartSearch& part : parts) {
    part.CopyTo(graph, solution.selection);
    solution.lower_bound += part.LowerBound();
  }
  return solution;
}

}  // namespace tautomer::internal

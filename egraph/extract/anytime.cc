#include "egraph/extract/anytime.h"

#include <algorithm>
#include <cstdint>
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

}  // namespace

class AnytimeSearch::Part {
 public:
  explicit Part(ChoiceGraph graph)
      : graph_(std::move(graph)),
        incumbent_(graph_, SelectByTreeCost(graph_).nodes),
        exact_(graph_, incumbent_),
        local_(graph_, exact_.residual(), incumbent_) {}
  Part(const Part&) = delete;
  Part& operator=(const Part&) = delete;

  void Prefer(const std::vector<bool>& sources) {
    incumbent_.Offer(SelectPreferring(graph_, sources));
  }

  // Gives both searches about the same number of steps, but the local one fewer once the bound
  // leaves it little to gain.
  void TakeTurn(Effort& effort) {
    const uint64_t start = effort.spent();
    while (!done() && !effort.Exhausted() && effort.spent() - start < kStepsPerTurn)
      exact_.Step(effort);
    const bool is_close = LowerBound() > 0.98 * incumbent_.cost();
    const uint64_t end = effort.spent() + (effort.spent() - start) / (is_close ? 4 : 1);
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

AnytimeSearch::AnytimeSearch(const ChoiceGraph& graph) : graph_(graph) {
  for (ChoiceGraph& part : IndependentParts(graph))
    parts_.push_back(std::make_unique<Part>(std::move(part)));
}

AnytimeSearch::~AnytimeSearch() = default;

Solution AnytimeSearch::Continue(const std::vector<bool>& preferred, Effort& effort) {
  std::vector<Part*> open;
  for (const std::unique_ptr<Part>& part : parts_) {
    if (part->done()) continue;
    part->Prefer(preferred);
    open.push_back(part.get());
  }
  while (!open.empty() && !effort.Exhausted()) {
    for (Part* part : open) part->TakeTurn(effort);
    std::erase_if(open, [](const Part* part) { return part->done(); });
  }

  Solution solution{.selection = Selection(graph_.class_count(), kNoIndex), .proven = open.empty()};
  for (const std::unique_ptr<Part>& part : parts_) {
    part->CopyTo(graph_, solution.selection);
    solution.lower_bound += part->LowerBound();
  }
  return solution;
}

}  // namespace tautomer::internal

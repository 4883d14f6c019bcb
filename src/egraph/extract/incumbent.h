#pragma once

#include <utility>

#include "egraph/extract/choice_graph.h"

namespace tautomer::internal {

// The best solution of a graph so far.
class Incumbent {
 public:
  Incumbent(const ChoiceGraph& graph, Selection start)
      : graph_(&graph), selection_(std::move(start)), cost_(SelectionCost(graph, selection_)) {}

  // Keeps the solution if it is better, and returns its cost.
  double Offer(const Selection& selection) {
    const double cost = SelectionCost(*graph_, selection);
    if (cost < cutoff()) {
      selection_ = selection;
      cost_ = cost;
    }
    return cost;
  }

  const Selection& selection() const { return selection_; }
  double cost() const { return cost_; }
  // A better solution costs less than this. The margin is for sums that differ only by rounding.
  double cutoff() const { return cost_ * (1 - 1e-12); }

 private:
  const ChoiceGraph* graph_;
  Selection selection_;
  double cost_;
};

}  // namespace tautomer::internal

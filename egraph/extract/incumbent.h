#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "egraph/extract/choice_graph.h"

namespace tautomer::internal {

// The best solution of a graph so far.
class Incumbent {
 public:
  Incumbent(const ChoiceGraph& graph, Selection start)
      : graph_(&graph),
        selection_(std::move(start)),
        cost_(SelectionCost(graph, selection_)),
        grain_(Grain(graph.cost)) {}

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
  // A better solution costs less than this. The margins are for sums that differ only by rounding.
  double cutoff() const { return std::min(cost_ * (1 - 1e-12), cost_ * (1 + 1e-10) - grain_); }

 private:
  // The greatest number of which all costs, and so all sums of them, are multiples.
  static double Grain(const std::vector<double>& costs) {
    double grain = 0;
    for (double cost : costs) {
      while (cost != 0) grain = std::exchange(cost, std::fmod(grain, cost));
    }
    return grain;
  }

  const ChoiceGraph* graph_;
  Selection selection_;
  double cost_;
  double grain_;
};

}  // namespace tautomer::internal

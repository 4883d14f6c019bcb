#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "egraph/extract/choice_graph.h"
#include "egraph/extract/effort.h"
#include "egraph/extract/incumbent.h"

namespace tautomer::internal {

// Improves a solution by tearing out a part of it and extracting again, greedily, with the rest
// free of charge and the other costs disturbed. The same on every run.
class LocalSearch {
 public:
  LocalSearch(const ChoiceGraph& graph, Incumbent& incumbent)
      : graph_(graph),
        incumbent_(incumbent),
        current_(incumbent.selection()),
        current_cost_(incumbent.cost()),
        best_cost_(current_cost_) {}

  void Step(Effort& effort);

 private:
  // The standard distributions differ between libraries.
  double Uniform() { return random_() / 4294967296.0; }
  uint32_t Pick(absl::Span<const uint32_t> from) { return from[random_() % from.size()]; }

  std::vector<double> DisturbedCosts();
  void TearOut(uint32_t start, const std::vector<double>& full, std::vector<double>& costs);
  void Sponsor(uint32_t id, std::vector<double>& costs);

  const ChoiceGraph& graph_;
  Incumbent& incumbent_;
  Selection current_;
  double current_cost_;
  double best_cost_;              // Of the incumbent, when last seen.
  std::vector<double> residual_;  // Of the landmark bound.
  std::mt19937 random_;
};

}  // namespace tautomer::internal

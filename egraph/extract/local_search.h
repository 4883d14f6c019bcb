#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "egraph/extract/choice_graph.h"
#include "egraph/extract/effort.h"
#include "egraph/extract/incumbent.h"

namespace tautomer::internal {

// Improves a solution in two ways, in turns. It tears out a part and extracts again, greedily, with
// the rest free of charge. And it solves the thin graph that the solution forms with a few others.
// The costs are disturbed at random, in the same way on every run.
class LocalSearch {
 public:
  // `residual` is that of a lower bound, and may change between steps.
  LocalSearch(const ChoiceGraph& graph, const std::vector<double>& residual, Incumbent& incumbent)
      : graph_(graph),
        residual_(residual),
        incumbent_(incumbent),
        current_(incumbent.selection()),
        current_cost_(incumbent.cost()),
        best_cost_(current_cost_) {}

  void Step(Effort& effort);

 private:
  // The standard distributions differ between libraries.
  double Uniform() { return random_() / 4294967296.0; }
  uint32_t Pick(absl::Span<const uint32_t> from) { return from[random_() % from.size()]; }

  Selection Rebuild(Effort& effort);
  Selection Recombine(Effort& effort);
  std::vector<double> DisturbedCosts();
  void TearOut(uint32_t start, const std::vector<double>& full, std::vector<double>& costs);
  void Sponsor(uint32_t id, std::vector<double>& costs);

  const ChoiceGraph& graph_;
  const std::vector<double>& residual_;
  Incumbent& incumbent_;
  Selection current_;
  double current_cost_;
  double best_cost_;     // Of the incumbent, when last seen.
  int64_t balance_ = 0;  // The steps spent on Rebuild, less those spent on Recombine.
  std::mt19937 random_;
};

}  // namespace tautomer::internal

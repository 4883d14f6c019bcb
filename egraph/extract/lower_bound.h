#pragma once

#include <cstddef>
#include <random>

#include "egraph/extract/choice_graph.h"
#include "egraph/extract/effort.h"
#include "egraph/extract/landmarks.h"

namespace tautomer::internal {

// A bound that rises, round by round, towards that of the linear program over all landmarks. Greedy
// shares alone leave a gap of a few percent wherever a node pays off only if it is shared.
class LandmarkBound {
 public:
  // Starts from the landmarks of `known`, whose shares need not fit the costs, and cuts more.
  LandmarkBound(const ChoiceGraph& graph, CostSplit known, double enough, Effort& effort);

  // Looks for more landmarks and shares out the costs anew. `enough` is the bound that would do.
  void Refine(double enough, Effort& effort);

  const CostSplit& best() const { return best_; }

 private:
  void AddLandmarks(Effort& effort);
  void BalanceShares(double temperature, Effort& effort);
  void FitShares(Effort& effort);
  void CutResidual(double enough, Effort& effort);

  const ChoiceGraph& graph_;
  double solution_size_;  // About how many nodes a solution has.
  double cooling_ = 1;
  CostSplit split_;
  CostSplit best_;
  std::minstd_rand random_;
};

}  // namespace tautomer::internal

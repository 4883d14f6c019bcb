#pragma once

#include <cstdint>
#include <vector>

#include "egraph/extract/choice_graph.h"
#include "egraph/extract/effort.h"
#include "egraph/jagged.h"

namespace tautomer::internal {

// A landmark is a set of nodes of which every solution needs one. Its share is taken off the cost
// of each of them, so every solution costs at least all shares plus the residual costs of its
// nodes.
struct CostSplit {
  // Does not touch `residual`.
  void Add(absl::Span<const uint32_t> landmark, double share) {
    landmarks.AddRow(landmark);
    shares.push_back(share);
    bound += share;
  }

  double bound = 0;              // The sum of the shares.
  std::vector<double> residual;  // By node. Not negative.
  Jagged<uint32_t> landmarks;    // Each ascending.
  std::vector<double> shares;    // By landmark.
};

// Extraction is planning without deletions: a node is an action that needs its children and gives
// its class. So this is the landmark-cut method of Helmert and Domshlak. It adds one landmark after
// another, with the greatest share that it can have, until a solution has no residual cost or the
// bound is `enough` or `max_steps` are spent. Every class must have a term.
void CutLandmarks(const ChoiceGraph& graph, double enough, CostSplit& split, Effort& effort,
                  uint64_t max_steps = Effort::kUnlimited);

// By node: a lower bound on the cost of the solutions that use it.
std::vector<double> BoundsWithNode(const ChoiceGraph& graph, const CostSplit& split);

}  // namespace tautomer::internal

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "egraph/extract/choice_graph.h"
#include "egraph/extract/effort.h"

namespace tautomer::internal {

// What is left of a base graph after some choices were made or ruled out.
struct Subproblem {
  static Subproblem Whole(const ChoiceGraph& base);
  // After one pass of Presolve.
  static Subproblem Presolved(const ChoiceGraph& base, const PricedSelection& known);

  // Without the `banned` nodes, and presolved until that stops paying. Nothing if a root has no
  // term left.
  std::optional<Subproblem> Without(const std::vector<bool>& banned, Effort& effort) const;

  // Writes `fixed` and the choices of a solution into a selection for the base graph.
  void Lift(const Selection& solution, const ChoiceGraph& base, Selection& selection) const;

  ChoiceGraph graph;            // Its sources are nodes of the base graph.
  std::vector<uint32_t> fixed;  // The nodes of the base graph for classes that are left out.
  double paid = 0;              // To be added to the cost of any solution.
};

// The parts of a graph that share no class, smallest first. Their sources are nodes of `graph`.
std::vector<ChoiceGraph> IndependentParts(const ChoiceGraph& graph);

}  // namespace tautomer::internal

#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "absl/types/span.h"
#include "egraph/jagged.h"

namespace tautomer::internal {

inline constexpr double kInfiniteCost = std::numeric_limits<double>::infinity();
inline constexpr uint32_t kNoIndex = ~uint32_t{0};

// A node for each class, or kNoIndex. Classes that the roots do not reach may have one too.
using Selection = std::vector<uint32_t>;

// A selection for all classes that have a term, and by class the price at which it was selected.
struct PricedSelection {
  Selection nodes;
  std::vector<double> prices;
};

// What a solver found, and what it could prove.
struct Solution {
  Selection selection;
  double lower_bound = 0;
  bool proven = false;
};

// An extraction problem indexed for the solvers. Costs are finite and not negative, and the
// children of a node are ascending, distinct and never its own class.
struct ChoiceGraph {
  void AddNode(uint32_t owner_class, double node_cost, absl::Span<const uint32_t> child_classes,
               uint32_t source_node);
  // Fills `members` and `users`, once all nodes are there.
  void BuildIndex(size_t classes);

  size_t class_count() const { return members.size(); }
  size_t node_count() const { return owner.size(); }
  // The steps of one pass over it.
  size_t size() const { return node_count() + children.values().size(); }

  // By node.
  std::vector<uint32_t> owner;
  std::vector<double> cost;
  Jagged<uint32_t> children;
  std::vector<uint32_t> source;  // Its index in the graph that this one was made from, if any.

  // By class, ascending.
  Jagged<uint32_t> members;
  Jagged<uint32_t> users;

  std::vector<uint32_t> roots;  // Ascending and distinct.
};

// The classes that the roots reach under `selection`.
std::vector<uint32_t> UsedClasses(const ChoiceGraph& graph, const Selection& selection);

// The cost of the nodes that the roots reach.
double SelectionCost(const ChoiceGraph& graph, const Selection& selection);

// Overwrites the choices in `selection` with those that `derived`, made from its graph, uses.
void CopyToSource(const ChoiceGraph& derived, const Selection& derived_selection,
                  const ChoiceGraph& graph, Selection& selection);

}  // namespace tautomer::internal

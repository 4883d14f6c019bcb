#pragma once

#include <cstdint>
#include <vector>

#include "egraph/extract/choice_graph.h"

namespace tautomer::internal {

// A graph whose classes are numbered in the order in which the dynamic program decides them: each
// strongly connected component is a range, and comes before those that it uses.
//
// A node with very many children is cut into a chain of free link nodes, each in a class of its
// own, so that one open class stands for all the children that are still far off.
struct Schedule {
  ChoiceGraph graph;
  std::vector<uint32_t> starts;     // By component: its first class. Then the number of classes.
  std::vector<uint32_t> component;  // By class.
  PricedSelection fallback;         // The given one, renumbered.
};

// Which component goes next among those whose users are done. Both orders keep few classes open by
// finishing the shallowest first. Neither suits every graph.
enum class ScheduleOrder {
  // Roots and the children of many-child nodes wait, and then go deepest first. Suits the gathered
  // outputs of a recurrence.
  kDeferGathered,
  kShallowestFirst,
};

// `fallback` must cover every class.
Schedule MakeSchedule(const ChoiceGraph& graph, const PricedSelection& fallback,
                      ScheduleOrder order);

}  // namespace tautomer::internal

#pragma once

#include <cstddef>

#include "egraph/extract/choice_graph.h"
#include "egraph/extract/effort.h"
#include "egraph/extract/schedule.h"

namespace tautomer::internal {

// What to do when a table outgrows `max_states`.
enum class OnOverflow { kGiveUp, kKeepBest };

// Decides the components of the graph in order, keeping for each set of classes still demanded
// the cheapest way to get there. Exact and near-linear where few classes are open at a time.
// Classes that are not decided when it stops keep their fallback.
Solution RunDynamicProgram(const ChoiceGraph& graph, PricedSelection fallback, ScheduleOrder order,
                           size_t max_states, OnOverflow on_overflow, Effort& effort);

}  // namespace tautomer::internal

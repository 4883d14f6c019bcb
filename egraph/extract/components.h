#pragma once

#include <cstdint>
#include <vector>

#include "egraph/extract/choice_graph.h"
#include "egraph/jagged.h"

namespace tautomer::internal {

// The strongly connected components of the class graph, numbered children first.
struct Components {
  std::vector<uint32_t> of_class;
  Jagged<uint32_t> classes;
};

Components FindComponents(const ChoiceGraph& graph);

}  // namespace tautomer::internal

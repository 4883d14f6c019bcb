// Facts about the values of a graph, each indexed by value.
#pragma once

#include <cstdint>
#include <vector>

#include "tautomer/graph.h"

namespace tautomer::internal {

// How often each value is an operand or an output.
std::vector<uint32_t> CountUses(const Graph& graph);

// The constants, and what is only moved or converted from them.
std::vector<bool> ConstantValues(const Graph& graph);

}  // namespace tautomer::internal

// Small random graphs, biased towards what rewrites match and towards what they get wrong.
#pragma once

#include <cstdint>

#include "tautomer/graph.h"

namespace tautomer::testing {

// The same graph for the same seed.
Graph RandomGraph(uint64_t seed);

}  // namespace tautomer::testing

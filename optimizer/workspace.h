// A delegate's cheapest graph may transpose a larger tensor than its input does, such as an image
// before it is quantized. The copy would enlarge the workspace, so a second search looks for a
// graph without it.
#pragma once

#include <optional>

#include "cost/backend.h"
#include "tautomer/graph.h"
#include "tautomer/optimize.h"

namespace tautomer::internal {

// What guides the second search, if one is needed: the back end with a price on transposed bytes.
std::optional<Backend> FrugalBackend(const Graph& input, const Optimized& cheapest,
                                     const Backend& backend);

// Whether `frugal` does without that copy, for at most 2% more cost.
bool IsWorthItsCost(const Optimized& frugal, const Graph& input, const Optimized& cheapest);

}  // namespace tautomer::internal

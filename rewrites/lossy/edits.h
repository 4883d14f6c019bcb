// The rewrites that change results. They work on graphs, since one of them in the e-graph would
// make unequal values equal everywhere. docs/rewrites.md lists them.
#pragma once

#include <cstdint>
#include <vector>

#include "cost/backend.h"
#include "tautomer/graph.h"

namespace tautomer::internal {

// A node with one operand, which is the result of the link before it.
struct Link {
  Node node;
  Type result;
};

// Replaces a node by a chain that gives nearly the same result.
struct LossyEdit {
  const char* rule;
  const char* error_bound;
  uint32_t node;
  // What the chain starts from.
  ValueId source;
  std::vector<Link> chain;
};

// Every edit that applies and can be written, whether it pays or not.
std::vector<LossyEdit> FindLossyEdits(const Graph& graph, const Backend& backend);

}  // namespace tautomer::internal

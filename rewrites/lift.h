// From a graph to the e-graph.
#pragma once

#include <vector>

#include "rewrites/rewriter.h"
#include "tautomer/graph.h"

namespace tautomer::internal {

struct Lifted {
  const Graph& graph;
  // By value. They may have been merged since.
  std::vector<ClassId> values;
  // In their order.
  std::vector<ClassId> effects;

  // The effects, and then the outputs.
  std::vector<ClassId> Roots() const;
};

// The call with the signature that the profile gives its operator, unless it has one.
Call WithAxisSignature(Call call, const Backend& backend);

Lifted Lift(const Graph& graph, Rewriter& rewriter);

}  // namespace tautomer::internal

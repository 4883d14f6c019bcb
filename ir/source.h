// The format that a graph came from, as far as the optimizer has to respect it.
#pragma once

#include <utility>

#include "absl/status/statusor.h"
#include "ir/call.h"
#include "tautomer/graph.h"

namespace tautomer::internal {

// A reader derives from this to keep what its writer needs, and attaches it to the graph. The
// optimized graph carries the same Source. A graph without one may be written with any operator.
class Source {
 public:
  virtual ~Source() = default;

  // Whether a new or changed node may be spelt as `call` in this graph's dialect. `preserved` says
  // that the back end takes the operator whole, even where the dialect would decompose it.
  virtual bool CanWrite(const Call& call, bool preserved) const = 0;

  // Whether permutes, slices and expands alias their operand, as views do.
  virtual bool strided() const { return false; }

  // Adds what the dialect needs beyond the pure graph, such as a clone between a strided permute
  // and a view. Every candidate passes through here before it is priced, so these nodes count.
  virtual absl::StatusOr<Graph> Legalize(Graph graph) const { return graph; }
};

// `graph` as its source needs it, if it has one.
inline absl::StatusOr<Graph> Legalized(Graph graph) {
  const auto source = graph.source();
  return source ? source->Legalize(std::move(graph)) : std::move(graph);
}

}  // namespace tautomer::internal

// The format that a graph came from, as far as the optimizer has to respect it.
#pragma once

#include <string>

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

  // Whether it has a place for constants, even if it has none yet.
  virtual bool takes_constants() const { return true; }

  // Whether permutes, slices and expands alias their operand, as views do.
  virtual bool strided() const { return false; }

  // The format's name for a call that it can write: `preferred` if that will do.
  virtual std::string SpellingOf(const Call& /*call*/, absl::string_view preferred) const {
    return std::string(preferred);
  }

  // The part of the model that a node comes from, such as "layers.3.mlp", if that is known.
  virtual std::string ModuleOf(const Node& /*node*/) const { return ""; }

  // Whether the graph goes through a back end's passes once it is written.
  virtual bool is_lowered() const { return false; }
  // Whether some of its tensors are channels-last in memory, unknown to the graph.
  virtual bool has_channels_last() const { return false; }

  // Gives the symbols that stand for sums and the like the typical sizes that follow from the rest.
  virtual void DeriveTypicalSizes(absl::Span<Symbol> /*symbols*/) const {}

  // Adds what the dialect needs beyond the pure graph, such as a clone between a strided permute
  // and a view.
  virtual absl::StatusOr<Graph> Legalize(Graph graph) const { return graph; }
};

}  // namespace tautomer::internal

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "tautomer/egraph/egraph.h"
#include "tautomer/egraph/extract.h"
#include "tautomer/egraph/term.h"

namespace tautomer::egraph {

// An e-graph as egg, egglog and extraction-gym exchange it:
//
//   {"nodes": {"n1": {"op": "f", "children": ["n0"], "eclass": "c1", "cost": 1.0}, ...},
//    "root_eclasses": ["c1"]}
//
// A child is a node that stands for its class. The cost defaults to 1; it is infinite for a node
// that is "subsumed". Other keys are ignored.
struct SerializedEGraph {
  // Keeps the order of the nodes. An error names the place or the node.
  static absl::StatusOr<SerializedEGraph> FromJson(absl::string_view json);

  // The e-graph must be rebuilt. Classes and nodes are named by their indices in it.
  static SerializedEGraph FromEGraph(const EGraph& egraph, const SymbolTable& symbols,
                                     absl::Span<const ClassId> roots,
                                     absl::FunctionRef<double(NodeId)> cost);

  // Every class that is a child must have a node.
  std::string ToJson() const;

  // Adds the nodes to `egraph`, rebuilds it, and returns by class where it went. A class without
  // any finite term cannot be added.
  std::vector<std::optional<ClassId>> AddTo(EGraph& egraph, SymbolTable& symbols) const;

  // Like Extract(problem, options), but its errors use the names.
  absl::StatusOr<Extraction> Extract(const ExtractOptions& options = {}) const;

  // A solution of the problem, as {"cost", "lower_bound", "proven", "choices": {class: node}}.
  std::string ToJson(const Extraction& extraction) const;

  ExtractionProblem problem;
  std::vector<std::string> class_names;  // By class of the problem.
  std::vector<std::string> node_names;   // By node of the problem.
  std::vector<std::string> ops;          // By node of the problem.
};

}  // namespace tautomer::egraph

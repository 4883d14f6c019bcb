// What a back end's own passes assume of a graph, as far as no row of a profile can say it.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cost/backend.h"
#include "tautomer/graph.h"
#include "tautomer/report.h"

namespace tautomer::internal {

struct Repaired {
  Graph graph;
  std::vector<Repair> repairs;
};

struct Lowering {
  // As profiles name it.
  std::string name;
  // The rest is null for passes that assume nothing. The profile that says which groups they make
  // integer kernels of, and what they forbid:
  const Backend& (*backend)() = nullptr;
  // Gives the graph with the notes of ir/notes.h on the nodes that the search has to keep.
  absl::StatusOr<Graph> (*mark)(const Graph& graph, bool certain) = nullptr;
  // Gives an equivalent of `graph`, which descends from the marked `input`, that they lower
  // rightly. Unless `certain`, it leaves out what would slow the graph down elsewhere.
  // FailedPrecondition if there is none.
  absl::StatusOr<Repaired> (*repair)(const Graph& graph, const Graph& input,
                                     bool certain) = nullptr;
};

// The lowering that has a say in this graph, or null.
const Lowering* LoweringOf(const Graph& graph, const Backend& backend);

// `graph` as the search takes it.
absl::StatusOr<Graph> Marked(const Graph& graph, const Backend& backend);

// `graph` with all that its format and its lowering need. Every candidate passes through here
// before it is priced, so those nodes count.
absl::StatusOr<Graph> Legalized(Graph graph, const Graph& input, const Backend& backend);

}  // namespace tautomer::internal

// Lays a pure, contiguous graph out in strided ATen, with the fewest copies that this takes.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/aten/source.h"
#include "formats/aten/strides.h"
#include "tautomer/graph.h"

namespace tautomer::internal::aten {

// The note on a clone that gives its result's axes from the outermost to the innermost.
inline constexpr char kDimOrderNote[] = "memory_order";

struct Plan {
  struct Step {
    tautomer::Node node;
    // It is to be written as a copy of its origin.
    bool copied = false;
  };

  // The graph's values, then those of the copies.
  std::vector<tautomer::Value> values;
  std::vector<Layout> layouts;
  std::vector<Step> steps;
  std::vector<ValueId> outputs;
  // By output: no input and no earlier output shares its memory.
  std::vector<bool> distinct_outputs;

  Call CallOf(const tautomer::Node& node) const;
};

// Every view is possible, on arguments of any strides that the program takes. Every opaque node and
// every output has the order of strides that it had, and an output that had memory of its own still
// has. A plan for a plan's graph adds nothing.
absl::StatusOr<Plan> PlanStrides(const Graph& graph, const AtenSource& source);

// `graph` with the copies that its plan adds.
absl::StatusOr<Graph> GraphOfPlan(const Plan& plan, Graph graph, const AtenSource& source);

}  // namespace tautomer::internal::aten

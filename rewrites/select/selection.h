// Choosing the cheapest set of tiles that computes a graph's outputs.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "rewrites/lift.h"
#include "rewrites/select/tiles.h"
#include "tautomer/egraph/extract.h"

namespace tautomer::internal {

// The index of the step that makes a value. A stored constant has none.
using Maker = std::optional<uint32_t>;

struct Step {
  const Tile* tile;
  absl::InlinedVector<Maker, 4> operands;
};

// A program without shapes.
struct Selection {
  // In an order in which they can run, as close to the input's as that allows.
  std::vector<Step> steps;
  std::vector<Maker> outputs;
  bool proven = false;
};

// `tie` is a cost too small to matter, by which the input's own nodes win ties.
absl::StatusOr<Selection> Select(Rewriter& rewriter, const Lifted& lifted, const Tiles& tiles,
                                 double tie, const egraph::ExtractOptions& options);

}  // namespace tautomer::internal

// Copies of a graph, or of a part of it, with motions applied.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "rewrites/lossy/motions.h"

namespace tautomer::internal {

// No two of the motions may replace one node.
absl::StatusOr<Graph> WithMotions(const Graph& graph, absl::Span<const Motion> motions);

// Cuts out the surroundings of a motion, on which it can be tried in constant time.
class Excerpts {
 public:
  explicit Excerpts(const Graph& graph);

  // The indices of the nodes near the motion, ascending.
  std::vector<uint32_t> Around(const Motion& motion) const;
  // Those nodes as a graph. What they read is an input, and what others read of them an output.
  absl::StatusOr<Graph> Cut(absl::Span<const uint32_t> nodes,
                            absl::Span<const Motion> motions) const;

 private:
  const Graph& graph_;
  std::vector<bool> constant_;
  std::vector<uint32_t> uses_;
  // By value.
  std::vector<std::vector<uint32_t>> readers_;
};

}  // namespace tautomer::internal

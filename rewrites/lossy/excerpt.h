// Copies of a graph, or of a part of it, with edits applied.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "rewrites/lossy/edits.h"

namespace tautomer::internal {

// No two of the edits may replace one node.
absl::StatusOr<Graph> WithEdits(const Graph& graph, absl::Span<const LossyEdit> edits);

// Cuts out the surroundings of an edit, on which it can be tried in constant time.
class Excerpts {
 public:
  explicit Excerpts(const Graph& graph);

  // The indices of the nodes near the edit, ascending.
  std::vector<uint32_t> Around(const LossyEdit& edit) const;
  // Those nodes as a graph. What they read is an input, and what others read of them an output.
  absl::StatusOr<Graph> Cut(absl::Span<const uint32_t> nodes,
                            absl::Span<const LossyEdit> edits) const;

 private:
  const Graph& graph_;
  std::vector<bool> constant_;
  std::vector<uint32_t> uses_;
  // By value.
  std::vector<std::vector<uint32_t>> readers_;
};

}  // namespace tautomer::internal

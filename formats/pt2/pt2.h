// The archives that torch.export.save writes. docs/formats.md says what is kept.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "tautomer/graph.h"
#include "tautomer/io.h"

namespace tautomer::internal::pt2 {

// The file stays open for as long as the graph, or one made from it, lives.
absl::StatusOr<Graph> Read(const std::string& path, const ReadOptions& options = {});

// `graph` must come from Read.
absl::Status Write(const Graph& graph, const std::string& path);

}  // namespace tautomer::internal::pt2

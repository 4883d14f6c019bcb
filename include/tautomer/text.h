// The text format `.tg`, which docs/tg.md describes.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "tautomer/graph.h"

namespace tautomer {

// Errors name their place as `file_name:line:column`.
//
//   ParseGraph("input x: f32[2, 3]; y = permute(x, dims=[1, 0]); output y");
absl::StatusOr<Graph> ParseGraph(absl::string_view text, absl::string_view file_name = "<text>");

// Text that parses back to the same graph, bit for bit, apart from Graph::source(). Fails only if
// the data of a constant cannot be loaded, or the text would take over 4 GiB.
absl::StatusOr<std::string> PrintGraph(const Graph& graph);

}  // namespace tautomer

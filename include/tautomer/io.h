// Graphs in files. The extension gives the format, in upper or lower case: .pt2, .onnx or .tg.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "tautomer/graph.h"

namespace tautomer {

// Every error is one line that starts with the path.
absl::StatusOr<Graph> ReadGraph(const std::string& path);

// Any graph can be written as .tg. The other formats take a graph that was read from that format,
// optimized or not. The file is replaced in one step, so a failure leaves it as it was, and it may
// be the one that the graph came from.
absl::Status WriteGraph(const Graph& graph, const std::string& path);

// Whether the extensions allow a graph read from `input_path` to be written to `output_path`.
absl::Status CheckConversion(const std::string& input_path, const std::string& output_path);

}  // namespace tautomer

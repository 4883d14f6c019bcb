// Graphs in files. The extension gives the format, in upper or lower case: .pt2, .onnx or .tg.
#pragma once

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "tautomer/graph.h"

namespace tautomer {

struct ReadOptions {
  // Those of Profile::axis_signatures. A .pt2 does not say what a custom operator does, so one
  // that is not listed here is taken to have effects, and stays as and where it is.
  std::map<std::string, std::string> axis_signatures;
};

// Every error is one line that starts with the path.
absl::StatusOr<Graph> ReadGraph(const std::string& path, const ReadOptions& options = {});

// Any graph can be written as .tg. The other formats take a graph that was read from that format,
// optimized or not. The file is replaced in one step, so a failure leaves it as it was, and it may
// be the one that the graph came from.
absl::Status WriteGraph(const Graph& graph, const std::string& path);

// Whether the extensions allow a graph read from `input_path` to be written to `output_path`.
absl::Status CheckConversion(const std::string& input_path, const std::string& output_path);

}  // namespace tautomer

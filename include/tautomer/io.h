// Graphs in files. The extension gives the format, in upper or lower case: .pt2, .onnx or .tg.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tautomer/graph.h"

namespace tautomer {

struct ReadOptions {
  // Those of Profile::axis_signatures. A .pt2 does not say what a custom operator does, so one
  // that is not listed here is taken to have effects, and stays as and where it is.
  std::map<std::string, std::string> axis_signatures;
  // For ONNX: by name, the shapes that inputs are to be declared with from now on.
  std::map<std::string, Ints> input_shapes;
  // For ONNX, with Options::exact: no layout changes the order in which a runtime adds floats up.
  bool exact = false;
  // By name, or for an output by position: how the caller has it from now on, as in "nhwc,int8".
  // See docs/cli.md.
  std::map<std::string, std::string> inputs_as;
  std::map<std::string, std::string> outputs_as;
};

// Every error is one line that starts with the path.
absl::StatusOr<Graph> ReadGraph(const std::string& path, const ReadOptions& options = {});

// Any graph can be written as .tg. The other formats take a graph that was read from that format,
// optimized or not. The file is replaced in one step, so a failure leaves it as it was, and it may
// be the one that the graph came from.
absl::Status WriteGraph(const Graph& graph, const std::string& path);

// Whether the extensions allow a graph read from `input_path` to be written to `output_path`.
absl::Status CheckConversion(const std::string& input_path, const std::string& output_path);

// Nodes of one operator that the optimizer could not look into, for one reason.
struct OpaqueNodes {
  std::string op;
  int64_t count = 0;
  std::string reason;
};

// A graph's nodes as its file has them, where one of the graph's may be several, or none.
struct Census {
  // With those of bodies and functions.
  int64_t nodes_before = 0;
  int64_t nodes_after = 0;
  // The input's nodes that are no constants, with those of a function once for each call.
  int64_t operations = 0;
  // Those among them that are opaque. The most come first.
  std::vector<OpaqueNodes> opaque;
};

// For a graph that was read from ONNX, and can be written to it.
std::optional<Census> TakeCensus(const Graph& graph);

}  // namespace tautomer

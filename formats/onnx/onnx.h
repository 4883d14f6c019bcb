// ONNX models in and out. docs/onnx.md says what is kept and what is understood.
//
//   file/    protobuf messages and external data, to and from the plain structs of model.h
//   import/  those structs to a Graph: shape inference, folding, the table of ONNX operators
//   export/  a Graph to those structs: how each operator is spelt in each opset
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "tautomer/graph.h"
#include "tautomer/io.h"

namespace tautomer::internal::onnx {

// External data is mapped, and read only when a constant's loader is called.
absl::StatusOr<Graph> Read(const std::string& path, const ReadOptions& options = {});
// External data goes to `<path>.data`. On failure no file is changed.
absl::Status Write(const Graph& graph, const std::string& path);

// The same for a serialized ModelProto. It has no folder, so tensors with external data count as
// inputs, and keep their references.
absl::StatusOr<Graph> Parse(absl::string_view bytes, const ReadOptions& options = {});
absl::StatusOr<std::string> Serialize(const Graph& graph);

// As in io.h.
std::optional<Census> TakeCensus(const Graph& graph);

}  // namespace tautomer::internal::onnx

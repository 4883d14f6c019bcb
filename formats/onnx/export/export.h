#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "formats/onnx/model.h"
#include "formats/onnx/source.h"
#include "tautomer/graph.h"

namespace tautomer::internal::onnx {

// The nodes and constants of `graph`, to be put into the source's model. Nothing for a model that
// is not rewritable.
absl::StatusOr<std::optional<Revision>> Export(const Graph& graph, const ModelSource& source);

// An empty model with the inputs and outputs of a graph that came from elsewhere.
absl::StatusOr<Model> ModelAround(const Graph& graph);

}  // namespace tautomer::internal::onnx

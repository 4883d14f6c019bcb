#pragma once

#include "absl/status/statusor.h"
#include "formats/onnx/model.h"
#include "formats/onnx/reshapes.h"
#include "tautomer/graph.h"

namespace tautomer::internal::onnx {

struct Imported {
  Graph graph;
  Reshapes reshapes;
  // The model runs only as it is.
  bool frozen = false;
};

// The graph's inputs are the model's, followed by the initializers that have no data. A node's
// `origin` is its index in the model, and its `spelling` its op_type there. An opaque node's
// operands are its inputs that are present, followed by its captures.
absl::StatusOr<Imported> Import(const Model& model);

}  // namespace tautomer::internal::onnx

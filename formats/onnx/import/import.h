#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/onnx/model.h"
#include "formats/onnx/reshapes.h"
#include "ir/size_algebra.h"
#include "tautomer/graph.h"

namespace tautomer::internal::onnx {

// What the exporter has to know of a graph's symbolic sizes.
struct SizeNotes {
  // By symbol.
  std::vector<SizeFormula> formulas;
  // By scope.
  std::vector<Reshapes> reshapes;
  // The elements of each kSizesOp, by its attribute `sizes`.
  std::map<std::string, std::vector<Size>, std::less<>> vectors;
};

struct Imported {
  Graph graph;
  SizeNotes sizes;
  // By node of the model: why it is none of the table's operators, or null.
  std::vector<const char*> reasons;
  // The model runs only as it is.
  bool frozen = false;
};

// The graph's inputs are the model's, followed by the initializers that have no data. A node's
// `origin` is its index in the model, and its `spelling` its op_type there. An opaque node's
// operands are its inputs that are present, followed by the outputs of its bodies or else by its
// captures. The nodes of all scopes are in the one graph; markers.h has what keeps them apart.
absl::StatusOr<Imported> Import(const Model& model);

}  // namespace tautomer::internal::onnx

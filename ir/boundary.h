// Inputs and outputs in the caller's layout and type. Each format adds the nodes that convert them
// to its own program, and the optimizer then cancels those against the model's.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/quantization.h"
#include "ir/shape.h"
#include "tautomer/graph.h"

namespace tautomer::internal {

struct Codes {
  DType dtype;
  Grid grid;
  Range range;
};

struct BoundaryChange {
  bool is_input;
  // Among the graph's inputs or its outputs.
  size_t position;
  std::string name;
  // The model's axes in the order in which the caller has them, or none if that is theirs.
  Ints order;
  // If the caller has codes where the model has floats.
  std::optional<Codes> codes;

  // The model's axes among the caller's.
  Ints InverseOrder() const;
};

// Each request is a name, or an output's position, with words such as "nhwc,int8".
absl::StatusOr<std::vector<BoundaryChange>> PlanBoundary(
    const Graph& graph, const std::map<std::string, std::string>& inputs,
    const std::map<std::string, std::string>& outputs);

// For a graph of no format.
absl::StatusOr<Graph> WithBoundary(const Graph& graph, absl::Span<const BoundaryChange> changes);

// The codes that all readers of `value` quantize it to, or dequantize it from.
std::optional<Codes> CodesOfReaders(const Graph& graph, ValueId value, absl::string_view op);
// The codes that `value` is dequantized from, or that it is quantized to.
std::optional<Codes> CodesOfMaker(const Graph& graph, ValueId value, absl::string_view op);

}  // namespace tautomer::internal

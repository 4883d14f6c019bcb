// How a call of the table's operators is written in ONNX.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "ir/call.h"
#include "tautomer/tensor.h"

namespace tautomer::internal::onnx {

// The ONNX nodes that compute one call.
struct NodeSequence {
  // An operand of the call, under another shape if one is given.
  struct Operand {
    size_t index;
    std::optional<Shape> shape;
  };
  // The first output of an earlier step.
  struct Earlier {
    size_t step;
  };
  // Besides those: an input that is left out, a constant, or extents as a vector of i64.
  using Input = std::variant<std::monostate, Operand, Earlier, Tensor, Shape>;

  struct Step {
    std::string op_type;
    std::vector<Input> inputs;
    Attributes attributes;
    size_t outputs = 1;
  };

  // The last one gives the call's results. A view has none.
  std::vector<Step> steps;
  // The shape that the last step gives, if it is not that of the call's result.
  std::optional<Shape> shape;
  // It needs a Reshape of the result, or of an operand that is no vector of parameters.
  bool reshapes_data = false;
  // Runtimes fuse the steps, or all but the last work on sizes.
  bool runs_as_one = false;
};

// Gives Unimplemented for a call that the opset cannot express. `preferred` is an op_type to use
// where several would do.
absl::StatusOr<NodeSequence> Spell(const Call& call, int64_t opset,
                                   absl::string_view preferred = "");

}  // namespace tautomer::internal::onnx

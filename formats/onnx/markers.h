// What the importer adds to the table's vocabulary, for the exporter to read.
#pragma once

#include "absl/strings/string_view.h"

namespace tautomer::internal::onnx {

// These are opaque, and none is a node of the model.

// Has no operands, and gives the sizes that its attribute `sizes` spells out.
inline constexpr absl::string_view kSizesOp = "onnx.sizes";
// An effect that keeps its operand in the graph, in case a size has to be read off it.
inline constexpr absl::string_view kAnchorOp = "onnx.anchor";
// Its operand, which is of the scope `from`, as a body reads it.
inline constexpr absl::string_view kCaptureOp = "onnx.capture";
// The input `index` of a body. Its operand is what the loop starts it from.
inline constexpr absl::string_view kArgumentOp = "onnx.argument";
// MatMulInteger, Cast, Mul and perhaps Add, which run as one kernel. Its operands are the four of
// the first, the scale and the bias.
inline constexpr absl::string_view kScaledProductOp = "onnx.MatMulIntegerToFloat";

// The scope of an effect, a capture or an argument, if that is not the main graph. Any other node
// is written in each scope that needs it.
inline constexpr absl::string_view kScopeAttribute = "onnx_scope";
// On a loop whose body rounds floats to steps. It then has a first result of type bool that is not
// written. That makes it such a step itself, so that no trip's result is rounded in another way.
inline constexpr absl::string_view kStepsAttribute = "onnx_steps";

// A string attribute on an operator that stands for several nodes which runtimes fuse. It gives
// those nodes in prefix notation: `$0` is an operand, and ReduceMean spans the last `rank` axes.
//
//   "Mul Mul $0 Add Erf Div $0 1.4142135381698608 1 0.5"
inline constexpr absl::string_view kFormulaAttribute = "onnx_formula";

// On a matmul: a bit for each operand whose Transpose it has taken in, as ONNX Runtime does. No
// other operand of a batch of products is read transposed: an attention is fused only with its keys
// in one Transpose, and a transposed first operand can halve the speed.
inline constexpr absl::string_view kTransposeAttribute = "onnx_transpose";

inline int FormulaArity(absl::string_view op_type) {
  for (absl::string_view binary : {"Add", "Sub", "Mul", "Div", "Pow"}) {
    if (op_type == binary) return 2;
  }
  return 1;
}

}  // namespace tautomer::internal::onnx

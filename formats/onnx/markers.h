// What the importer adds to the table's vocabulary, for the exporter to read.
#pragma once

#include "absl/strings/string_view.h"

namespace tautomer::internal::onnx {

// An opaque operator whose result is made of extents. Element i is `factors[i]` times, for every
// triple (i, operand, axis) in `terms`, that operand's extent along that axis.
inline constexpr absl::string_view kSizesOp = "onnx.sizes";

// A string attribute on an operator that stands for several nodes which runtimes fuse. It gives
// those nodes in prefix notation: `$0` is an operand, and ReduceMean spans the last `rank` axes.
//
//   "Mul Mul $0 Add Erf Div $0 1.4142135381698608 1 0.5"
inline constexpr absl::string_view kFormulaAttribute = "onnx_formula";

inline int FormulaArity(absl::string_view op_type) {
  for (absl::string_view binary : {"Add", "Sub", "Mul", "Div", "Pow"}) {
    if (op_type == binary) return 2;
  }
  return 1;
}

}  // namespace tautomer::internal::onnx

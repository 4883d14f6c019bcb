#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"
#include "tautomer/type.h"

namespace tautomer::internal::onnx {

// Whether that opset allows the operator on `dtype`, and ONNX Runtime's CPU provider runs it.
// For QuantizeLinear and DequantizeLinear this is the type of the codes.
bool HasKernel(absl::string_view op_type, DType dtype, int64_t opset);

// ONNX Runtime has no Reshape, Identity or Shape for these.
inline bool IsPacked(DType dtype) { return dtype == DType::kInt4 || dtype == DType::kUint4; }

}  // namespace tautomer::internal::onnx

// The small tensors that ONNX takes in place of attributes.
#pragma once

#include "absl/types/span.h"
#include "ir/elements.h"
#include "ir/fold.h"
#include "ir/interpreter/arithmetic.h"
#include "tautomer/attributes.h"
#include "tautomer/tensor.h"

namespace tautomer::internal::onnx {

inline Tensor IntVector(absl::Span<const int64_t> values) {
  return FromInts({DType::kInt64, {static_cast<int64_t>(values.size())}}, values);
}

// `number` is a bool, an integer or a float.
inline Tensor ScalarTensor(DType dtype, const Attribute& number) {
  return ScalarAttribute({{"", number}}, "", dtype);
}

}  // namespace tautomer::internal::onnx

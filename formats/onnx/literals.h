// The small tensors that ONNX takes in place of attributes.
#pragma once

#include <memory>
#include <utility>

#include "absl/types/span.h"
#include "ir/elements.h"
#include "tautomer/attributes.h"
#include "tautomer/tensor.h"

namespace tautomer::internal::onnx {

inline Tensor IntVector(absl::Span<const int64_t> values) {
  return FromInts({DType::kInt64, {static_cast<int64_t>(values.size())}}, values);
}

// `number` is a bool, an integer or a float.
inline Tensor ScalarTensor(DType dtype, const Attribute& number) {
  const Attributes holder = {{"", number}};
  return std::holds_alternative<double>(number) ? FromDoubles({dtype}, {holder.GetFloat("")})
                                                : FromInts({dtype}, {holder.GetInt("")});
}

inline std::shared_ptr<const TensorLoader> LoaderOf(Tensor tensor) {
  return std::make_shared<TensorLoader>([tensor = std::move(tensor)] { return tensor; });
}

}  // namespace tautomer::internal::onnx

#include "formats/onnx/model.h"

#include <algorithm>
#include <utility>

namespace tautomer::internal::onnx {
namespace {

constexpr std::pair<int, DType> kDTypeCodes[] = {
    {1, DType::kFloat32},   {2, DType::kUint8},    {3, DType::kInt8},    {4, DType::kUint16},
    {5, DType::kInt16},     {6, DType::kInt32},    {7, DType::kInt64},   {9, DType::kBool},
    {10, DType::kFloat16},  {11, DType::kFloat64}, {12, DType::kUint32}, {13, DType::kUint64},
    {16, DType::kBFloat16}, {21, DType::kUint4},   {22, DType::kInt4},
};

}  // namespace

DType DTypeOfCode(int64_t code) {
  for (const auto& [known, dtype] : kDTypeCodes) {
    if (known == code) return dtype;
  }
  return DType::kUnknown;
}

int CodeOfDType(DType dtype) {
  for (const auto& [code, known] : kDTypeCodes) {
    if (known == dtype) return code;
  }
  return 0;
}

int Model::CommonScope(int a, int b) const {
  while (a != b) (a > b ? a : b) = scopes[std::max(a, b)].parent;
  return a;
}

}  // namespace tautomer::internal::onnx

#include "formats/onnx/export/kernels.h"

#include <algorithm>

namespace tautomer::internal::onnx {
namespace kernel_table {

using enum DType;

template <typename... DTypes>
constexpr uint32_t Of(DTypes... dtypes) {
  return ((1U << static_cast<int>(dtypes)) | ...);
}

constexpr uint32_t kNibbles = Of(kInt4, kUint4);
constexpr uint32_t kBytes = Of(kInt8, kUint8);
constexpr uint32_t kShorts = Of(kInt16, kUint16);
constexpr uint32_t kWide = Of(kInt32, kInt64, kFloat64);
constexpr uint32_t kAny = kBytes | kShorts | kWide | Of(kBool, kUint32, kUint64);

struct Row {
  absl::string_view op_type;
  int64_t since;
  uint32_t dtypes;
};

// Beyond f32 and f16, for the operators that rules move to other element types.
constexpr Row kRows[] = {
    {"Transpose", 11, kAny},
    {"Transpose", 13, Of(kBFloat16)},
    {"Slice", 11, kAny},
    {"Split", 11, kAny},
    {"Concat", 11, kAny},
    {"Gather", 11, kAny},
    {"GatherElements", 11, kAny},
    {"Expand", 11, kAny},
    {"Tile", 11, kAny},
    {"Cast", 11, kAny},
    {"Pad", 11, kBytes | kWide},
    {"DepthToSpace", 11, kBytes | Of(kFloat64)},
    {"SpaceToDepth", 11, kBytes | Of(kFloat64)},
    {"Resize", 11, kBytes | Of(kInt32)},
    {"MaxPool", 12, kBytes},
    {"ReduceMax", 12, kBytes | kWide},
    {"ReduceMin", 12, kBytes | kWide},
    {"ArgMax", 11, kBytes | Of(kInt32)},
    {"ArgMin", 11, kBytes | Of(kInt32)},
    {"Clip", 12, kBytes | kWide},
    {"Max", 12, kBytes | kWide},
    {"Min", 12, kBytes | kWide},
    {"Relu", 14, Of(kInt8, kInt32)},
    {"Abs", 11, kBytes | kShorts | kWide},
    {"QuantizeLinear", 11, kBytes},
    {"QuantizeLinear", 21, kNibbles | kShorts},
    {"DequantizeLinear", 11, kBytes | Of(kInt32)},
    {"DequantizeLinear", 21, kNibbles | kShorts},
};

}  // namespace kernel_table

bool HasKernel(absl::string_view op_type, DType dtype, int64_t opset) {
  // Where it lacks a kernel for f16, ONNX Runtime converts to f32 and back.
  if (dtype == DType::kFloat32 || dtype == DType::kFloat16) return true;
  return std::ranges::any_of(kernel_table::kRows, [&](const kernel_table::Row& row) {
    return row.op_type == op_type && row.since <= opset && (row.dtypes & kernel_table::Of(dtype));
  });
}

}  // namespace tautomer::internal::onnx

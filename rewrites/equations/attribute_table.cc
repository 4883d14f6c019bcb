#include "rewrites/equations/attribute_table.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "ir/text/literals.h"

namespace tautomer::internal {
namespace {

struct AttributeRow {
  const char* names;
  const char* values;
  const char* ops;
};

constexpr char kBinaryOperators[] =
    "add sub rsub mul div pow fmod remainder maximum minimum eq ne lt le gt ge";
constexpr char kFlag[] = "false true";
constexpr char kAnyAxis[] = "[] -1 -2 -3";

// clang-format off
constexpr AttributeRow kAttributeRows[] = {
    {"other",          "[]",                   kBinaryOperators},
    {"axis",           kAnyAxis,               kBinaryOperators},
    {"axis",           kAnyAxis,               "slice select cat stack take gather flip prelu batch_norm argmax argmin softmax log_softmax cumsum glu sort"},
    {"axes",           "[] [-1] [-2] [-2,-1] [-3,-1]", "sum mean var amax amin any all extent"},
    {"keepdim",        kFlag,                  "sum mean var amax amin any all argmax argmin"},
    {"dims",           "[] [1,0] [0,2,1] [1,2,0] [2,0,1] [0,2,3,1]", "permute"},
    {"start",          "0 1 2",                "slice"},
    {"stop",           "[] 1 2 3",             "slice"},
    {"step",           "1 2",                  "slice"},
    {"index",          "[] 0 1",               "select"},
    {"pads",           "0 [1,0] [1,1,0,1] [1,1,1,1]", "pad conv max_pool avg_pool"},
    {"value",          "0",                    "pad masked_fill"},
    {"type",           "[] []",                "cast quantize"},
    {"scale",          "[]",                   "quantize dequantize"},
    {"zero_point",     "0 0 3",                "quantize dequantize"},
    {"quant_min",      "[] 1",                 "quantize dequantize"},
    {"quant_max",      "[] 7",                 "quantize dequantize"},
    {"rounding",       R"([] "divide")",       "quantize"},
    {"rounding_mode",  R"([] "trunc" "floor")", "div"},
    {"approximate",    R"("none" "tanh")",     "gelu"},
    {"alpha",          "1",                    "add sub rsub elu"},
    {"alpha",          "0.16666666666666666",  "hardsigmoid"},
    {"beta",           "0.5",                  "hardsigmoid"},
    {"beta",           "1",                    "softplus"},
    {"threshold",      "20",                   "softplus"},
    {"scale input_scale", "1",                 "elu"},
    {"negative_slope", "0.01",                 "leaky_relu"},
    {"min",            "-inf",                 "clamp"},
    {"max",            "inf",                  "clamp"},
    {"min",            "-1",                   "hardtanh"},
    {"max",            "1",                    "hardtanh"},
    {"correction",     "1",                    "var"},
    {"descending",     kFlag,                  "sort"},
    {"eps",            "1e-5",                 "batch_norm layer_norm rms_norm group_norm instance_norm"},
    {"rank",           "1 2",                  "layer_norm rms_norm"},
    {"transpose_a transpose_b", kFlag,         "matmul"},
    {"groups",         "1 2",                  "conv group_norm"},
    {"kernel",         "[] [2] [2,2] [3,1]",   "max_pool avg_pool"},
    {"stride",         "[] [2] [1,1] [2,1]",   "max_pool avg_pool"},
    {"stride",         "1 [2] [2,1]",          "conv"},
    {"dilation",       "1 [1,2]",              "conv max_pool"},
    {"output_padding", "0 [0,0] [1,0]",        "conv"},
    {"transposed",     kFlag,                  "conv"},
    {"channels_last",  kFlag,                  "conv max_pool avg_pool group_norm instance_norm"},
    {"ceil_mode",      kFlag,                  "max_pool avg_pool"},
    {"count_include_pad", "true false",        "avg_pool"},
};
// clang-format on

}  // namespace

absl::Span<const AttributeInfo> AttributesOf(absl::string_view op) {
  static const auto* const by_op = [] {
    auto* map = new absl::flat_hash_map<absl::string_view, std::vector<AttributeInfo>>();
    for (const AttributeRow& row : kAttributeRows) {
      std::vector<Attribute> values;
      for (Scanner scanner(row.values, ""); !scanner.AtEndOfStatement();) {
        values.push_back(*ParseAttribute(scanner));
      }
      for (absl::string_view owner : absl::StrSplit(row.ops, ' ')) {
        for (absl::string_view name : absl::StrSplit(row.names, ' ')) {
          (*map)[owner].push_back({std::string(name), values});
        }
      }
    }
    return map;
  }();
  const auto found = by_op->find(op);
  return found == by_op->end() ? absl::Span<const AttributeInfo>() : found->second;
}

const AttributeInfo* FindAttribute(absl::string_view op, absl::string_view name) {
  const absl::Span<const AttributeInfo> all = AttributesOf(op);
  const auto* found = std::ranges::find(all, name, &AttributeInfo::name);
  return found == all.end() ? nullptr : found;
}

bool IsMask(absl::string_view op, size_t operand) {
  return op == (operand == 0 ? "where" : "masked_fill") || absl::StartsWith(op, "logical_") ||
         op == "any" || op == "all";
}

std::vector<DType> ElementTypes() {
  std::vector<DType> types = {DType::kFloat32};
  for (int i = static_cast<int>(DType::kFloat64); i > 0; --i) {
    if (static_cast<DType>(i) != DType::kFloat32) types.push_back(static_cast<DType>(i));
  }
  return types;
}

}  // namespace tautomer::internal

#include "rewrites/equations/attribute_table.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "ir/operators.h"
#include "ir/text/literals.h"

namespace tautomer::internal {
namespace {

struct AttributeRow {
  const char* names;
  const char* values;
  const char* ops;
};

constexpr char kFlag[] = "false true";
constexpr char kAnyAxes[] = "[] [-1] [-2] [-2,-1] [-3,-1]";
constexpr char kAnyAxis[] = "[] -1 -2 -3";

// Pointwise operators and reductions have theirs from their schemas.
// clang-format off
constexpr AttributeRow kAttributeRows[] = {
    {"axis",           kAnyAxis,               "slice select cat stack take gather flip prelu batch_norm argmax argmin softmax log_softmax cumsum glu sort"},
    {"axes",           kAnyAxes,               "extent"},
    {"keepdim",        kFlag,                  "argmax argmin"},
    {"dims",           "[] [1,0] [0,2,1] [1,2,0] [2,0,1] [0,2,3,1]", "permute"},
    {"start",          "0 1 2",                "slice"},
    {"stop",           "[] 1 2 3",             "slice"},
    {"step",           "1 2",                  "slice"},
    {"index",          "[] 0 1",               "select"},
    {"pads",           "0 [1,0] [1,1,0,1] [1,1,1,1]", "pad conv max_pool avg_pool"},
    {"value",          "0",                    "pad"},
    {"type",           "[] []",                "cast quantize"},
    {"scale",          "[]",                   "quantize dequantize"},
    {"zero_point",     "0 0 3",                "quantize dequantize"},
    {"quant_min",      "[] 1",                 "quantize dequantize"},
    {"quant_max",      "[] 7",                 "quantize dequantize"},
    {"rounding",       R"([] "divide")",       "quantize"},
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

std::vector<Attribute> ParseValues(absl::string_view text) {
  std::vector<Attribute> values;
  for (Scanner scanner(text, ""); !scanner.AtEndOfStatement();)
    values.push_back(*ParseAttribute(scanner));
  return values;
}

std::vector<AttributeInfo> AttributesOfSchema(const OperatorInfo& info) {
  std::vector<AttributeInfo> all;
  if (info.takes_scalar()) all = {{"other", {Ints()}}, {"axis", ParseValues(kAnyAxis)}};
  if (info.form == Form::kReduce)
    all = {{"axes", ParseValues(kAnyAxes)}, {"keepdim", ParseValues(kFlag)}};
  for (const Setting& setting : SettingsOf(info, {})) {
    std::vector<Attribute>& values =
        all.emplace_back(AttributeInfo{std::string(setting.name)}).values;
    if (setting.choices.empty()) values.push_back(setting.value);
    for (absl::string_view choice : setting.choices) {
      values.push_back(choice.empty() ? Attribute(Ints()) : std::string(choice));
    }
  }
  return all;
}

}  // namespace

absl::Span<const AttributeInfo> AttributesOf(absl::string_view op) {
  static const auto* const by_op = [] {
    auto* map = new absl::flat_hash_map<absl::string_view, std::vector<AttributeInfo>>();
    for (const OperatorInfo& info : AllOperators()) {
      const bool ordinary = info.form == Form::kPointwise || info.form == Form::kReduce;
      if (ordinary) (*map)[info.name] = AttributesOfSchema(info);
    }
    for (const AttributeRow& row : kAttributeRows) {
      for (absl::string_view owner : absl::StrSplit(row.ops, ' ')) {
        for (absl::string_view name : absl::StrSplit(row.names, ' ')) {
          (*map)[owner].push_back({std::string(name), ParseValues(row.values)});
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

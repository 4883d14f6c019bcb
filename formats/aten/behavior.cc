#include "formats/aten/behavior.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "formats/aten/spelling.h"
#include "formats/aten/strides.h"
#include "ir/axes/notation.h"

namespace tautomer::internal::aten {
namespace {

using Operands = Behavior::Operands;
using NameSet = absl::flat_hash_set<absl::string_view>;

const NameSet& NamesIn(absl::string_view words) { return *new NameSet(absl::StrSplit(words, ' ')); }

// Each of these three lists holds operators that have no effect and give new tensors.
bool IsPointwise(absl::string_view name) {
  static const NameSet& names = NamesIn(
      "__and__ __or__ __xor__ acos acosh addcdiv addcmul asin asinh atan atan2 atanh bitwise_and "
      "bitwise_not bitwise_or bitwise_xor celu clamp clamp_max clamp_min copysign cosh erfc erfinv "
      "exp2 expm1 floor_divide frac hardshrink hypot log10 log1p log2 logaddexp logical_xor "
      "pow selu sinh softshrink tan trunc where xlogy");
  return names.contains(name);
}

bool KeepsContiguity(absl::string_view name) {
  static const NameSet& names = NamesIn(
      "_safe_softmax _weight_norm arange argsort baddbmm channel_shuffle col2im cumprod empty_like "
      "eye flip grid_sampler grid_sampler_2d im2col index index_add index_copy index_put "
      "linalg_vector_norm linspace log_sigmoid logsumexp masked_fill masked_scatter new_empty "
      "one_hot outer prod roll scaled_dot_product_attention scatter scatter_add scatter_reduce "
      "select_scatter std topk tril triu var_mean");
  return names.contains(name);
}

bool IsPure(absl::string_view name) {
  static const NameSet& names = NamesIn(
      "_cdist_forward _fft_c2c _fft_c2r _fft_r2c _native_batch_norm_legit "
      "_upsample_bicubic2d_aa _upsample_bilinear2d_aa adaptive_max_pool1d adaptive_max_pool2d "
      "cosine_similarity diff empty gru isfinite lerp logit lstm nan_to_num norm sym_numel "
      "sym_size threshold");
  return names.contains(name);
}

// These have no effect either, and may give a view of their first operand.
bool IsView(absl::string_view name) {
  static const NameSet& names =
      NamesIn("diagonal tensor_split unbind unfold view view_as_complex view_as_real");
  return names.contains(name);
}

bool IsQuantizationLibrary(absl::string_view target) {
  return absl::StartsWith(target, "quantized_decomposed.") ||
         absl::StartsWith(target, "torchao.") || absl::StartsWith(target, "quant.");
}

// PyTorch's and ExecuTorch's own libraries declare what their operators do. Others may not.
bool IsWellKnown(absl::string_view target) {
  static const NameSet& libraries = NamesIn(
      "aten cadence cortex_m dim_order_ops et_vk executorch_prim llama prims qnn qti_aisw quant "
      "quantized quantized_decomposed torchao torchvision tosa");
  return libraries.contains(target.substr(0, target.find('.')));
}

bool ViewsOrCopies(const Node& node) {
  if (const Overload* spelling = FindSpelling(node.target)) {
    return spelling->Has(Overload::kAliases) &&
           (spelling->op == "view" || spelling->op == "clone" || spelling->op == "cast");
  }
  return absl::StartsWith(node.target, "aten.view");
}

bool IsSet(const Node& node, absl::string_view name) {
  const Argument* argument = FindArgument(node, name);
  return argument != nullptr && (argument->kind == Argument::Kind::kValue ||
                                 argument->integer != 0 || argument->real != 0);
}

// Whether it writes to an operand other than the first, or though its name does not say so.
bool WritesQuietly(const Node& node, absl::string_view name, absl::string_view overload) {
  const bool updates_statistics = IsSet(node, "running_mean") &&
                                  !absl::EndsWith(name, "functional") &&
                                  (IsSet(node, "training") || IsSet(node, "use_input_stats") ||
                                   absl::EndsWith(name, "with_update"));
  return overload == "out" || absl::EndsWith(overload, "_out") || updates_statistics ||
         std::ranges::any_of(
             node.arguments,
             [](const NamedArgument& argument) { return argument.name == "out"; }) ||
         absl::StartsWith(name, "rrelu_with_noise") || absl::StartsWith(name, "_fused_") ||
         absl::StartsWith(name, "_amp_") || absl::EndsWith(name, "_helper") ||
         absl::EndsWith(name, "_inplace");
}

// An operator with several results has no argument named `out`. Its destinations are passed by
// name, as few other tensors are.
bool MayHaveDestination(const Node& node) {
  return std::ranges::any_of(node.arguments, [](const NamedArgument& argument) {
    return argument.keyword && argument.argument.kind == Argument::Kind::kValue;
  });
}

Behavior BehaviorOfAten(const Node& node, absl::string_view name, absl::string_view overload) {
  const Overload* spelling = FindSpelling(node.target);
  const bool special = absl::StartsWith(name, "__");
  if (WritesQuietly(node, name, overload)) return {true, Operands::kAll, Operands::kAll};
  if (name == "set_" || name == "set_data" || name == "resize_" || name == "as_strided_") {
    return {true, Operands::kAll, Operands::kAll, true};
  }
  const bool random = IsSet(node, "train") || IsSet(node, "dropout_p");
  if (special ? absl::StartsWith(name, "__i")
              : absl::EndsWith(name, "_") && (random || !spelling)) {
    return {true, Operands::kFirst, Operands::kFirst};
  }
  if (absl::StartsWith(name, "as_strided") || absl::StartsWith(name, "_reshape_alias") ||
      name == "sym_stride" || name == "sym_storage_offset" || name == "sym_is_contiguous") {
    return {.aliases = Operands::kFirst, .reads_memory = true};
  }
  if (spelling != nullptr && spelling->Has(Overload::kAliases)) return {random, Operands::kFirst};
  if (IsPointwise(name) && node.target != "aten.where.default") {
    return {.strides = Behavior::Strides::kPointwise};
  }
  if (spelling == nullptr && node.results.size() > 1 && MayHaveDestination(node)) {
    return {true, Operands::kAll, Operands::kAll};
  }
  if (KeepsContiguity(name)) return {.effect = random, .strides = Behavior::Strides::kPlain};
  if (spelling != nullptr || IsPure(name)) return {.effect = random};
  if (IsView(name)) return {.aliases = Operands::kFirst};
  if (name == "einsum") return {.aliases = Operands::kAll};
  return {true, Operands::kAll};
}

Behavior BehaviorOfTarget(const Node& node, Dialect dialect) {
  if (absl::string_view rest = node.target; absl::ConsumePrefix(&rest, "aten.")) {
    const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(rest, '.');
    return BehaviorOfAten(node, parts.first, parts.second);
  }
  if (IsArithmetic(node.target) || FindSpelling(node.target) != nullptr ||
      (IsQuantizationLibrary(node.target) && !absl::EndsWith(node.target, "out"))) {
    return {};
  }
  return {true, Operands::kAll, dialect == Dialect::kAten ? Operands::kAll : Operands::kNone};
}

}  // namespace

Behavior BehaviorOf(const Node& node, Dialect dialect) {
  Behavior behavior = BehaviorOfTarget(node, dialect);
  const bool unknown = behavior.effect;
  const bool declared = node.attributes.Has(kAxisSignature) && node.effects <= Effects::kNone;
  const bool pure = declared || (node.effects == Effects::kNone && IsWellKnown(node.target));
  if (!absl::StartsWith(node.target, "aten.") && (pure || node.effects != Effects::kFromTarget)) {
    behavior = pure ? Behavior() : Behavior{true, Operands::kAll};
  }
  if (node.effects == Effects::kMutates && behavior.mutates == Operands::kNone) {
    behavior = {true, Operands::kAll, Operands::kAll};
  }
  if (pure && behavior.mutates == Operands::kNone) behavior.effect = false;
  behavior.effect |= node.effects == Effects::kOrdered || node.results.empty();
  if (dialect == Dialect::kEdge && behavior.mutates == Operands::kNone) {
    behavior.aliases = Operands::kNone;
  }
  // A kernel may need contiguous operands, and random numbers are drawn in the order of memory.
  const bool may_mind =
      (unknown || behavior.effect) && behavior.mutates != Operands::kFirst && !node.results.empty();
  behavior.minds_strides = behavior.reads_memory || may_mind || ViewsOrCopies(node) ||
                           node.target == "aten.native_group_norm.default";
  return behavior;
}

bool IgnoresStrides(const Node& node) {
  const Overload* spelling = FindSpelling(node.target);
  if (node.target == "aten.contiguous.default") return true;
  if (spelling == nullptr || spelling->Has(Overload::kAliases)) return false;
  if (const Argument* format = FindArgument(node, "memory_format");
      format != nullptr && format->kind == Argument::Kind::kMemoryFormat) {
    return static_cast<MemoryFormat>(format->integer) != MemoryFormat::kPreserve;
  }
  return spelling->op != "clone" && spelling->op != "full" && node.target != "aten.index.Tensor" &&
         IsAlwaysContiguous({spelling->op});
}

bool IsArithmetic(absl::string_view target) {
  return absl::StartsWith(target, "_operator.") || absl::StartsWith(target, "math.") ||
         absl::StartsWith(target, "torch.sym_") || absl::StartsWith(target, "torch._sym_");
}

absl::string_view DynamicQuantization(absl::string_view target) {
  if (!IsQuantizationLibrary(target)) return "";
  if (absl::StrContains(target, ".choose_qparams")) return "choose_qparams";
  if (FindSpelling(target) != nullptr) return "";
  if (absl::StrContains(target, ".quantize_")) return "quantize_dynamic";
  return absl::StrContains(target, ".dequantize_") ? "dequantize_dynamic" : "";
}

}  // namespace tautomer::internal::aten

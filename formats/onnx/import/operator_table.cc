#include "formats/onnx/import/operator_table.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "formats/onnx/synonyms.h"

namespace tautomer::internal::onnx {
namespace {

constexpr absl::string_view kReduceAttributes = "axes keepdims noop_with_empty_axes";

// The operators that are irregular or stay opaque. The others are synonyms of the table's.
// clang-format off
constexpr KnownOperator kKnownOperators[] = {
    // op_type            since inputs attributes             if it stays opaque  in the table's operators
    {"Constant",              11, 0, "value value_float value_floats value_int value_ints",
                                                              OutlineConstant,    TranslateConstant},
    {"ConstantOfShape",       11, 1, "value",                 OutlineFilled,      TranslateFilled},
    {"Range",                 11, 3, "stash_type",            OutlineRange,       TranslateRange},
    {"Shape",                 11, 1, "start end",             OutlineShape,       TranslateShape},
    {"Size",                  11, 1, "",                      OutlineShape,       TranslateShape},
    {"ScatterND",             11, 3, "reduction",             OutlineSame,        TranslateScatter},
    {"ReduceProd",            11, 1, kReduceAttributes,       OutlineReduce,      TranslateProduct},

    {"Identity",              11, 1, "",                      OutlineSame,        TranslateIdentity},
    {"Dropout",               11, 1, "ratio seed",            OutlineSame,        TranslateIdentity},
    {"Reshape",               11, 2, "allowzero",             OutlineReshape,     TranslateReshape},
    {"Flatten",               11, 1, "axis",                  OutlineElements,    TranslateFlatten},
    {"Squeeze",               11, 1, "axes",                  OutlineElements,    TranslateSqueeze},
    {"Unsqueeze",             11, 1, "axes",                  OutlineElements,    TranslateUnsqueeze},
    {"Transpose",             11, 1, "perm",                  OutlineRank,        TranslateTranspose},
    {"DepthToSpace SpaceToDepth", 11, 1, "blocksize mode",    OutlineRank,        TranslateBlocks},
    {"Expand",                11, 2, "",                      OutlineExpand,      TranslateExpand},
    {"Tile",                  11, 2, "",                      OutlineRank,        TranslateTile},
    {"Slice",                 11, 3, "",                      OutlineSlice,       TranslateSlice},
    {"Split",                 11, 1, "axis split num_outputs", OutlineSplit,      TranslateSplit},
    {"Concat",                11, 1, "axis",                  OutlineConcat,      TranslateConcat},
    {"Pad",                   11, 2, "mode",                  OutlinePad,         TranslatePad},
    {"Gather GatherElements", 11, 2, "axis",                  OutlineGather,      TranslateGather},
    {"GatherND",              11, 2, "batch_dims",            OutlineGather},
    {"ScatterElements",       11, 3, "axis reduction",        OutlineSame},
    {"TensorScatter",         24, 2, "axis mode",             OutlineSame},
    {"Trilu",                 14, 1, "upper",                 OutlineSame},
    {"ReverseSequence",       11, 2, "batch_axis time_axis",  OutlineSame},
    {"NonZero",               11, 1, "",                      OutlineNonZero},
    {"TopK",                  11, 2, "axis largest sorted",   OutlineTopK},

    {"QuantizeLinear",        11, 2, "axis block_size output_dtype precision saturate",
                                                              OutlineQuantize,    TranslateQuantization},
    {"DequantizeLinear",      11, 2, "axis block_size output_dtype",
                                                              OutlineDequantize,  TranslateQuantization},
    {"DynamicQuantizeLinear", 11, 1, "",                      OutlineDynamicQuantize},
    {"Cast",                  11, 1, "to saturate round_mode", OutlineCast,       TranslateCast},
    {"CastLike",              15, 2, "saturate round_mode",   OutlineCast,        TranslateCast},

    {"Mod",                   11, 2, "fmod",                  OutlineBroadcast,   TranslatePointwise},
    {"Max Min",               11, 1, "",                      OutlineBroadcast,   TranslatePointwise},
    {"Where",                 11, 3, "",                      OutlineWhere,       TranslatePointwise},
    {"Swish",                 24, 1, "alpha",                 OutlineBroadcast,   TranslatePointwise},
    {"Sum Mean Softsign Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh", 11, 1, "", OutlineBroadcast},
    {"Xor",                   11, 2, "",                      OutlineBroadcast},
    {"BitShift",              11, 2, "direction",             OutlineBroadcast},
    {"BitwiseAnd BitwiseOr BitwiseXor", 18, 2, "",            OutlineBroadcast},
    {"BitwiseNot",            18, 1, "",                      OutlineBroadcast},
    {"Selu",                  11, 1, "alpha gamma",           OutlineBroadcast},
    {"Celu",                  12, 1, "alpha",                 OutlineBroadcast},
    {"ThresholdedRelu",       11, 1, "alpha",                 OutlineBroadcast},
    {"Shrink",                11, 1, "bias lambd",            OutlineBroadcast},
    {"Expm1 Log1p",           29, 1, "",                      OutlineBroadcast},
    {"Clip",                  11, 1, "",                      OutlineSame,        TranslateClip},
    {"PRelu",                 11, 2, "",                      OutlineSame,        TranslatePrelu},

    {"ReduceL1 ReduceLogSum ReduceLogSumExp ReduceSumSquare", 11, 1, kReduceAttributes, OutlineReduce},
    {"ArgMax ArgMin",         11, 1, "axis keepdims select_last_index", OutlineReduce, TranslateArgReduce},
    {"Softmax LogSoftmax",    11, 1, "axis",                  OutlineSame,        TranslateSoftmax},
    {"Hardmax",               11, 1, "axis",                  OutlineSame},
    {"CumSum",                11, 2, "exclusive reverse",     OutlineSame,        TranslateCumSum},
    {"LayerNormalization",    17, 2, "axis epsilon stash_type", OutlineSame,      TranslateRowNorm},
    {"RMSNormalization",      23, 2, "axis epsilon stash_type", OutlineSame,      TranslateRowNorm},
    {"BatchNormalization",    11, 5, "epsilon momentum training_mode", OutlineSame, TranslateChannelNorm},
    {"InstanceNormalization", 11, 3, "epsilon",               OutlineSame,        TranslateChannelNorm},
    {"GroupNormalization",    18, 3, "epsilon num_groups stash_type", OutlineSame, TranslateChannelNorm},
    {"LpNormalization",       11, 1, "axis p",                OutlineSame},
    {"MeanVarianceNormalization", 11, 1, "axes epsilon",      OutlineSame},
    {"LRN",                   11, 1, "alpha beta bias size",  OutlineSame},
    {"RotaryEmbedding",       23, 3, "interleaved num_heads rotary_embedding_dim", OutlineSame},
    {"Attention",             23, 3, "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap "
                                     "softmax_precision",     OutlineAttention},

    {"MatMul",                11, 2, "",                      OutlineMatmul,      TranslateMatmul},
    {"MatMulInteger",         11, 2, "",                      OutlineMatmul},
    {"QLinearMatMul",         11, 8, "",                      OutlineMatmul},
    {"Gemm",                  11, 2, "alpha beta transA transB", OutlineGemm,     TranslateGemm},
    {"Einsum",                12, 1, "equation",              OutlineEinsum},
    {"RNN",                   11, 3, "direction hidden_size layout", OutlineRecurrent},
    {"LSTM",                  11, 3, "direction hidden_size layout input_forget", OutlineRecurrent},
    {"GRU",                   11, 3, "direction hidden_size layout linear_before_reset", OutlineRecurrent},

    {"Conv",                  11, 2, "auto_pad dilations group kernel_shape pads strides",
                                                              OutlineWindow,      TranslateWindow},
    {"ConvInteger",           11, 2, "auto_pad dilations group kernel_shape pads strides", OutlineWindow},
    {"QLinearConv",           11, 8, "auto_pad dilations group kernel_shape pads strides", OutlineWindow},
    {"ConvTranspose",         11, 2, "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
                                                              OutlineWindow,      TranslateWindow},
    {"MaxPool",               11, 1, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides",
                                                              OutlineWindow,      TranslateWindow},
    {"AveragePool",           11, 1, "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
                                                              OutlineWindow,      TranslateWindow},
    {"LpPool",                11, 1, "auto_pad ceil_mode dilations kernel_shape p pads strides", OutlineWindow},
    {"GlobalAveragePool GlobalMaxPool", 11, 1, "",            OutlineGlobalPool,  TranslateGlobalPool},
    {"GlobalLpPool",          11, 1, "p",                     OutlineGlobalPool},
    {"Resize",                11, 1, "antialias coordinate_transformation_mode cubic_coeff_a exclude_outside "
                                     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
                                                              OutlineResize,      TranslateResize},
    {"GridSample",            16, 2, "align_corners mode padding_mode", OutlineGridSample},
    {"STFT",                  17, 2, "onesided",              OutlineFourier},
    {"RandomNormalLike RandomUniformLike Bernoulli", 11, 1, "dtype high low mean scale seed", OutlineRandom},

    {"ms.Gelu ms.QuickGelu",  11, 1, "alpha",                 OutlineBroadcast},
    {"ms.FastGelu ms.BiasGelu", 11, 1, "",                    OutlineSame},
    {"SimplifiedLayerNormalization", 11, 2, "axis epsilon stash_type", OutlineSame},
    {"ms.SkipLayerNormalization ms.SkipSimplifiedLayerNormalization", 11, 3, "epsilon", OutlineSkipNorm},
    {"ms.EmbedLayerNormalization", 11, 1, "epsilon mask_index_type", OutlineEmbedNorm},
    {"ms.RotaryEmbedding",    11, 4, "interleaved is_packed_batching num_heads rotary_embedding_dim scale", OutlineSame},
    {"ms.Attention ms.MultiHeadAttention ms.GroupQueryAttention", 11, 1,
     "do_rotary kv_num_heads local_window_size mask_filter_value num_heads past_present_share_buffer "
     "qkv_hidden_sizes rotary_embedding_dim rotary_interleaved scale smooth_softmax softcap unidirectional",
                                                              OutlineFusedAttention},
    {"ms.MatMulNBits",        11, 3, "K N accuracy_level bits block_size", OutlinePackedMatmul},
    {"ms.MatMulIntegerToFloat", 11, 4, "",                    OutlineMatmul},
    {"ms.DynamicQuantizeMatMul", 11, 3, "",                   OutlineMatmul},
    {"ms.FusedMatMul",        11, 2, "alpha transA transB transBatchA transBatchB", OutlineMatmul},
    {"ms.DynamicQuantizeLSTM", 11, 3, "direction hidden_size input_forget", OutlineRecurrent},
};
// clang-format on

// An ordinary operator of the table, as its schema spells it.
KnownOperator KnownSynonym(const Synonym& synonym) {
  const OperatorInfo& info = *synonym.info;
  if (info.form == Form::kReduce)
    return {"", synonym.since, 1, kReduceAttributes, OutlineReduce, TranslateReduce};
  return {"",
          synonym.since,
          static_cast<size_t>(info.max_operands),
          "",
          info.Has(kPredicate) ? OutlinePredicate : OutlineBroadcast,
          TranslatePointwise};
}

bool HasOnly(const Operation& node, absl::string_view names) {
  std::vector<absl::string_view> known = absl::StrSplit(names, ' ');
  if (const Synonym* synonym = node.domain.empty() ? SynonymOfOpType(node.op_type) : nullptr) {
    for (const Synonym::Key& key : synonym->keys) known.push_back(key.name);
  }
  const auto is_known = [&](absl::string_view name) { return std::ranges::count(known, name) > 0; };
  return !node.has_other_attributes && (!node.value || is_known("value")) &&
         std::ranges::all_of(node.attributes, is_known, &Attributes::Entry::first);
}

}  // namespace

const KnownOperator* FindKnownOperator(const Operation& node, int64_t opset) {
  static const auto* const by_name = [] {
    auto* map = new absl::flat_hash_map<absl::string_view, KnownOperator>();
    for (const KnownOperator& known : kKnownOperators) {
      for (absl::string_view op_type : absl::StrSplit(known.op_types, ' '))
        map->emplace(op_type, known);
    }
    for (const Synonym& synonym : AllSynonyms())
      map->emplace(synonym.op_type, KnownSynonym(synonym));
    return map;
  }();
  const bool contributed = node.domain == kRuntimeDomain;
  const auto found = by_name->find(contributed ? "ms." + node.op_type : node.op_type);
  if (found == by_name->end() || node.runs_foreign_code ||
      contributed != absl::StartsWith(found->first, "ms."))
    return nullptr;
  const KnownOperator* known = &found->second;
  return opset >= known->since && HasOnly(node, known->attributes) ? known : nullptr;
}

}  // namespace tautomer::internal::onnx

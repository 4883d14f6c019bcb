// The ATen operators that are not opaque: those that the operator table names, and the irregular
// ones here. Parameter, in spelling.h, gives the notation.
#include <deque>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "formats/aten/conversions.h"
#include "formats/aten/spelling.h"
#include "ir/operators.h"

namespace tautomer::internal::aten {
namespace conversion {
namespace {

using enum Overload::Flag;
constexpr int kView = kAliases | kHasCopy;
constexpr int kOtherView = kView | kReadOnly;
constexpr int kMayAlias = kAliases | kReadOnly;

struct Row {
  // Without "aten." and ".default". In a family of rows, # stands for the name or the number.
  absl::string_view target;
  absl::string_view op;
  absl::string_view parameters;
  int flags = 0;
  const Conversion* conversion = nullptr;
  int rank = 0;
};

// clang-format off
#define PLACE "layout=None device=None pin_memory=None"

constexpr Row kMovementRows[] = {
    {"view",            "view",  "self size=$view", kCore | kView},
    {"_unsafe_view",    "view",  "self size=None", kMayAlias},
    {"reshape",         "view",  "self shape=None", kMayAlias},
    {"view_as",         "view",  "self other=None", kMayAlias},
    {"reshape_as",      "view",  "self other=None", kMayAlias},
    {"flatten.using_ints", "view", "self start_dim=0 end_dim=0", kMayAlias},
    {"unflatten.int",   "view",  "self dim=0 sizes=None", kMayAlias},
    {"unsqueeze",       "view",  "self dim=0", kOtherView},
    {"squeeze",         "view",  "self", kOtherView, &kSqueeze},
    {"squeeze.dim",     "view",  "self dim:", kOtherView, &kSqueeze},
    {"squeeze.dims",    "view",  "self dim:", kOtherView, &kSqueeze},
    {"alias",           "view",  "self", kOtherView},
    {"detach",          "view",  "self", kOtherView},
    {"dropout",         "view",  "input p=0 train==false", kMayAlias},
    {"dropout_",        "view",  "self p=0 train==false", kMayAlias},
    {"feature_dropout", "view",  "input p=0 train==false", kMayAlias},
    {"alpha_dropout",   "view",  "input p=0 train==false", kMayAlias},
    {"detach_",         "view",  "self", kMayAlias},
    {"dim_order_ops._clone_dim_order.default", "clone", "self * non_blocking=false dim_order=$order"},
    {"clone",           "clone", "self * memory_format=$contiguous", kCore},
    {"contiguous",      "clone", "self * memory_format=None", kMayAlias},
    {"lift_fresh_copy", "clone", "self", kReadOnly},

    {"dim_order_ops._to_dim_order_copy.default", "cast", "self * dtype=$dtype " PLACE " non_blocking=false dim_order=$order"},
    {"_to_copy",        "cast", "self * dtype=$dtype " PLACE " non_blocking=false memory_format=None", kCore},
    {"to.dtype",        "cast", "self dtype=None non_blocking=false copy=false memory_format=None", kMayAlias},
    {"to.device",       "cast", "self device=None dtype=None non_blocking=false copy=false memory_format=None", kMayAlias},
    {"to.other",        "cast", "self other=None non_blocking=false copy=false memory_format=None", kMayAlias},
    {"to.dtype_layout", "cast", "self * dtype=None " PLACE " non_blocking=false copy=false memory_format=None", kMayAlias},
    {"type_as",         "cast", "self other=None", kMayAlias},
    {"copy",            "cast", "self=None src non_blocking=false", kReadOnly, &kCopy},

    {"permute",         "permute", "self dims:", kCore | kView, &kPermute},
    {"transpose.int",   "permute", "self dim0:a dim1:b", kOtherView, &kTranspose},
    {"swapaxes",        "permute", "self axis0:a axis1:b", kMayAlias, &kTranspose},
    {"swapdims",        "permute", "self dim0:a dim1:b", kMayAlias, &kTranspose},
    {"mT",              "permute", "self a:~-2 b:~-1", kMayAlias, &kTranspose},
    {"t",               "permute", "self", kOtherView, &kTranspose},
    {"numpy_T",         "permute", "self", kMayAlias, &kTranspose},
    {"movedim.int",     "permute", "self source: destination:", kMayAlias, &kMoveAxis},
    {"movedim.intlist", "permute", "self source: destination:", kMayAlias, &kMoveAxis},
    {"moveaxis.int",    "permute", "self source: destination:", kMayAlias, &kMoveAxis},
    {"pixel_shuffle",   "pixel_shuffle",   "self upscale_factor:factor"},
    {"pixel_unshuffle", "pixel_unshuffle", "self downscale_factor:factor"},

    {"expand",          "expand", "self size=$expand * implicit=false", kCore | kView},
    {"expand_as",       "expand", "self other=None", kMayAlias},
    {"broadcast_to",    "expand", "self size=None", kMayAlias},
    {"repeat",          "repeat", "self repeats:", kCore},
    {"tile",            "repeat", "self dims:repeats", kReadOnly, &kTile},
    {"repeat_interleave.self_int", "repeat_interleave", "self repeats: dim:axis * output_size=None"},

    {"slice.Tensor",     "slice",  "self dim:axis~0 start:~0 end:stop=None step:=1", kCore | kView | kByShapes, &kSlice},
    {"narrow",           "slice",  "self dim:axis start: length:", kOtherView, &kNarrow},
    {"select.int",       "select", "self dim:axis index:", kCore | kView, &kSelect},
    {"split_with_sizes", "split",  "self split_sizes:sizes dim:axis~0", kCore | kView | kByShapes, &kSplit},
    {"split.Tensor",     "split",  "self split_size=None dim:axis~0", kOtherView, &kSplit},
    {"split.sizes",      "split",  "self split_size=None dim:axis~0", kMayAlias, &kSplit},
    {"chunk",            "split",  "self chunks=None dim:axis~0", kMayAlias, &kSplit},
    {"tensor_split.sections", "split", "self sections=None dim:axis~0", kMayAlias, &kSplit},
    {"slice_scatter",    "slice_scatter", "self src dim:axis~0 start:~0 end:stop=None step:=1", kCore, &kSlice},
    {"cat",              "cat",    "tensors[] dim:axis~0", kCore},
    {"concat",           "cat",    "tensors[] dim:axis~0", kReadOnly},
    {"concatenate",      "cat",    "tensors[] dim:axis~0", kReadOnly},
    {"stack",            "stack",  "tensors[] dim:axis~0"},
    {"constant_pad_nd",  "pad",    "self pad:pads value:=0", kCore, &kPad},
    {"pad",              "pad",    "self pad:pads mode:=constant value:=None", kReadOnly, &kAnyPad},
    {"index_select",     "take",   "self dim:axis index", kCore, &kIndexSelect},
    {"embedding",        "take",   "weight indices * padding_idx=-1 scale_grad_by_freq=false sparse=false", kCore, &kEmbedding, 2},
    {"index.Tensor",     "take",   "self indices=$index", kCore, &kIndex},
    {"gather",           "gather", "self dim:axis index * sparse_grad=false", kCore},
    {"flip",             "flip",   "self dims:", kCore, &kFlip},
};

constexpr Row kQuantizationRows[] = {
    {"quantized_decomposed.quantize_per_tensor.default", "quantize",
     "input scale: zero_point:~0 quant_min: quant_max: dtype=$dtype", kCore, &kQuantize},
    {"quantized_decomposed.quantize_per_channel.default", "quantize",
     "input scales zero_points axis: quant_min: quant_max: dtype=$dtype", kCore, &kQuantize},
    {"quantized_decomposed.dequantize_per_tensor.default", "dequantize",
     "input scale: zero_point:~0 quant_min: quant_max: dtype=$codes * out_dtype=$unless_f32", kCore, &kQuantize},
    {"quantized_decomposed.dequantize_per_channel.default", "dequantize",
     "input scales zero_points? axis: quant_min: quant_max: dtype=$codes * out_dtype=$unless_f32", kCore, &kQuantize},
    {"cadence.quantize_per_tensor.default", "quantize",
     "input scale: zero_point:~0 quant_min: quant_max: dtype=$dtype", 0, &kQuantizeToType},
    {"cadence.dequantize_per_tensor.default", "dequantize",
     "input scale: zero_point:~0 quant_min: quant_max: dtype=$codes", 0, &kQuantizeToType},
    {"cadence.requantize.per_tensor", "requantize",
     "input in_scale:input_scale in_zero_point:input_zero_point~0 out_scale:scale out_zero_point:zero_point~0 out_dtype=$dtype", 0, &kRequantizeToType},
};

constexpr Row kArithmeticRows[] = {
    {"full",          "full", "size=$shape fill_value:value * dtype=$dtype " PLACE, kCore},
    {"full_like",     "full", "self=None fill_value:value * dtype=None " PLACE " memory_format=None", kReadOnly},
    {"new_full",      "full", "self=None size=None fill_value:value * dtype=None " PLACE, kReadOnly},
    {"scalar_tensor", "full", "s:value * dtype=None " PLACE, kReadOnly},
    {"fill.Scalar",   "full", "self=None value:", kReadOnly},
    {"arange.start_step", "arange", "start:=0 end:stop step:=1 * dtype=$dtype " PLACE, kCore},
    {"arange.start",  "arange", "start: end:stop * dtype=None " PLACE, kReadOnly},
    {"arange",        "arange", "end:stop * dtype=None " PLACE, kReadOnly},
    {"zero",          "full", "self=None", kReadOnly, &kZeros},
    {"zeros",         "full", "size=None * dtype=None " PLACE, kReadOnly, &kZeros},
    {"zeros_like",    "full", "self=None * dtype=None " PLACE " memory_format=None", kReadOnly, &kZeros},
    {"new_zeros",     "full", "self=None size=None * dtype=None " PLACE, kReadOnly, &kZeros},
    {"ones",          "full", "size=None * dtype=None " PLACE, kReadOnly, &kOnes},
    {"ones_like",     "full", "self=None * dtype=None " PLACE " memory_format=None", kReadOnly, &kOnes},
    {"new_ones",      "full", "self=None size=None * dtype=None " PLACE, kReadOnly, &kOnes},

    {"relu6",              "hardtanh", "self", kReadOnly, &kRelu6},
    {"prelu",              "prelu", "self weight", 0, &kPrelu},
    {"batch_norm",         "batch_norm", "input weight?@3 bias?@4 running_mean running_var training==false momentum=0.1 eps: cudnn_enabled=false", 0, &kBatchNorm},
    {"_native_batch_norm_legit_no_training", "batch_norm", "input weight?@3 bias?@4 running_mean running_var momentum=0.1 eps:", kCore, &kNativeBatchNorm},

    {"var.dim",         "var",  "self dim:axes=None unbiased:=true keepdim:=false", kReadOnly, &kVariance},
    {"var",             "var",  "self unbiased:=true", kReadOnly, &kVariance},
    {"any.dim",         "any",  "self dim:axes keepdim:=false", kCore, &kReduceOne},
    {"all.dim",         "all",  "self dim:axes keepdim:=false", 0, &kReduceOne},
    {"argmax",          "argmax", "self dim:axis keepdim:=false", kCore},
    {"argmin",          "argmin", "self dim:axis keepdim:=false", kCore},
    {"sort",            "sort", "self dim:axis~-1 descending:=false", kCore, &kSort},
    {"softmax.int",     "softmax", "self dim:axis * dtype=$own"},
    {"_softmax",        "softmax", "self dim:axis half_to_float==false", kCore},
    {"log_softmax.int", "log_softmax", "self dim:axis * dtype=$own"},
    {"_log_softmax",    "log_softmax", "self dim:axis half_to_float==false", kCore},
    {"cumsum",          "cumsum", "self dim:axis * dtype=$own", kCore},
    {"glu",             "glu", "self dim:axis~-1"},
    {"layer_norm",        "layer_norm", "input normalized_shape: weight? bias? eps:~1e-5 * cudnn_enable=true", 0, &kLayerNorm},
    {"native_layer_norm", "layer_norm", "input normalized_shape: weight? bias? eps:", kCore, &kNativeLayerNorm},
    {"rms_norm",          "rms_norm", "input normalized_shape: weight? eps:=None", 0, &kRmsNorm},

    {"matmul", "matmul", "self other"},
    {"mm",     "mm",     "self mat2", kCore},
    {"bmm",    "bmm",    "self mat2", kCore},
    {"addmm",  "addmm",  "self@2 mat1 mat2 * beta==1 alpha==1", kCore},
    {"linear", "linear", "input weight bias?", 0, &kLinear},

    {"convolution",       "conv", "input weight bias? stride: padding: dilation: transposed:=false output_padding: groups:~1", kCore, &kConvolution},
    {"group_norm",        "group_norm", "input num_groups:groups weight? bias? eps:~1e-5 * cudnn_enabled=true"},
    {"native_group_norm", "group_norm", "input weight? bias? N=$batch C=$channels HxW=$area group:groups eps:", kCore, &kNativeGroupNorm},
    {"instance_norm",     "instance_norm", "input weight? bias? running_mean==None running_var==None use_input_stats==true momentum=0.1 eps: cudnn_enabled=false"},
    {"upsample_linear1d.vec",    "resize", "input output_size=$spatial align_corners:=false scale_factors:scales=None", 0, &kResizeLinear, 3},
    {"upsample_bilinear2d.vec",  "resize", "input output_size=$spatial align_corners:=false scale_factors:scales=None", kCore, &kResizeLinear, 4},
    {"upsample_trilinear3d.vec", "resize", "input output_size=$spatial align_corners:=false scale_factors:scales=None", 0, &kResizeLinear, 5},
    {"upsample_bicubic2d.vec",   "resize", "input output_size=$spatial align_corners:=false scale_factors:scales=None", 0, &kResizeCubic, 4},
    {"upsample_bilinear2d",      "resize", "self output_size=None align_corners:=false scales_h==None scales_w==None", kReadOnly, &kResizeLinear, 4},
    {"upsample_nearest2d",       "resize_nearest", "self output_size=None scales_h==None scales_w==None", kReadOnly, nullptr, 4},
};

// One for each number of spatial axes. Those that are in the core set for some numbers only count
// as core where a program has them.
constexpr Row kWindowRows[] = {
    {"conv#d",                   "conv", "input weight bias? stride:=None padding:=None dilation:=None groups:~1", 0, &kConv},
    {"conv#d.padding",           "conv", "input weight bias? stride:=None padding:=valid dilation:=None groups:~1", kReadOnly, &kConvPadding},
    {"conv_transpose#d",         "conv", "input weight bias? stride:=None padding:=None output_padding:=None groups:~1 dilation:=None", 0, &kConvTranspose},
    {"max_pool#d",               "max_pool", "self kernel_size:kernel stride:=None padding:=None dilation:=None ceil_mode:=false", 0, &kPool},
    {"max_pool#d_with_indices",  "max_pool", "self kernel_size:kernel stride:=None padding:=None dilation:=None ceil_mode:=false", 0, &kPoolWithIndices},
    {"avg_pool#d",               "avg_pool", "self kernel_size:kernel stride:=None padding:=None ceil_mode:=false count_include_pad:=true * divisor_override:divisor=None", kCore, &kPool},
    {"adaptive_avg_pool#d",      "adaptive_avg_pool", "self output_size=$spatial"},
    {"_adaptive_avg_pool#d",     "adaptive_avg_pool", "self output_size=$spatial"},
    {"upsample_nearest#d.vec",   "resize_nearest", "input output_size=$spatial scale_factors:scales=None"},
    {"_upsample_nearest_exact#d.vec", "resize_nearest", "input output_size=$spatial scale_factors:scales=None", 0, &kNearestExact},
    {"reflection_pad#d",         "pad_edge", "self padding:pads", kCore, &kReflect},
    {"replication_pad#d",        "pad_edge", "self padding:pads", 0, &kReplicate},
};

#undef PLACE
// clang-format on

class SpellingTable {
 public:
  SpellingTable() {
    for (const char* axes : {"1", "2", "3"}) {
      for (Row row : kWindowRows) {
        row.rank = 2 + (axes[0] - '0');
        Add(row, axes);
      }
    }
    for (const Row& row : kMovementRows) Add(row);
    for (const Row& row : kQuantizationRows) Add(row);
    for (const Row& row : kArithmeticRows) Add(row);
    for (const OperatorInfo& info : AllOperators()) AddFromSchema(info);
  }

  absl::flat_hash_map<std::string, const Overload*> by_target;
  absl::flat_hash_map<std::string, std::vector<const Overload*>> by_op;

 private:
  void AddFromSchema(const OperatorInfo& info) {
    for (absl::string_view text : absl::StrSplit(info.aten, ';', absl::SkipEmpty())) {
      absl::ConsumePrefix(&text, " ");
      const int flags = absl::ConsumePrefix(&text, "core ")   ? kCore
                        : absl::ConsumePrefix(&text, "read ") ? kReadOnly
                                                              : 0;
      const std::pair<absl::string_view, absl::string_view> parts =
          absl::StrSplit(text, absl::MaxSplits(' ', 1));
      const Conversion* conversion = info.form == Form::kReduce ? &kReduce
                                     : info.Has(kClamps)        ? &kClamp
                                                                : nullptr;
      Add({parts.first, info.name, parts.second, flags, conversion}, info.name);
    }
  }

  void Add(const Row& row, absl::string_view filler = "") {
    std::string target = absl::StrReplaceAll(row.target, {{"#", filler}});
    if (target == "_adaptive_avg_pool1d") return;
    if (target == "conv_transpose2d" || target == "conv_transpose3d") target += ".input";
    if (!absl::StrContains(target, '.')) target += ".default";
    if (target.find('.') == target.rfind('.')) target = absl::StrCat("aten.", target);
    const Overload& spelling = spellings_.emplace_back(
        Overload{std::move(target), std::string(row.op), ParseParameters(row.parameters), row.flags,
                 row.conversion != nullptr ? *row.conversion : Conversion(), row.rank});
    by_target[spelling.target] = &spelling;
    by_target[spelling.TargetIn(Dialect::kEdge)] = &spelling;
    if (!spelling.Has(kReadOnly)) by_op[spelling.op].push_back(&spelling);
  }

  std::deque<Overload> spellings_;
};

const SpellingTable& Table() {
  static const auto* const table = new SpellingTable();
  return *table;
}

}  // namespace
}  // namespace conversion

const Overload* FindSpelling(absl::string_view target) {
  const auto& by_target = conversion::Table().by_target;
  const auto found = by_target.find(target);
  return found == by_target.end() ? nullptr : found->second;
}

absl::Span<const Overload* const> SpellingsOf(absl::string_view op) {
  const auto& by_op = conversion::Table().by_op;
  const auto found = by_op.find(op);
  if (found == by_op.end()) return {};
  return found->second;
}

}  // namespace tautomer::internal::aten

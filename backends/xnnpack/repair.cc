// Copies a graph, and changes what ExecuTorch's XNNPACK passes would get wrong. Every change is
// exact, apart from one rounding in SplitBias.
#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "backends/xnnpack/dataflow.h"
#include "backends/xnnpack/lowering.h"
#include "cost/cost_model.h"
#include "ir/copier.h"
#include "ir/elements.h"
#include "ir/notes.h"
#include "ir/operators.h"
#include "ir/quantization.h"
#include "ir/source.h"
#include "ir/status.h"

namespace tautomer::internal::xnnpack {
namespace {

// The node that is being copied: `old`, on operands of the new graph.
struct Site {
  const Node& old;
  std::vector<ValueId> operands;
};

class Repairer {
 public:
  Repairer(const Graph& graph, const Graph& input, bool certain)
      : old_(graph),
        is_input_(&graph == &input),
        certain_(certain),
        flow_(graph),
        model_(BuiltInBackend(), graph),
        copier_(graph),
        new_(copier_.graph()) {
    for (const Node& node : input.nodes()) {
      const Node* choice = ChoiceFor(input, node);
      if (choice != nullptr && choice->operands[0] == node.operands[0]) paired_.insert(node.origin);
      for (size_t i = 1; HasWeight(input, node) && i < node.operands.size(); ++i) {
        weights_.insert(input.value(node.operands[i]).name);
      }
    }
  }

  absl::StatusOr<Repaired> Run() && {
    for (ValueId input : old_.inputs()) copier_.Read(input);
    for (const Node& node : old_.nodes()) {
      if (!is_input_ && node.notes.Has(kOnCodes) && !IsGroup(node)) {
        return absl::FailedPreconditionError("an integer kernel has been taken apart");
      }
      if (!IsCopiedOnDemand(&node)) CopyNode(node);
    }
    std::vector<ValueId> outputs;
    for (ValueId output : old_.outputs()) outputs.push_back(Read(output, nullptr, 0));
    ASSIGN_OR_RETURN(Graph graph, std::move(copier_).Finish(outputs, old_.source()));
    return Repaired{std::move(graph), std::move(repairs_)};
  }

 private:
  // The node that chooses the parameters of a quantize at run time, or null.
  static const Node* ChoiceFor(const Graph& graph, const Node& node) {
    const bool dynamic = node.op == "quantize_dynamic" && node.operands.size() > 1;
    const Node* choice = dynamic ? graph.producer(node.operands[1]) : nullptr;
    return Is(choice, {"choose_qparams"}) ? choice : nullptr;
  }

  void CopyNode(const Node& node) {
    // Unless the choice of parameters reads it too, a quantize's operand is stored as codes.
    const Node* choice = paired_.contains(node.origin) ? ChoiceFor(old_, node) : nullptr;
    Site site{node};
    for (size_t i = 0; i < node.operands.size(); ++i) {
      site.operands.push_back(i == 0 && choice != nullptr
                                  ? new_.producer(copier_.Read(choice->results[0]))->operands[0]
                                  : Read(node.operands[i], &node, i));
    }
    Node copy = node;
    if (!is_input_ && node.op != "linear" && !node.notes.Has(kPinned)) {
      copy.notes.Set(kNoPartOfLinear, true);
    }
    if (node.op == "bmm" && node.notes.Has(kPartOfLinear)) {
      copy.notes.Set(kNoPartOfLinear, true);
      Report(node, "the delegate turns a linear layer's bmm into a linear with a batch of weights");
    }
    if (!node.operands.empty() && !node.results.empty() && !node.effect) {
      if (const char* fault = FaultBefore(site)) Fence(site, 0, fault);
      FenceParameters(site);
      PrepareDynamicQuantization(site);
      if (KeepOutOfDelegate(site) || SplitBias(site)) return;
      if (node.op == "mm" && node.notes.Has(kOnCodes) && !is_input_ &&
          old_.producer(node.operands[1])->operands.size() > 1) {
        // The builder of mm fails on a weight that is quantized per channel.
        const Type& product = old_.type(node.results[0]);
        site.operands.push_back(Filled({product.dtype, {product.shape[1]}}, 0));
        copy.op = "addmm";
      }
      if (node.op == "amax" && !IsMaximumOfAPool(node)) copy.spelling.clear();
      if (copy.spelling != node.spelling && node.spelling == "aten.max.dim") {
        Report(node, "the partitioner takes max.dim along axes that the delegate cannot reduce");
      }
    }
    copier_.Copy(std::move(copy), std::move(site.operands));
    if (certain_ && node.op == "quantize") EnforceLimits(node);
  }

  void Report(const Node& node, const char* fault) {
    repairs_.push_back({old_.value(node.results[0]).name, fault});
  }

  static Node After(const Node& like, Node node) {
    node.origin = like.origin;
    node.notes.Set(kNoPartOfLinear, true);
    return node;
  }
  ValueId Add(const Node& like, const char* op, std::vector<ValueId> operands, const Type& type,
              Attributes attributes = {}) {
    const std::string name = absl::StrCat(old_.value(like.results[0]).name, "_", op);
    Node node{op, std::move(operands), std::move(attributes)};
    return copier_.Add(After(like, std::move(node)), type, copier_.FreshName(name));
  }
  ValueId Filled(const Type& type, double value) {
    const auto load = [=] { return FromDoubles(type, std::vector(Count(type).factor(), value)); };
    return copier_.AddConstant(type, std::make_shared<TensorLoader>(load), "filled");
  }
  ValueId Identity(const Node& like, const char* op, ValueId value) {
    return Add(like, op, {value}, Type(new_.type(value)));
  }

  // A view to the same shape parts two nodes, and makes its operand NCHW. The one after a linear
  // is dropped before the passes that it should stop.
  void Fence(Site& site, size_t operand, const char* fault) {
    ValueId& value = site.operands[operand];
    if (Is(Behind(new_, value), {"linear"}) && Is(&site.old, {"batch_norm"})) {
      value = Identity(site.old, "view", value);
    }
    value = Identity(site.old, "view", value);
    Report(site.old, fault);
  }

  // Values that readers cannot share

  bool IsCopiedOnDemand(const Node* node) const {
    return Is(node, {"dequantize"}) && !node->effect;
  }

  // Readers share a constant if they store it in the same way.
  std::string UseOfConstant(const Node* reader, size_t operand) const {
    if (Is(reader, {"take"})) return "matrix";  // Never delegated, and often the largest weight.
    if (reader == nullptr || operand == 0 ||
        !(HasWeight(old_, *reader) || Is(reader, {"batch_norm", "prelu"}))) {
      return "";
    }
    const Node* next = flow_.SoleReader(*reader);
    while (Is(next, {"view", "clone"})) next = flow_.SoleReader(*next);
    const bool scaled_bias = operand == 2 && IsDequantize(old_.producer(reader->operands[1]));
    if (Is(reader, {"batch_norm"}) || Is(next, {"batch_norm"}) || IsConv1d(old_, reader) ||
        scaled_bias) {
      return absl::StrCat(reader - old_.nodes().data(), ":", operand);
    }
    if (!Is(reader, {"conv", "prelu"})) return "matrix";
    return absl::StrCat(reader->op, operand, reader->attributes.GetBool("transposed"));
  }

  // Whether the partitioner may mark the node's dequantizes as a part of its kernel.
  bool ClaimsDequantize(const Node* reader) const {
    return reader != nullptr && (IsGroup(*reader) || Is(reader, {"pad"}) ||
                                 reader->notes.Has(kPinned) || reader->notes.Has(kStandsFor));
  }

  // The layout pass converts a dequantize for all its readers at once.
  bool MayBeConverted(ValueId value) const {
    const auto converts = [&](const Node* reader) {
      return reader != nullptr && !reader->results.empty() &&
             flow_.MayBeChannelsLast(reader->results[0]);
    };
    return old_.type(value).rank() == 4 &&
           (flow_.MayBeChannelsLast(value) || std::ranges::any_of(flow_.Readers(value), converts));
  }

  // To a delegate these are all alike, as its outputs.
  static bool IsOutside(const Node* reader) {
    return reader == nullptr || HasTrait(reader->op, kPredicate) ||
           Is(reader, {"where", "layer_norm"});
  }

  static std::string ParametersOf(const Node& conversion) {
    if (conversion.operands.size() > 1) return absl::StrCat("#", Index(conversion.operands[1]));
    return absl::StrFormat("%a %d", static_cast<float>(conversion.attributes.GetFloat("scale")),
                           conversion.attributes.GetInt("zero_point"));
  }

  // `reader` is null for an output.
  ValueId Read(ValueId value, const Node* reader, size_t operand) {
    const std::string use = UseOfConstant(reader, operand);
    const Node* producer = old_.producer(value);
    if (!IsCopiedOnDemand(producer)) return ReadFor(value, use, reader);

    // On another target, readers share a fence after the dequantize, which is free there.
    const bool shared = flow_.Readers(value).size() > 1;
    const bool converted = shared && MayBeConverted(value);
    const bool own =
        (shared && ClaimsDequantize(reader)) || (converted && certain_ && !IsOutside(reader));
    const Node* owner = own || (converted && reader == nullptr && !certain_) ? reader : producer;
    const bool weight = old_.value(producer->operands[0]).data != nullptr;
    const auto [entry, fresh] = dequantized_.try_emplace({value, owner, weight ? use : ""});
    if (!fresh) return entry->second;
    if (!read_.insert(value).second && reader != nullptr) {
      Report(*producer, "a dequantize is changed for one reader, and the others get the change");
    }
    std::vector<ValueId> operands = {ReadCodes(*producer, use)};
    for (size_t i = 1; i < producer->operands.size(); ++i) {
      operands.push_back(Read(producer->operands[i], nullptr, 0));
    }
    copier_.Copy(*producer, std::move(operands));
    const bool fenced = converted && !certain_ && !own && reader != nullptr;
    const ValueId copy = copier_.Read(value);
    return entry->second = fenced ? Identity(*producer, "view", copy) : copy;
  }

  ValueId ReadFor(ValueId value, const std::string& use, const Node* reader) {
    const Value& constant = old_.value(value);
    if (!constant.data) return copier_.Read(value);
    const auto [entry, fresh] = copies_.try_emplace({value, use});
    if (!fresh) return entry->second;
    if (read_.insert(value).second) return entry->second = copier_.Read(value);
    if (reader != nullptr && !reader->results.empty()) {
      Report(*reader, "a constant is stored for one reader, and the others get it that way");
    }
    return entry->second = copier_.AddConstant(constant.type, constant.data, constant.name);
  }

  // Codes have one scale and zero point in a delegate. With others they have to enter it anew.
  ValueId ReadCodes(const Node& dequantize, const std::string& use) {
    const ValueId codes = dequantize.operands[0];
    const std::string parameters = ParametersOf(dequantize);
    if (old_.value(codes).data) return ReadFor(codes, use + parameters, &dequantize);
    if (dequantize.operands.size() > 1) return copier_.Read(codes);
    const Node* maker = old_.producer(codes);
    const std::string own = Is(maker, {"quantize"}) ? ParametersOf(*maker) : parameters;
    if (read_.insert(codes).second) copies_[{codes, own}] = copier_.Read(codes);
    const auto [entry, fresh] = copies_.try_emplace({codes, parameters});
    if (fresh) {
      entry->second = Identity(dequantize, "view", copier_.Read(codes));
      Report(dequantize, "codes are read with the scale that they were first given");
    }
    return entry->second;
  }

  // Nodes that must not be neighbours

  // Whether the partitioner takes the node for a kernel on codes.
  bool IsGroup(const Node& node) const {
    if (node.operands.empty() || flow_.QuantizeAfter(node) == nullptr) return false;
    const auto dequantized = [&](ValueId value) { return IsDequantize(old_.producer(value)); };
    if (HasWeight(old_, node))
      return dequantized(node.operands[0]) && dequantized(node.operands[1]);
    if (!Is(&node, {"add", "sub", "rsub", "mul", "mean", "adaptive_avg_pool", "relu", "hardtanh",
                    "clamp", "view", "permute", "slice", "cat", "max_pool"}) ||
        node.attributes.Has("other") || !std::ranges::all_of(node.operands, dequantized)) {
      return false;
    }
    const Call call = CallOf(old_, node);
    const Work work = WorkOf(call, old_.symbols());
    return !RoundsOnCodes(node.op) || FindOperator(node.op) == nullptr ||
           model_.Assign({call, work, {}, nullptr, node.spelling}).device == 0;
  }

  // Whether that kernel gives what the graph says.
  bool IsRightOnCodes(const Node& node) const {
    const bool kept =
        node.notes.Has(kOnCodes) || (node.notes.Has(kPinned) && HasTrait(node.op, kClamps));
    if (kept || FindOperator(node.op) == nullptr) return true;
    const Node& quantize = *flow_.QuantizeAfter(node);
    const auto agrees = [&](ValueId operand) {
      const Node& dequantize = *old_.producer(operand);
      return old_.type(dequantize.operands[0]).dtype == DType::kInt8 &&
             dequantize.operands.size() == 1 && ParametersOf(dequantize) == ParametersOf(quantize);
    };
    return !RoundsOnCodes(node.op) && old_.type(quantize.results[0]).dtype == DType::kInt8 &&
           std::ranges::all_of(node.operands, agrees);
  }

  // A batch norm that is not folded becomes a convolution.
  static bool IsConv1d(const Graph& graph, const Node* node) {
    return Is(node, {"conv", "batch_norm"}) && graph.type(node->operands[0]).rank() < 4;
  }
  static bool IsFloatConv1d(const Graph& graph, const Node* node) {
    return IsConv1d(graph, node) && !IsDequantize(graph.producer(node->operands[1]));
  }

  // What FuseBatchNormPass and DecomposeBatchNorm would get wrong.
  const char* FaultOfFolding(const Site& site) const {
    const Node* core = Behind(new_, site.operands[0]);
    if (Is(core, {"view"}) && new_.type(core->operands[0]) == new_.type(core->results[0]) &&
        Is(Behind(new_, core->operands[0]), {"linear"})) {
      core = Behind(new_, core->operands[0]);
    }
    if (Is(core, {"batch_norm"})) return "a batch norm cannot follow one that is decomposed";
    if (!Is(core, {"conv", "linear"})) return nullptr;
    if (Is(core, {"linear"}) &&
        (new_.type(core->results[0]).rank() != 2 || site.operands.size() < 5)) {
      return "a batch norm is folded along a linear's features, and needs a bias for that";
    }
    if (core->attributes.GetBool("transposed") && core->attributes.GetInt("groups", 1) > 1) {
      return "a batch norm cannot be folded into a grouped transposed convolution";
    }
    const auto shared_input = [&](ValueId parameter) {
      const std::optional<ValueId> old = old_.FindValue(new_.value(parameter).name);
      return old && !old_.value(*old).data && flow_.Readers(*old).size() > 1;
    };
    return std::any_of(core->operands.begin() + 1, core->operands.end(), shared_input)
               ? "a batch norm is folded into a weight that has other readers"
               : nullptr;
  }

  // A dequantize and a quantize that only a clone parts are dropped with it.
  bool KeepsArgumentsApart(const Node& clone, const Node& before) const {
    const auto leaves = [&](const Node* reader) {
      if (reader == nullptr) return flow_.Readers(clone.operands[0]).size() > 1;
      return IsDequantize(&before) && IsQuantize(reader) &&
             !std::ranges::all_of(flow_.Readers(reader->results[0]), IsDequantize);
    };
    return std::ranges::any_of(flow_.Readers(clone.results[0]), leaves);
  }

  // What goes wrong unless the node is parted from its first operand, or null.
  const char* FaultBefore(const Site& site) const {
    const Node& node = site.old;
    const ValueId operand = node.operands[0];
    const Node* before = Behind(new_, site.operands[0]);
    if (IsActivation(&node) && IsActivation(before)) {
      return "a second activation overwrites the limits of the first";
    }
    if (Is(&node, {"softmax"}) && flow_.MayBeChannelsLast(operand)) {
      return "a softmax of an NHWC value is taken along the channels";
    }
    if (Is(&node, {"clone"}) && before != nullptr && KeepsArgumentsApart(node, *before)) {
      return "a clone is dropped, and leaves the delegate with one value for two arguments";
    }
    if (!HasWeight(old_, node) && IsGroup(node) && !IsRightOnCodes(node)) {
      return "a node between a dequantize and a quantize becomes a kernel on int8 codes";
    }
    if (Is(&node, {"pad"}) && IsDequantize(before) && !node.notes.Has(kPinned) &&
        std::ranges::none_of(flow_.Readers(node.results[0]), IsQuantize)) {
      return "a pad of a dequantized value gets an int8 result";
    }
    if (IsQuantize(&node)) {
      while (IsActivation(before) || (Is(before, {"batch_norm"}) && !IsConv1d(new_, before))) {
        before = Behind(new_, before->operands[0]);
      }
    }
    if (Is(&node, {"quantize"}) ? IsFloatConv1d(new_, before)
                                : IsFloatConv1d(old_, &node) && Is(before, {"dequantize"})) {
      return "a 1-D convolution next to a quantize or a dequantize gets int8 tensors";
    }
    return Is(&node, {"batch_norm"}) ? FaultOfFolding(site) : nullptr;
  }

  bool HasMatrixBias(const Node& node) const {
    if (!Is(&node, {"linear", "addmm", "matmul"}) || node.operands.size() < 3) return false;
    const Shape& bias = old_.type(node.operands[2]).shape;
    return bias.empty() || bias.back() != Product(bias) ||
           bias.back() != old_.type(node.results[0]).shape.back();
  }

  // The partitioner takes no kernel whose weight or bias is computed.
  void FenceParameters(Site& site) {
    const Node& node = site.old;
    if (node.notes.Has(kPinned) || node.notes.Has(kOnCodes)) return;
    if (flow_.MultipliesCodes(node)) {
      Fence(site, 1, "the runtime multiplies by the codes, and scales the sums");
    }
    if (node.op == "batch_norm" && node.operands.size() == 3) {
      site.operands.push_back(Filled(Type(new_.type(site.operands[1])), 1));
      Report(node, "batch norms without a weight all get the statistics of the first");
    }
    if (Is(&node, {"addmm"}) && node.op != "addmm") {
      if (old_.producer(node.operands[0]) == nullptr)
        Fence(site, 0, "`alpha` and `beta` are ignored");
      return;
    }
    if (!HasWeight(old_, node)) return;
    const Node* data = old_.producer(node.operands[0]);
    const Node* weight = old_.producer(node.operands[1]);
    const Value& source = old_.value(node.operands[1]);
    const bool dynamic = Is(data, {"dequantize_dynamic"}) && Is(&node, {"conv", "linear"});
    if (Is(weight, {"dequantize"}) && !dynamic &&
        (weight->operands.size() == 1 || IsDequantize(data) || flow_.QuantizeAfter(node))) {
      Fence(site, 1, "a kernel with quantized weights takes its neighbours for codes");
    } else if (weight == nullptr && !source.data && !weights_.contains(source.name)) {
      Fence(site, 1, "a buffer that is read as a weight is taken for a constant");
    } else if (weight == nullptr && HasMatrixBias(node) && !IsUndecomposed(node)) {
      Fence(site, 2, "a bias is read as a vector");
    }
  }

  // A linear that the partitioner leaves has no portable kernel, and is now past decomposition.
  bool IsUndecomposed(const Node& node) const {
    return Is(&node, {"linear"}) && !old_.source()->strided();
  }

  bool SplitBias(const Site& site) {
    const Node& node = site.old;
    if (!IsUndecomposed(node) || !HasMatrixBias(node)) return false;
    const Type& type = old_.type(node.results[0]);
    const ValueId product = Add(node, "linear", {site.operands[0], site.operands[1]}, type);
    Finish(node, {"add", {product, site.operands[2]}}, "a bias is read as a vector");
    return true;
  }

  // Gives the result of `node` by `last`.
  void Finish(const Node& node, Node last, const char* fault) {
    const Value& result = old_.value(node.results[0]);
    copier_.Replace(node.results[0],
                    copier_.Add(After(node, std::move(last)), result.type, result.name));
    Report(node, fault);
  }

  // Whether the layout pass, which converts the first input before a dynamically quantized
  // convolution instead of the convolution's own, does no harm by that.
  bool ConvertsHarmlessly(ValueId value, size_t own_readers) const {
    const Node* node = old_.producer(value);
    if (node == nullptr) return flow_.Readers(value).size() <= own_readers;
    if (Is(node, {"expand", "layer_norm"})) return flow_.Readers(value).size() <= own_readers;
    return IsSurelyChannelsLast(value, 0) ||
           (HasForm(node->op, Form::kPointwise) && node->operands.size() == 1 &&
            flow_.Readers(value).size() <= own_readers && ConvertsHarmlessly(node->operands[0], 1));
  }

  bool IsSurelyChannelsLast(ValueId value, int depth) const {
    constexpr int kMaxDepth = 8;
    const Node* node = old_.producer(value);
    if (node == nullptr || !flow_.MayBeChannelsLast(value) || depth > kMaxDepth) return false;
    if (RunsChannelsLast(*node)) return true;
    const auto image = [&](ValueId operand) { return old_.type(operand).rank() == 4; };
    const auto last = [&](ValueId operand) { return IsSurelyChannelsLast(operand, depth + 1); };
    return std::ranges::all_of(node->operands, image) && std::ranges::any_of(node->operands, last);
  }

  void PrepareDynamicQuantization(Site& site) {
    const Node& node = site.old;
    if (!Is(&node, {"choose_qparams"})) return;
    const ValueId value = node.operands[0];
    const Node* kernel = flow_.AfterDynamicChain(node);
    const bool fence = Is(kernel, {"linear"}) && flow_.MayBeChannelsLast(value);
    const bool cut = Is(kernel, {"conv"}) && !ConvertsHarmlessly(value, 2);
    if (!fence && !cut) return;
    // No delegate takes an expand, so the convolution's begins after it.
    site.operands[0] = Identity(node, cut ? "expand" : "view", site.operands[0]);
    Report(node, "a value that is quantized at run time is laid out in the wrong place");
  }

  // Nodes that the delegate computes wrongly on their own

  bool IsMaximumOfAPool(const Node& node) const {
    const absl::Span<const int64_t> axes = node.attributes.GetInts("axes");
    return old_.type(node.operands[0]).rank() != 4 ||
           (axes.size() == 1 && axes[0] >= 2 && node.attributes.GetBool("keepdim"));
  }

  bool HasOwnScales(const Node& resize) const {
    const absl::Span<const double> scales = resize.attributes.GetFloats("scales");
    const Shape& shape = old_.type(resize.operands[0]).shape;
    for (size_t i = 0; i < scales.size() && !resize.attributes.GetBool("align_corners"); ++i) {
      const double size = scales[i] * static_cast<double>(shape[i + 2].factor());
      if (size != std::floor(size)) return true;
    }
    return false;
  }

  // No delegate takes f64.
  bool KeepOutOfDelegate(const Site& site) {
    const Node& node = site.old;
    const bool gelu = node.op == "gelu" && node.attributes.GetString("approximate") == "tanh";
    const bool resize = node.op == "resize" && node.attributes.GetString("mode") == "linear" &&
                        old_.type(node.results[0]).rank() == 4 && HasOwnScales(node);
    const DType dtype = old_.type(node.results[0]).dtype;
    if (!certain_ || !(gelu || resize) || dtype != DType::kFloat32) return false;
    const auto wide = [&](ValueId value) { return Type{DType::kFloat64, old_.type(value).shape}; };
    const ValueId operand = Add(node, "cast", {site.operands[0]}, wide(node.operands[0]));
    const ValueId result =
        Add(node, node.op.c_str(), {operand}, wide(node.results[0]), node.attributes);
    Finish(node, {"cast", {result}},
           gelu ? "the delegate's gelu ignores `approximate`"
                : "the delegate's resize works its scale out from the sizes");
    return true;
  }

  // The delegate quantizes to the whole of int8, so a clamp of the codes follows.
  void EnforceLimits(const Node& quantize) {
    const Call call = CallOf(old_, quantize);
    const Range range = CodeRange(call);
    const Node* dequantize = flow_.SoleReader(quantize);
    const Node* reader = dequantize == nullptr ? nullptr : flow_.SoleReader(*dequantize);
    const bool weight = reader != nullptr && HasWeight(old_, *reader) &&
                        reader->operands[1] == dequantize->results[0];
    if (call.result().dtype != DType::kInt8 || range == RangeOf(DType::kInt8) || weight ||
        !IsPerTensor(call) || old_.value(quantize.operands[0]).data) {
      return;
    }
    const Grid grid = GridOf(call);
    const auto real = [&](int64_t code) {
      return static_cast<double>(code - grid.zero_point) * grid.scale;
    };
    const Attributes whole = {{"scale", grid.scale}, {"zero_point", grid.zero_point}};
    ValueId value = copier_.Read(quantize.results[0]);
    value = Add(quantize, "dequantize", {value}, call.operands[0], whole);
    value = Add(quantize, "clamp", {value}, call.operands[0],
                {{"min", real(range.min)}, {"max", real(range.max)}});
    copier_.Replace(quantize.results[0], Add(quantize, "quantize", {value}, call.result(), whole));
    Report(quantize, "the delegate's quantize ignores its limits");
  }

  const Graph& old_;
  const bool is_input_;
  const bool certain_;
  const Dataflow flow_;
  const CostModel model_;
  GraphCopier copier_;
  const Graph& new_;
  // The names of what the input reads as a weight or a bias.
  absl::flat_hash_set<std::string> weights_;
  // The origins of the input's quantizes whose parameters are chosen from their own operand.
  absl::flat_hash_set<int64_t> paired_;
  // Of the old graph: the constants, codes and dequantized values that have a first copy.
  absl::flat_hash_set<ValueId> read_;
  // Copies of old values, by what their readers have in common.
  std::map<std::pair<ValueId, std::string>, ValueId> copies_;
  std::map<std::tuple<ValueId, const Node*, std::string>, ValueId> dequantized_;
  std::vector<Repair> repairs_;
};

}  // namespace

absl::StatusOr<Repaired> RepairGraph(const Graph& graph, const Graph& input, bool certain) {
  return Repairer(graph, input, certain).Run();
}

}  // namespace tautomer::internal::xnnpack

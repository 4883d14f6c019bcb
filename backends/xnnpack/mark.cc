// Finds the integer arithmetic that the stock lowering would make of a graph.
#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "backends/xnnpack/dataflow.h"
#include "backends/xnnpack/lowering.h"
#include "cost/price_graph.h"
#include "ir/copier.h"
#include "ir/notes.h"
#include "ir/operators.h"
#include "ir/quantization.h"

namespace tautomer::internal::xnnpack {
namespace {

class Marker {
 public:
  Marker(const Graph& graph, bool certain) : graph_(graph), certain_(certain), flow_(graph) {}

  absl::StatusOr<Graph> Run() && {
    const auto quantizes = [](const Node& node) { return IsDequantize(&node); };
    const bool quantized = std::ranges::any_of(graph_.nodes(), quantizes);
    const GraphPrice price = quantized ? PriceGraph(graph_, BuiltInBackend()) : GraphPrice();
    for (size_t i = 0; i < graph_.nodes().size(); ++i) {
      Visit(graph_.nodes()[i], quantized && price.nodes[i].fused);
    }
    if (!quantized && pinned_.empty()) return graph_;

    GraphCopier copier(graph_);
    for (ValueId input : graph_.inputs()) copier.Read(input);
    for (const Node& node : graph_.nodes()) {
      Node marked = node;
      marked.notes.Erase(kOnCodes).Erase(kPinned);
      if (pinned_.contains(&node)) marked.notes.Set(kPinned, true);
      if (on_codes_.contains(&node)) marked.notes.Set(kOnCodes, true);
      copier.Copy(marked);
    }
    return std::move(copier).Finish();
  }

 private:
  void Visit(const Node& node, bool fused) {
    if ((fused || IsDecomposedGroup(node)) && RoundsOnCodes(node.op) && !HasComputedBias(node)) {
      on_codes_.insert(&node);
    } else if (flow_.MultipliesCodes(node)) {
      Pin(node, node.operands[1]);
    } else if (IsRescalingClamp(node)) {
      Pin(node, node.operands[0]);
      pinned_.insert(flow_.SoleReader(node));
    } else if (IsUnusualKernel(node)) {
      for (ValueId operand : node.operands) Pin(node, operand);
      for (const Node* next = flow_.SoleReader(node); next != nullptr && FollowsKernel(*next);
           next = IsQuantize(next) ? nullptr : flow_.SoleReader(*next)) {
        pinned_.insert(next);
      }
    } else if (Is(&node, {"choose_qparams", "quantize_dynamic", "dequantize_dynamic"}) &&
               Is(flow_.AfterDynamicChain(node), {"conv"})) {
      pinned_.insert(&node);  // A linear needs other parameters of the same value.
    }
  }

  bool HasComputedBias(const Node& node) const {
    return node.operands.size() > 2 && graph_.producer(node.operands[2]) != nullptr;
  }

  // Between codes of two scales a clamp rounds, and the runtime may fuse it into the kernel before.
  bool IsRescalingClamp(const Node& node) const {
    if (!HasTrait(node.op, kClamps)) return false;
    const Node* dequantize = graph_.producer(node.operands[0]);
    const Node* quantize = flow_.SoleReader(node);
    return Is(dequantize, {"dequantize"}) && Is(quantize, {"quantize"}) &&
           dequantize->operands.size() == 1 && quantize->operands.size() == 1 &&
           graph_.type(dequantize->operands[0]).dtype == DType::kInt8 &&
           graph_.type(quantize->results[0]).dtype == DType::kInt8 &&
           GridOf(CallOf(graph_, *dequantize)) != GridOf(CallOf(graph_, *quantize));
  }

  static bool FollowsKernel(const Node& node) {
    return IsActivation(&node) || IsQuantize(&node) || node.notes.Has(kPartOfLinear);
  }

  // The first node before `value` that is no padding and no part of a decomposed linear layer.
  ValueId Start(ValueId value) const {
    const Node* node = graph_.producer(value);
    const bool passes = Is(node, {"pad"}) || (Is(node, {"view", "permute", "expand", "clone"}) &&
                                              node->notes.Has(kPartOfLinear));
    return passes ? Start(node->operands[0]) : value;
  }

  bool IsVariable(ValueId value) const {
    const Node* node = graph_.producer(value);
    return IsQuantize(node) || IsDequantize(node) ? IsVariable(node->operands[0])
                                                  : node == nullptr && !graph_.value(value).data;
  }

  // Whether the quantize gives the same codes without the activation before it.
  static bool IsIdle(const Node& activation, const Call& quantize) {
    const Grid grid = GridOf(quantize);
    const auto code = [&](double x) {
      return x / grid.scale + static_cast<double>(grid.zero_point);
    };
    const Range range = CodeRange(quantize);
    if (activation.op == "relu") return code(0) <= static_cast<double>(range.min);
    return code(activation.attributes.GetFloat("min", -1)) <= static_cast<double>(range.min) &&
           code(activation.attributes.GetFloat("max", 1)) >= static_cast<double>(range.max);
  }

  // Whether the node is the product of a quantized linear layer, which is a plain group once the
  // rules have folded its weight's permute and taken its views away.
  bool IsDecomposedGroup(const Node& node) const {
    if ((node.op != "addmm" && node.op != "mm") || !node.notes.Has(kPartOfLinear)) return false;
    // An mm would have to become an addmm, which is far slower on the portable kernels.
    if (node.op == "mm" && !certain_) return false;
    const Node* next = flow_.SoleReader(node);
    while (Is(next, {"view"}) && next->notes.Has(kPartOfLinear)) next = flow_.SoleReader(*next);
    const Node* activation = IsActivation(next) ? next : nullptr;
    const Node* quantize = activation == nullptr ? next : flow_.SoleReader(*next);
    const Node* data = graph_.producer(Start(node.operands[0]));
    const Node* weight = graph_.producer(Start(node.operands[1]));
    const auto converts = [&](const Node* each, const char* op, ValueId codes) {
      return each->op == op && !each->effect && graph_.type(codes).dtype == DType::kInt8;
    };
    return IsQuantize(quantize) && IsDequantize(data) && IsDequantize(weight) &&
           converts(quantize, "quantize", quantize->results[0]) && quantize->operands.size() == 1 &&
           converts(data, "dequantize", data->operands[0]) && data->operands.size() == 1 &&
           converts(weight, "dequantize", weight->operands[0]) &&
           weight->attributes.GetInt("axis") == 0 &&
           std::ranges::all_of(weight->operands,
                               [&](ValueId id) { return graph_.value(id).data != nullptr; }) &&
           (node.op == "mm" || graph_.value(node.operands[2]).data) &&
           (activation == nullptr || IsIdle(*activation, CallOf(graph_, *quantize)));
  }

  // Whether the partitioner may take the node along with neighbours that form no group of the
  // profile's: it looks through a pad, takes any product, finds a decomposed linear by its
  // provenance, and knows which of the graph's inputs are weights.
  bool IsUnusualKernel(const Node& node) const {
    const bool decomposed =
        HasForm(node.op, Form::kMatmul) && node.op != "linear" && node.notes.Has(kPartOfLinear);
    if (!decomposed && !HasWeight(graph_, node)) return false;
    const ValueId weight = Start(node.operands[1]);
    const bool quantized = IsDequantize(graph_.producer(weight));
    const bool reads_codes = quantized && IsDequantize(graph_.producer(Start(node.operands[0])));
    if (decomposed) return reads_codes || IsVariable(weight);
    const bool padded = Is(graph_.producer(node.operands[0]), {"pad"});
    const bool variable_bias = node.operands.size() > 2 && IsVariable(node.operands[2]);
    const bool other_operator = node.op != "conv" && node.op != "linear";
    return reads_codes && flow_.QuantizeAfter(node) != nullptr &&
           (padded || variable_bias || IsVariable(weight) || other_operator);
  }

  // Pins a node, and the way from a dequantize or from Start to its operand.
  void Pin(const Node& node, ValueId operand) {
    pinned_.insert(&node);
    const Node* producer = graph_.producer(operand);
    if (IsDequantize(producer)) {
      pinned_.insert(producer);
    } else if (Start(operand) != operand || Behind(graph_, operand) != producer) {
      Pin(*producer, producer->operands[0]);
    }
  }

  const Graph& graph_;
  const bool certain_;
  const Dataflow flow_;
  absl::flat_hash_set<const Node*> on_codes_;
  absl::flat_hash_set<const Node*> pinned_;
};

}  // namespace

const Backend& BuiltInBackend() {
  static const auto* const profile = new Profile(*Profile::Load("xnnpack"));
  return profile->backend();
}

absl::StatusOr<Graph> Mark(const Graph& graph, bool certain) {
  return Marker(graph, certain).Run();
}

}  // namespace tautomer::internal::xnnpack

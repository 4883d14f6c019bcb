#include "cost/price_graph.h"

#include <algorithm>
#include <optional>

#include "cost/conversions.h"
#include "ir/operators.h"
#include "ir/shape.h"
#include "ir/uses.h"

namespace tautomer::internal {
namespace {

class GraphPricer {
 public:
  GraphPricer(const Graph& graph, const Backend& backend)
      : graph_(graph),
        model_(backend, graph),
        uses_(CountUses(graph)),
        constant_(ConstantValues(graph)),
        launches_(graph.nodes().size()),
        absorbed_(graph.nodes().size()) {
    price_.nodes.resize(graph.nodes().size());
  }

  GraphPrice Run() && {
    // Backwards, so that a group takes its nodes before they are priced alone.
    for (auto index = static_cast<uint32_t>(graph_.nodes().size()); index-- > 0;) {
      const Node& node = graph_.nodes()[index];
      if (absorbed_[index]) continue;
      if (node.op == "quantize" && !node.effect && (TryGroups(node) || TryRequantize(index))) {
        continue;
      }
      PriceAlone(index);
    }
    if (model_.before_backend()) PriceConversions(graph_, model_, launches_, constant_, price_);
    for (const NodePrice& node : price_.nodes) price_.total += node.cost;
    for (const LayoutConversion& conversion : price_.conversions) price_.total += conversion.cost;
    return std::move(price_);
  }

 private:
  const Node* Dequantize(ValueId value) const {
    const Node* node = graph_.producer(value);
    return node != nullptr && node->op == "dequantize" && !node->effect ? node : nullptr;
  }
  // The producer of a value that has one reader.
  const Node* SoleProducer(ValueId value) const {
    const Node* node = graph_.producer(value);
    return node != nullptr && !node->effect && uses_[Index(value)] == 1 ? node : nullptr;
  }
  uint32_t IndexOf(const Node& node) const { return &node - graph_.nodes().data(); }

  ConstantOperands ConstantsOf(const Node& node) const {
    ConstantOperands constants;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (constant_[Index(node.operands[i])]) constants.Add(i);
    }
    return constants;
  }

  // Has a group read the codes of `value`. A dequantize goes once all its readers do.
  ValueId ReadCodes(ValueId value) {
    const Node* dequantize = Dequantize(value);
    if (dequantize == nullptr) return value;
    if (++absorbed_uses_[value] == uses_[Index(value)]) absorbed_[IndexOf(*dequantize)] = true;
    return dequantize->operands[0];
  }

  void Record(uint32_t index, const Usage& usage, Launch launch) {
    NodePrice& price = price_.nodes[index];
    price.cost = model_.Price(usage, launch.kernel);
    for (ValueId result : launch.results) {
      if (!HasTrait(usage.call.op, kOverhead) || constant_[Index(result)]) break;
      price.overhead_bytes += ExampleBytes(graph_.type(result), graph_.symbols());
    }
    launches_[index] = std::move(launch);
  }

  void PriceAlone(uint32_t index) {
    const Node& node = graph_.nodes()[index];
    const Call call = CallOf(graph_, node);
    const Work work = WorkOf(call, graph_.symbols());
    const Usage usage{call, work, ConstantsOf(node)};
    const Kernel* kernel = model_.Find(usage);
    // A profile cannot be expected to know every opaque operator.
    if (kernel == nullptr && (FindOperator(node.op) != nullptr || model_.Lists(node.op))) {
      price_.nodes[index].unsupported = model_.WhyUnsupported(usage);
    }
    Record(index, usage, {kernel, node.operands, node.results});
  }

  bool TryRequantize(uint32_t index) {
    const Node& quantize = graph_.nodes()[index];
    const Node* dequantize = Dequantize(quantize.operands[0]);
    if (dequantize == nullptr || !model_.before_backend()) return false;
    const std::optional<Call> call =
        JoinRequantize(CallOf(graph_, *dequantize), CallOf(graph_, quantize));
    if (!call) return false;
    const Work work = WorkOf(*call, graph_.symbols());
    const Kernel* kernel = model_.Find({*call, work});
    if (kernel == nullptr) return false;
    Record(index, {*call, work}, {kernel, {ReadCodes(quantize.operands[0])}, quantize.results});
    return true;
  }

  bool TryGroups(const Node& quantize) {
    const Node* last = SoleProducer(quantize.operands[0]);
    if (last == nullptr) return false;
    const bool unary = last->operands.size() == 1 && HasForm(last->op, Form::kPointwise);
    const Node* earlier = unary ? SoleProducer(last->operands[0]) : nullptr;
    return (earlier != nullptr && TryGroup(*earlier, last, quantize)) ||
           TryGroup(*last, nullptr, quantize);
  }

  bool TryGroup(const Node& core, const Node* activation, const Node& quantize) {
    std::vector<Call> calls(core.operands.size());
    std::vector<const Call*> dequantizes(calls.size());
    for (size_t i = 0; i < calls.size(); ++i) {
      if (const Node* dequantize = Dequantize(core.operands[i])) {
        dequantizes[i] = &(calls[i] = CallOf(graph_, *dequantize));
      }
    }
    const Call call = CallOf(graph_, core);
    const Call activation_call = activation == nullptr ? Call() : CallOf(graph_, *activation);
    const std::optional<Fusion> fusion =
        Fuse(call, dequantizes, ConstantsOf(core),
             activation == nullptr ? nullptr : &activation_call, CallOf(graph_, quantize));
    if (!fusion) return false;
    const Work work = WorkOf(call, graph_.symbols());
    const Usage usage{call, work, ConstantsOf(core), &*fusion};
    Launch launch{model_.Find(usage), {}, quantize.results};
    // A back end that keeps parameters on tensors takes movement between a dequantize and a
    // quantize for a group whatever they are, and then fails.
    const bool trap = model_.before_backend() && model_.backend().parameters_on_tensors &&
                      activation == nullptr && HasTrait(core.op, kCopies) &&
                      !fusion->same_parameters;
    if (launch.kernel == nullptr && !trap) return false;
    if (launch.kernel == nullptr) {
      price_.nodes[IndexOf(core)].unsupported = "its dequantize and quantize disagree";
    }
    for (ValueId operand : core.operands) launch.operands.push_back(ReadCodes(operand));
    absorbed_[IndexOf(core)] = true;
    if (activation != nullptr) absorbed_[IndexOf(*activation)] = true;
    Record(IndexOf(core), usage, std::move(launch));
    return true;
  }

  const Graph& graph_;
  CostModel model_;
  std::vector<uint32_t> uses_;
  std::vector<bool> constant_;
  // By node; that of a group is at its core.
  std::vector<Launch> launches_;
  std::vector<bool> absorbed_;
  absl::flat_hash_map<ValueId, uint32_t> absorbed_uses_;
  GraphPrice price_;
};

}  // namespace

GraphPrice PriceGraph(const Graph& graph, const Backend& backend) {
  return GraphPricer(graph, backend).Run();
}

bool IsBetter(const GraphPrice& candidate, const GraphPrice& best) {
  // A gain below this part of the cost may be rounding in the sum.
  constexpr double kLeastGain = 1e-11;
  const auto unsupported = [](const NodePrice& node) { return !node.unsupported.empty(); };
  const int64_t more = std::ranges::count_if(candidate.nodes, unsupported) -
                       std::ranges::count_if(best.nodes, unsupported);
  if (more != 0) return more < 0 && candidate.total <= best.total;
  return candidate.total < best.total * (1 - kLeastGain);
}

}  // namespace tautomer::internal

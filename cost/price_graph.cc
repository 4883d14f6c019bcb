#include "cost/price_graph.h"

#include <algorithm>
#include <optional>

#include "absl/container/flat_hash_set.h"
#include "cost/conversions.h"
#include "ir/notes.h"
#include "ir/operators.h"
#include "ir/shape.h"
#include "ir/source.h"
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
    if (model_.host() > 0) PriceCrossings();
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

  OperandOrigins FactsOf(const Node& node) const {
    OperandOrigins facts;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (constant_[Index(node.operands[i])]) facts.AddConstant(i);
    }
    if (node.operands.size() < 2) return facts;
    const Node* first = graph_.producer(node.operands[0]);
    facts.dynamic = first != nullptr && HasTrait(first->op, kBindsReader);
    facts.dequantized_weight = facts.IsConstant(1) && Dequantize(node.operands[1]) != nullptr;
    facts.identical =
        std::ranges::count(node.operands, node.operands[0]) == std::ssize(node.operands);
    return facts;
  }

  // Has a group read the codes of `value`. A dequantize goes once all its readers do.
  ValueId ReadCodes(ValueId value) {
    const Node* dequantize = Dequantize(value);
    if (dequantize == nullptr) return value;
    if (++absorbed_uses_[value] == uses_[Index(value)]) absorbed_[IndexOf(*dequantize)] = true;
    return dequantize->operands[0];
  }

  void ReadWeightCodes(ValueId weight, absl::string_view conversion = "dequantize") {
    const Node* maker = graph_.producer(weight);
    if (maker != nullptr && constant_[Index(weight)] && absl::StartsWith(maker->op, conversion) &&
        ++absorbed_uses_[weight] == uses_[Index(weight)]) {
      absorbed_[IndexOf(*maker)] = true;
    }
  }

  void Record(uint32_t index, const Usage& usage, Launch launch) {
    NodePrice& price = price_.nodes[index];
    price.cost = launch.on.cost;
    price.fused = usage.fusion != nullptr;
    for (ValueId result : launch.results) {
      if (!HasTrait(usage.call.op, kOverhead) || constant_[Index(result)]) break;
      price.overhead_bytes += ExampleBytes(graph_.type(result), model_.symbols());
    }
    launches_[index] = std::move(launch);
  }

  void PriceAlone(uint32_t index) {
    const Node& node = graph_.nodes()[index];
    const Call call = CallOf(graph_, node);
    const Work work = WorkOf(call, model_.symbols());
    const Usage usage{call, work, FactsOf(node), nullptr, node.spelling};
    const Assignment on = model_.Assign(usage);
    // A profile cannot be expected to know every opaque operator, unless it has a device for them.
    // A node that is opaque for its dim order may well run on the first.
    const bool known = FindOperator(node.op) != nullptr || model_.Lists(node.op) ||
                       (on.device > 0 && !(node.notes.Has(kStandsFor) && graph_.source() &&
                                           graph_.source()->has_channels_last()));
    if (known && (on.kernel == nullptr || on.device > 0)) {
      price_.nodes[index].unsupported = model_.WhyUnsupported(usage);
      price_.nodes[index].illegal = on.kernel == nullptr;
    }
    // A kernel that quantizes at run time reads its weight's codes, and so does an embedding.
    if (usage.operands.dynamic && on.kernel != nullptr && on.device == 0)
      ReadWeightCodes(node.operands[1]);
    if (node.op == "take" && model_.before_backend())
      ReadWeightCodes(node.operands[0], "dequantize_dynamic");
    Record(index, usage, {on, node.operands, node.results});
  }

  // A value goes once to each other device that reads it.
  void PriceCrossings() {
    std::vector<int> home(graph_.values().size(), model_.host());
    std::vector<uint32_t> makers(home.size());
    absl::flat_hash_set<std::pair<ValueId, int>> crossed;
    const auto need = [&](ValueId value, int device, uint32_t payer) {
      const int from = home[Index(value)];
      if (from == device || constant_[Index(value)] || !crossed.emplace(value, device).second)
        return;
      price_.nodes[payer].cost += model_.PriceOfCrossing(from, device, graph_.type(value));
    };
    for (uint32_t index = 0; index < launches_.size(); ++index) {
      const Launch& launch = launches_[index];
      for (ValueId operand : launch.operands) need(operand, launch.on.device, index);
      for (ValueId result : launch.results) {
        home[Index(result)] = launch.on.device;
        makers[Index(result)] = index;
      }
    }
    for (ValueId output : graph_.outputs()) need(output, model_.host(), makers[Index(output)]);
  }

  bool TryRequantize(uint32_t index) {
    const Node& quantize = graph_.nodes()[index];
    const Node* dequantize = Dequantize(quantize.operands[0]);
    if (dequantize == nullptr || !model_.before_backend()) return false;
    const std::optional<Call> call =
        JoinRequantize(CallOf(graph_, *dequantize), CallOf(graph_, quantize));
    if (!call) return false;
    const Work work = WorkOf(*call, model_.symbols());
    const Assignment on = model_.Assign({*call, work});
    if (on.kernel == nullptr) return false;
    Record(index, {*call, work}, {on, {ReadCodes(quantize.operands[0])}, quantize.results});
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
        Fuse(call, dequantizes, FactsOf(core), activation == nullptr ? nullptr : &activation_call,
             CallOf(graph_, quantize));
    if (!fusion) return false;
    const Work work = WorkOf(call, model_.symbols());
    const Usage usage{call, work, FactsOf(core), &*fusion, core.spelling};
    Launch launch{model_.Assign(usage), {}, quantize.results};
    // A back end that keeps parameters on tensors takes movement between a dequantize and a
    // quantize for a group whatever they are, and then fails.
    const bool mismatched = model_.before_backend() && model_.backend().parameters_on_tensors &&
                            activation == nullptr && HasTrait(core.op, kCopies) &&
                            !fusion->same_parameters;
    if (launch.on.kernel == nullptr && !mismatched) return false;
    if (launch.on.kernel == nullptr) {
      price_.nodes[IndexOf(core)].unsupported = "its dequantize and quantize disagree";
      price_.nodes[IndexOf(core)].illegal = true;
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
  const int64_t more = std::ranges::count_if(candidate.nodes, &NodePrice::illegal) -
                       std::ranges::count_if(best.nodes, &NodePrice::illegal);
  if (more != 0) return more < 0 && candidate.total <= best.total;
  return candidate.total < best.total * (1 - kLeastGain);
}

}  // namespace tautomer::internal

#include "backends/cadence/lowering.h"

#include <utility>

#include "backends/mender.h"
#include "ir/operators.h"

namespace tautomer::internal::cadence {
namespace {

// The producer of `value`, once the passes have fused or dropped the views before it.
const Node* BehindViews(const Graph& graph, ValueId value) {
  const Node* node = graph.producer(value);
  while (Is(node, {"view", "clone"})) node = graph.producer(node->operands[0]);
  return node;
}

// Whether FuseMMWithAdd would take the other operand of `add` for a bias, although it is none.
bool IsMistakenForBias(const Graph& graph, const Node& add, size_t product) {
  const Node* mm = BehindViews(graph, add.operands[product]);
  if (!Is(mm, {"mm", "matmul", "linear"}) || mm->operands.size() != 2 ||
      graph.type(mm->operands[1]).rank() > 2 || graph.type(add.operands[1 - product]).rank() > 2) {
    return false;
  }
  const Shape& sum = graph.type(add.results[0]).shape;
  const Shape& matrix = graph.type(mm->results[0]).shape;
  return add.attributes.Has("alpha") || sum != graph.type(add.operands[product]).shape ||
         sum.empty() || matrix.empty() || sum.back() != matrix.back();
}

}  // namespace

// The passes drop a quantize along with a dequantize that follows it, so none may come to.
absl::StatusOr<Graph> Mark(const Graph& graph, bool /*certain*/) {
  absl::flat_hash_set<const Node*> pinned;
  for (const Node& node : graph.nodes()) {
    if (!Is(&node, {"dequantize"})) continue;
    const Node* nearest = BehindViews(graph, node.operands[0]);
    const Node* start = nearest;
    while (start != nullptr && start->op != "quantize" && !start->operands.empty() &&
           FindOperator(start->op) != nullptr) {
      start = graph.producer(start->operands[0]);
    }
    if (start != nearest && Is(start, {"quantize"})) pinned.insert(nearest);
  }
  return WithPins(graph, pinned);
}

absl::StatusOr<Repaired> RepairGraph(const Graph& graph, const Graph& /*input*/, bool /*certain*/) {
  constexpr int kNoBiasRank = 3;
  Mender mender(graph);
  for (ValueId input : graph.inputs()) mender.Read(input);
  for (const Node& node : graph.nodes()) {
    std::vector<ValueId> operands = mender.OperandsOf(node);
    const bool is_sum = node.op == "add" && operands.size() == 2;
    const bool first = is_sum && IsMistakenForBias(graph, node, 0);
    if (!first && !(is_sum && IsMistakenForBias(graph, node, 1))) {
      mender.Copy(node, std::move(operands));
      continue;
    }
    for (ValueId& operand : operands)
      operand =
          mender.View(node, operand, WithRank(mender.graph().type(operand).shape, kNoBiasRank));
    const Value& result = graph.value(node.results[0]);
    Type type = result.type;
    type.shape = WithRank(type.shape, kNoBiasRank);
    const ValueId sum = mender.Add(
        {node.op, std::move(operands), node.attributes, {}, false, node.origin, node.spelling},
        type, mender.FreshName(result.name));
    mender.Replace(node.results[0], mender.Add({"view", {sum}, {}, {}, false, node.origin},
                                               result.type, result.name));
    mender.Report(node, "whatever is added to a matrix product is taken for its bias");
  }
  return std::move(mender).Result();
}

}  // namespace tautomer::internal::cadence

#include "property/shrink.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "support/graphs.h"

namespace tautomer::testing {
namespace {

struct Edit {
  std::vector<ValueId> outputs;
  // This value becomes `replacement`, or a new input if there is none.
  std::optional<ValueId> replaced;
  std::optional<ValueId> replacement;
  const Node* dropped_effect = nullptr;

  ValueId Resolve(ValueId id) const { return id == replaced ? replacement.value_or(id) : id; }
};

// The edited graph, without what nothing needs any more.
Graph Edited(const Graph& graph, const Edit& edit) {
  std::vector<bool> needed(graph.values().size());
  const auto kept = [&](const Node& node) {
    const auto wanted = [&](ValueId id) { return needed[Index(id)] && id != edit.replaced; };
    return (node.effect && &node != edit.dropped_effect) ||
           std::ranges::any_of(node.results, wanted);
  };
  for (ValueId output : edit.outputs) needed[Index(edit.Resolve(output))] = true;
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (!kept(*node)) continue;
    for (ValueId operand : node->operands) needed[Index(edit.Resolve(operand))] = true;
  }

  Graph result;
  result.set_stage(graph.stage());
  for (const Symbol& symbol : graph.symbols()) Must(result.AddSymbol(symbol));
  std::vector<std::optional<ValueId>> copies(graph.values().size());
  const auto copy_of = [&](ValueId original) {
    const ValueId id = edit.Resolve(original);
    const Value& value = graph.value(id);
    std::optional<ValueId>& copy = copies[Index(id)];
    if (!copy) {
      copy = Must(value.data ? result.AddConstant("", value.type, value.data)
                             : result.AddInput("", value.type));
    }
    return *copy;
  };
  for (const Node& node : graph.nodes()) {
    if (!kept(node)) continue;
    Node copy = node;
    for (ValueId& operand : copy.operands) operand = copy_of(operand);
    std::vector<Value> values;
    values.reserve(node.results.size());
    for (ValueId id : node.results) values.push_back({"", graph.type(id)});
    const std::vector<ValueId> added = Must(result.AddNode(copy, values));
    for (size_t i = 0; i < added.size(); ++i) {
      if (node.results[i] != edit.replaced) copies[Index(node.results[i])] = added[i];
    }
  }
  for (ValueId output : edit.outputs) result.AddOutput(copy_of(output)).IgnoreError();
  return result;
}

std::vector<Edit> CandidateEdits(const Graph& graph) {
  const std::vector<ValueId> outputs(graph.outputs().begin(), graph.outputs().end());
  std::vector<Edit> edits = {{outputs}};
  for (const Node& node : graph.nodes()) {
    for (ValueId result : node.results) edits.push_back({{result}});
  }
  for (size_t i = 0; i < outputs.size() && outputs.size() > 1; ++i) {
    std::vector<ValueId>& fewer = edits.emplace_back(Edit{outputs}).outputs;
    fewer.erase(fewer.begin() + i);
  }
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (node->effect) {
      edits.push_back({.outputs = outputs, .dropped_effect = &*node});
      edits.push_back({.outputs = node->operands, .dropped_effect = &*node});
    }
    for (ValueId result : node->results) {
      edits.push_back({outputs, result});
      for (ValueId operand : node->operands) {
        if (graph.type(operand) == graph.type(result)) edits.push_back({outputs, result, operand});
        Edit earlier{outputs};
        std::ranges::replace(earlier.outputs, result, operand);
        if (earlier.outputs != outputs) edits.push_back(std::move(earlier));
      }
    }
  }
  return edits;
}

// Nodes, outputs, and edges between nodes.
size_t SizeOf(const Graph& graph) {
  size_t size = graph.nodes().size() + graph.outputs().size();
  for (const Node& node : graph.nodes()) {
    size += std::ranges::count_if(node.operands, [&](ValueId id) { return graph.producer(id); });
  }
  return size;
}

}  // namespace

Graph Shrink(Graph graph, absl::FunctionRef<bool(const Graph&)> fails) {
  for (bool shrunk = true; shrunk;) {
    shrunk = false;
    for (const Edit& edit : CandidateEdits(graph)) {
      Graph smaller = Edited(graph, edit);
      shrunk = SizeOf(smaller) < SizeOf(graph) && fails(smaller);
      if (!shrunk) continue;
      graph = std::move(smaller);
      break;
    }
  }
  return graph;
}

}  // namespace tautomer::testing

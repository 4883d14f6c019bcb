#include "backends/mender.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "ir/notes.h"
#include "ir/shape.h"
#include "ir/status.h"

namespace tautomer::internal {
namespace {

// Dropout, `detach` and the like are views in the graph, and a clone or nothing to ExecuTorch.
bool IsDropped(const Graph& graph, const Node& node) {
  if (!Is(&node, {"view"})) return Is(&node, {"clone"});
  return graph.type(node.operands[0]) == graph.type(node.results[0]) && !node.spelling.empty() &&
         !absl::StrContains(node.spelling, "view") && !absl::StrContains(node.spelling, "reshape");
}

}  // namespace

bool Is(const Node* node, std::initializer_list<absl::string_view> ops) {
  return node != nullptr && !node->operands.empty() && !node->results.empty() &&
         std::ranges::count(ops, node->notes.GetString(kStandsFor, node->op)) != 0;
}

const Node* Behind(const Graph& graph, ValueId value) {
  const Node* node = graph.producer(value);
  while (node != nullptr && IsDropped(graph, *node)) node = graph.producer(node->operands[0]);
  return node;
}

absl::StatusOr<Graph> WithPins(const Graph& graph, const absl::flat_hash_set<const Node*>& pinned) {
  if (pinned.empty()) return graph;
  GraphCopier copier(graph);
  for (ValueId input : graph.inputs()) copier.Read(input);
  for (const Node& node : graph.nodes()) {
    Node marked = node;
    marked.notes.Erase(kPinned);
    if (pinned.contains(&node)) marked.notes.Set(kPinned, true);
    copier.Copy(marked);
  }
  return std::move(copier).Finish();
}

std::vector<ValueId> Mender::OperandsOf(const Node& old) {
  std::vector<ValueId> operands;
  operands.reserve(old.operands.size());
  for (ValueId operand : old.operands) operands.push_back(Read(operand));
  return operands;
}

ValueId Mender::Insert(const Node& old, const char* op, ValueId operand, const Type& type,
                       Attributes attributes) {
  return Add({op, {operand}, std::move(attributes), {}, false, old.origin}, type,
             FreshName(absl::StrCat(old_.value(old.results[0]).name, "_", op)));
}

ValueId Mender::View(const Node& old, ValueId operand, Shape shape) {
  return Insert(old, "view", operand, WithShape(graph().type(operand), std::move(shape)));
}

void Mender::Report(const Node& old, const char* fault) {
  repairs_.push_back({old_.value(old.results[0]).name, fault});
}

absl::StatusOr<Repaired> Mender::Result() && {
  ASSIGN_OR_RETURN(Graph graph, std::move(*this).Finish());
  return Repaired{std::move(graph), std::move(repairs_)};
}

Shape WithRank(Shape shape, int rank) {
  shape.insert(shape.begin(), std::max<int64_t>(rank - std::ssize(shape), 0), 1);
  return shape;
}

}  // namespace tautomer::internal

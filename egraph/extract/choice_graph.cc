#include "egraph/extract/choice_graph.h"

namespace tautomer::internal {

void ChoiceGraph::AddNode(uint32_t owner_class, double node_cost,
                          absl::Span<const uint32_t> child_classes, uint32_t source_node) {
  owner.push_back(owner_class);
  cost.push_back(node_cost);
  children.AddRow(child_classes);
  source.push_back(source_node);
}

void ChoiceGraph::BuildIndex(size_t classes) {
  members = Jagged<uint32_t>::Group(classes, [&](auto emit) {
    for (uint32_t node = 0; node < node_count(); ++node) emit(owner[node], node);
  });
  users = Jagged<uint32_t>::Group(classes, [&](auto emit) {
    for (uint32_t node = 0; node < node_count(); ++node) {
      for (const uint32_t child : children[node]) emit(child, node);
    }
  });
}

std::vector<uint32_t> UsedClasses(const ChoiceGraph& graph, const Selection& selection) {
  std::vector<uint32_t> used = graph.roots;
  std::vector<bool> seen(graph.class_count());
  for (const uint32_t root : used) seen[root] = true;
  for (size_t next = 0; next < used.size(); ++next) {
    for (const uint32_t child : graph.children[selection[used[next]]]) {
      if (!seen[child]) used.push_back(child);
      seen[child] = true;
    }
  }
  return used;
}

double SelectionCost(const ChoiceGraph& graph, const Selection& selection) {
  double total = 0;
  for (const uint32_t id : UsedClasses(graph, selection)) total += graph.cost[selection[id]];
  return total;
}

void CopyToSource(const ChoiceGraph& derived, const Selection& derived_selection,
                  const ChoiceGraph& graph, Selection& selection) {
  for (const uint32_t id : UsedClasses(derived, derived_selection)) {
    const uint32_t node = derived.source[derived_selection[id]];
    if (node != kNoIndex) selection[graph.owner[node]] = node;
  }
}

}  // namespace tautomer::internal

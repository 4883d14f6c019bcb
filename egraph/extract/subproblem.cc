#include "egraph/extract/subproblem.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "egraph/extract/components.h"
#include "egraph/extract/greedy.h"
#include "egraph/extract/presolve.h"

namespace tautomer::internal {
namespace {

// The classes that every solution uses: roots, and the children that all members of one share.
std::vector<bool> NeededClasses(const ChoiceGraph& graph, const std::vector<bool>& banned) {
  std::vector<bool> needed(graph.class_count());
  for (const uint32_t root : graph.roots) needed[root] = true;
  std::vector<uint32_t> shared;
  for (std::vector<uint32_t> stack = graph.roots; !stack.empty();) {
    const uint32_t id = stack.back();
    stack.pop_back();
    bool first = true;
    for (const uint32_t node : graph.members[id]) {
      if (banned[node]) continue;
      const absl::Span<const uint32_t> children = graph.children[node];
      if (std::exchange(first, false)) shared.assign(children.begin(), children.end());
      std::erase_if(shared, [&](uint32_t c) { return !std::ranges::binary_search(children, c); });
    }
    for (const uint32_t child : std::exchange(shared, {})) {
      if (!needed[child]) stack.push_back(child);
      needed[child] = true;
    }
  }
  return needed;
}

// Makes the needed classes roots, pays for the cheapest member of each in advance, and drops the
// edges to them that cannot close a cycle. A forced choice then becomes a free leaf.
ChoiceGraph ApplyForcedChoices(const ChoiceGraph& graph, const std::vector<bool>& banned,
                               double& paid) {
  const std::vector<bool> needed = NeededClasses(graph, banned);
  const std::vector<uint32_t> component = FindComponents(graph).of_class;
  ChoiceGraph result;
  std::vector<uint32_t> children;
  for (uint32_t id = 0; id < graph.class_count(); ++id) {
    double advance = needed[id] ? kInfiniteCost : 0;
    for (const uint32_t node : graph.members[id]) {
      if (!banned[node]) advance = std::min(advance, graph.cost[node]);
    }
    paid += advance;
    if (needed[id]) result.roots.push_back(id);
    for (const uint32_t node : graph.members[id]) {
      if (banned[node]) continue;
      children.clear();
      for (const uint32_t child : graph.children[node]) {
        if (!needed[child] || component[child] == component[id]) children.push_back(child);
      }
      result.AddNode(id, graph.cost[node] - advance, children, graph.source[node]);
    }
  }
  result.BuildIndex(graph.class_count());
  return result;
}

// Returns false if a root has no term.
bool Shrink(const ChoiceGraph& graph, const std::vector<bool>& banned, Subproblem& result) {
  const ChoiceGraph forced = ApplyForcedChoices(graph, banned, result.paid);
  const PricedSelection known = SelectByTreeCost(forced);
  for (const uint32_t root : forced.roots) {
    if (known.nodes[root] == kNoIndex) return false;
  }
  Subproblem smaller = Subproblem::Presolved(forced, known);
  for (const uint32_t node : smaller.fixed) result.fixed.push_back(forced.source[node]);
  result.graph = std::move(smaller.graph);
  for (uint32_t& source : result.graph.source) source = forced.source[source];
  return true;
}

}  // namespace

Subproblem Subproblem::Whole(const ChoiceGraph& base) {
  Subproblem whole{.graph = base};
  std::iota(whole.graph.source.begin(), whole.graph.source.end(), 0);
  return whole;
}

Subproblem Subproblem::Presolved(const ChoiceGraph& base, const PricedSelection& known) {
  Subproblem result{.graph = Presolve(base, known)};
  for (uint32_t id = 0; id < base.class_count(); ++id) {
    if (known.prices[id] == 0) result.fixed.push_back(known.nodes[id]);
  }
  return result;
}

std::optional<Subproblem> Subproblem::Without(const std::vector<bool>& banned,
                                              Effort& effort) const {
  constexpr uint64_t kPassesPerRound = 16;
  Subproblem result{.fixed = fixed, .paid = paid};
  size_t before = graph.size();
  effort.Spend(kPassesPerRound * before + fixed.size());
  if (!Shrink(graph, banned, result)) return std::nullopt;
  while (result.graph.size() < before - before / 16 && !effort.Exhausted()) {
    before = result.graph.size();
    effort.Spend(kPassesPerRound * before);
    Shrink(result.graph, std::vector<bool>(result.graph.node_count()), result);
  }
  return result;
}

void Subproblem::Lift(const Selection& solution, const ChoiceGraph& base,
                      Selection& selection) const {
  for (const uint32_t node : fixed) selection[base.owner[node]] = node;
  CopyToSource(graph, solution, base, selection);
}

std::vector<ChoiceGraph> IndependentParts(const ChoiceGraph& graph) {
  std::vector<ChoiceGraph> parts;
  std::vector<uint32_t> new_ids(graph.class_count(), kNoIndex);
  std::vector<uint32_t> children;
  for (const uint32_t root : graph.roots) {
    if (new_ids[root] != kNoIndex) continue;
    ChoiceGraph& part = parts.emplace_back();
    std::vector<uint32_t> classes;
    const auto reach = [&](uint32_t id) {
      if (new_ids[id] == kNoIndex) {
        new_ids[id] = classes.size();
        classes.push_back(id);
      }
      return new_ids[id];
    };
    reach(root);
    for (uint32_t id = 0; id < classes.size(); ++id) {
      if (std::ranges::binary_search(graph.roots, classes[id])) part.roots.push_back(id);
      for (const uint32_t user : graph.users[classes[id]]) reach(graph.owner[user]);
      for (const uint32_t node : graph.members[classes[id]]) {
        children.clear();
        for (const uint32_t child : graph.children[node]) children.push_back(reach(child));
        std::ranges::sort(children);
        part.AddNode(id, graph.cost[node], children, node);
      }
    }
    part.BuildIndex(classes.size());
  }
  std::ranges::stable_sort(parts, {}, &ChoiceGraph::size);
  return parts;
}

}  // namespace tautomer::internal

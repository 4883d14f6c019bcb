#include "egraph/extract/schedule.h"

#include <algorithm>
#include <queue>
#include <utility>

#include "egraph/extract/components.h"

namespace tautomer::internal {
namespace {

constexpr size_t kGatheringArity = 5;
constexpr size_t kMaxUncutArity = 64;
constexpr size_t kChildrenPerLink = 8;

// Calls `visit(node, used_component)` for each edge that leaves the component.
template <typename Visit>
void ForEachExit(const ChoiceGraph& graph, const Components& components, uint32_t from,
                 Visit visit) {
  for (const uint32_t id : components.classes[from]) {
    for (const uint32_t node : graph.members[id]) {
      for (const uint32_t child : graph.children[node]) {
        if (components.of_class[child] != from) visit(node, components.of_class[child]);
      }
    }
  }
}

std::vector<uint32_t> OrderComponents(const ChoiceGraph& graph, const Components& components,
                                      ScheduleOrder order) {
  const size_t count = components.classes.size();
  std::vector<int64_t> height(count, 1);
  std::vector<uint32_t> waiting(count);
  std::vector<bool> urgent(count, order == ScheduleOrder::kShallowestFirst);
  for (uint32_t from = 0; from < count; ++from) {
    ForEachExit(graph, components, from, [&](uint32_t node, uint32_t to) {
      height[from] = std::max(height[from], height[to] + 1);
      ++waiting[to];
      if (graph.children[node].size() < kGatheringArity) urgent[to] = true;
    });
  }

  std::priority_queue<std::pair<int64_t, uint32_t>> ready;
  const auto release = [&](uint32_t id) {
    ready.emplace(urgent[id] ? 2 * static_cast<int64_t>(count) + 1 - height[id] : height[id], id);
  };
  for (uint32_t id = 0; id < count; ++id) {
    if (waiting[id] == 0) release(id);
  }
  std::vector<uint32_t> sequence;
  while (!ready.empty()) {
    sequence.push_back(ready.top().second);
    ready.pop();
    ForEachExit(graph, components, sequence.back(), [&](uint32_t, uint32_t to) {
      if (--waiting[to] == 0) release(to);
    });
  }
  return sequence;
}

class ScheduleBuilder {
 public:
  ScheduleBuilder(const ChoiceGraph& graph, const PricedSelection& fallback, ScheduleOrder order)
      : graph_(graph),
        fallback_(fallback),
        components_(FindComponents(graph)),
        sequence_(OrderComponents(graph, components_, order)),
        turn_(sequence_.size()),
        new_ids_(graph.class_count()) {
    for (uint32_t turn = 0; turn < sequence_.size(); ++turn) turn_[sequence_[turn]] = turn;
  }

  Schedule Build() && {
    CutWideNodes();
    NumberClasses();
    for (uint32_t node = 0; node < graph_.node_count(); ++node) AddNode(node);
    for (const uint32_t root : graph_.roots) result_.graph.roots.push_back(new_ids_[root]);
    std::ranges::sort(result_.graph.roots);
    result_.graph.BuildIndex(result_.component.size());
    return std::move(result_);
  }

 private:
  uint32_t Turn(uint32_t id) const { return turn_[components_.of_class[id]]; }

  // Links are numbered after the classes of the graph. A link is due with its first child.
  void CutWideNodes() {
    heads_.assign(graph_.node_count(), kNoIndex);
    for (uint32_t node = 0; node < graph_.node_count(); ++node) {
      if (graph_.children[node].size() <= kMaxUncutArity) continue;
      std::vector<uint32_t> children(graph_.children[node].begin(), graph_.children[node].end());
      std::ranges::stable_sort(children, {}, [&](uint32_t child) { return Turn(child); });
      const uint32_t own_turn = Turn(graph_.owner[node]);
      uint32_t next_link = kNoIndex;
      while (children.size() > kChildrenPerLink &&
             Turn(children[children.size() - kChildrenPerLink]) != own_turn) {
        std::vector<uint32_t> link(children.end() - kChildrenPerLink, children.end());
        children.resize(children.size() - kChildrenPerLink);
        if (next_link != kNoIndex) link.push_back(next_link);
        next_link = graph_.class_count() + links_.size();
        links_.AddRow(link);
      }
      if (next_link == kNoIndex) continue;
      children.push_back(next_link);
      heads_[node] = head_children_.size();
      head_children_.AddRow(children);
    }
  }

  void NumberClasses() {
    const auto links_due = Jagged<uint32_t>::Group(sequence_.size(), [&](auto emit) {
      for (size_t link = links_.size(); link-- > 0;) {
        emit(Turn(links_[link].front()), graph_.class_count() + link);
      }
    });
    new_ids_.resize(graph_.class_count() + links_.size());
    result_.fallback = {Selection(new_ids_.size()),
                        std::vector<double>(new_ids_.size(), kInfiniteCost)};
    for (uint32_t turn = 0; turn < sequence_.size(); ++turn) {
      for (const uint32_t link : links_due[turn]) AddComponent({link});
      AddComponent(components_.classes[sequence_[turn]]);
    }
    result_.starts.push_back(new_ids_.size());
    for (uint32_t link = 0; link < links_.size(); ++link) {
      const uint32_t id = new_ids_[graph_.class_count() + link];
      result_.fallback.nodes[id] = result_.graph.node_count();
      result_.graph.AddNode(id, 0, Renumber(links_[link]), kNoIndex);
    }
  }

  void AddComponent(absl::Span<const uint32_t> classes) {
    result_.starts.push_back(result_.component.size());
    for (const uint32_t id : classes) {
      new_ids_[id] = result_.component.size();
      result_.component.push_back(result_.starts.size() - 1);
    }
  }

  void AddNode(uint32_t node) {
    const uint32_t owner = graph_.owner[node];
    if (fallback_.nodes[owner] == node) {
      result_.fallback.nodes[new_ids_[owner]] = result_.graph.node_count();
      result_.fallback.prices[new_ids_[owner]] = fallback_.prices[owner];
    }
    const bool cut = heads_[node] != kNoIndex;
    result_.graph.AddNode(new_ids_[owner], graph_.cost[node],
                          Renumber(cut ? head_children_[heads_[node]] : graph_.children[node]),
                          node);
  }

  absl::Span<const uint32_t> Renumber(absl::Span<const uint32_t> classes) {
    renumbered_.clear();
    for (const uint32_t id : classes) renumbered_.push_back(new_ids_[id]);
    std::ranges::sort(renumbered_);
    return renumbered_;
  }

  const ChoiceGraph& graph_;
  const PricedSelection& fallback_;
  Components components_;
  std::vector<uint32_t> sequence_;  // By turn: the component.
  std::vector<uint32_t> turn_;      // By component.
  std::vector<uint32_t> new_ids_;   // By class or link.
  Jagged<uint32_t> links_;          // By link: its children.
  std::vector<uint32_t> heads_;     // By node that was cut: its row in `head_children_`.
  Jagged<uint32_t> head_children_;
  std::vector<uint32_t> renumbered_;
  Schedule result_;
};

}  // namespace

Schedule MakeSchedule(const ChoiceGraph& graph, const PricedSelection& fallback,
                      ScheduleOrder order) {
  return ScheduleBuilder(graph, fallback, order).Build();
}

}  // namespace tautomer::internal

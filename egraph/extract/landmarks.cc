#include "egraph/extract/landmarks.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <utility>

#include "egraph/extract/bottom_up.h"

namespace tautomer::internal {
namespace {

// Classes by ascending value.
using ClassQueue = std::priority_queue<std::pair<double, uint32_t>,
                                       std::vector<std::pair<double, uint32_t>>, std::greater<>>;

double DearestChild(const ChoiceGraph& graph, uint32_t node, const std::vector<double>& heights) {
  double dearest = 0;
  for (const uint32_t child : graph.children[node]) dearest = std::max(dearest, heights[child]);
  return dearest;
}

// The height of a class is the least, over its terms, of the cost of the dearest path to a leaf.
std::vector<double> Heights(const ChoiceGraph& graph, const std::vector<double>& costs) {
  const auto height = [&](uint32_t node, const PricedSelection& below) {
    return costs[node] + DearestChild(graph, node, below.prices);
  };
  return SelectBottomUp(graph, height).prices;
}

class LandmarkCutter {
 public:
  LandmarkCutter(const ChoiceGraph& graph, CostSplit& split, Effort& effort)
      : graph_(graph),
        effort_(effort),
        split_(split),
        heights_(Heights(graph, split.residual)),
        supports_(graph.node_count()),
        in_zone_(graph.class_count()) {
    for (uint32_t node = 0; node < graph.node_count(); ++node) UpdateSupport(node);
    effort.Spend(4 * graph.size());
  }

  void Run(double enough, uint64_t max_steps) {
    const uint64_t start = effort_.spent();
    while (!graph_.roots.empty() && split_.bound < enough && !effort_.Exhausted() &&
           effort_.spent() - start < max_steps) {
      const uint32_t root = Highest(graph_.roots);
      effort_.Spend(graph_.roots.size());
      if (heights_[root] == 0) break;
      FindCut(root);
      Charge();
    }
  }

 private:
  uint32_t Highest(absl::Span<const uint32_t> classes) const {
    return *std::ranges::max_element(classes, {}, [this](uint32_t id) { return heights_[id]; });
  }

  // Returns the height of the node.
  double UpdateSupport(uint32_t node) {
    const absl::Span<const uint32_t> children = graph_.children[node];
    supports_[node] = children.empty() ? kNoIndex : Highest(children);
    return split_.residual[node] + (children.empty() ? 0 : heights_[supports_[node]]);
  }

  bool NeedsZone(uint32_t node) const {
    return std::ranges::any_of(graph_.children[node], [this](uint32_t id) { return in_zone_[id]; });
  }

  // Grows a zone of classes from the root, until no free node leads into it from outside. The first
  // class of the zone that a solution builds, it builds with one of the nodes that do.
  void FindCut(uint32_t root) {
    zone_ = {root};
    in_zone_[root] = true;
    cut_.clear();
    for (size_t next = 0; next < zone_.size(); ++next) {
      effort_.Spend(2 * graph_.members[zone_[next]].size());
      for (const uint32_t node : graph_.members[zone_[next]]) {
        if (NeedsZone(node)) continue;
        if (split_.residual[node] > 0) {
          cut_.push_back(node);
        } else {
          zone_.push_back(supports_[node]);
          in_zone_[zone_.back()] = true;
        }
      }
    }
    std::erase_if(cut_, [this](uint32_t node) { return NeedsZone(node); });
    for (const uint32_t id : zone_) in_zone_[id] = false;
  }

  void Charge() {
    double least = kInfiniteCost;
    for (const uint32_t node : cut_) least = std::min(least, split_.residual[node]);
    std::ranges::sort(cut_);
    split_.Add(cut_, least);
    for (const uint32_t node : cut_) {
      split_.residual[node] -= least;
      Lower(node);
    }
    while (!queue_.empty()) {
      const auto [height, id] = queue_.top();
      queue_.pop();
      if (height != heights_[id]) continue;
      effort_.Spend(8 + graph_.users[id].size());
      for (const uint32_t user : graph_.users[id]) {
        if (supports_[user] == id) Lower(user);
      }
    }
  }

  void Lower(uint32_t node) {
    const double height = UpdateSupport(node);
    const uint32_t owner = graph_.owner[node];
    if (height < heights_[owner]) queue_.emplace(heights_[owner] = height, owner);
  }

  const ChoiceGraph& graph_;
  Effort& effort_;
  CostSplit& split_;
  std::vector<double> heights_;     // By class, under the residual costs.
  std::vector<uint32_t> supports_;  // By node: its highest child.
  std::vector<uint8_t> in_zone_;    // By class.
  std::vector<uint32_t> zone_;
  std::vector<uint32_t> cut_;
  ClassQueue queue_;
};

}  // namespace

void CutLandmarks(const ChoiceGraph& graph, double enough, CostSplit& split, Effort& effort,
                  uint64_t max_steps) {
  LandmarkCutter(graph, split, effort).Run(enough, max_steps);
}

// A solution with the node has a path from a root down to it, and another from it to a leaf.
std::vector<double> BoundsWithNode(const ChoiceGraph& graph, const CostSplit& split) {
  const std::vector<double> heights = Heights(graph, split.residual);
  std::vector<double> bounds(graph.node_count(), kInfiniteCost);
  std::vector<double> depths(graph.class_count(), kInfiniteCost);
  ClassQueue queue;
  for (const uint32_t root : graph.roots) queue.emplace(depths[root] = 0, root);
  while (!queue.empty()) {
    const auto [depth, id] = queue.top();
    queue.pop();
    if (depth != depths[id]) continue;
    for (const uint32_t node : graph.members[id]) {
      const double below = depth + split.residual[node];
      bounds[node] = split.bound + below + DearestChild(graph, node, heights);
      for (const uint32_t child : graph.children[node]) {
        if (below < depths[child]) queue.emplace(depths[child] = below, child);
      }
    }
  }
  return bounds;
}

}  // namespace tautomer::internal

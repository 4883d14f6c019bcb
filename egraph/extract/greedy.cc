#include "egraph/extract/greedy.h"

#include <algorithm>

#include "egraph/extract/bottom_up.h"
#include "egraph/interruption.h"

namespace tautomer::internal {
namespace {

// Prices the DAG below a node as that of its dearest child, plus what only the others reach.
// Walking from the latest settled class down finds the latter without visiting all of the former.
class DagPricer {
 public:
  DagPricer(const ChoiceGraph& graph, absl::Time deadline)
      : graph_(graph),
        deadline_(deadline),
        max_steps_(std::max<size_t>(8, kTotalSteps / (graph.node_count() + 1))),
        ranks_(graph.class_count()) {}

  double Price(uint32_t node) {
    const absl::Span<const uint32_t> children = graph_.children[node];
    if (children.empty()) return graph_.cost[node];
    if (++walk_ % 64 == 0 && HasPassed(deadline_)) max_steps_ = 0;
    uint32_t dearest = 0;
    for (const uint32_t child : children) dearest = std::max(dearest, ranks_[child]);
    frontier_.clear();
    unpaid_ = 0;
    for (const uint32_t child : children) Reach(ranks_[child], ranks_[child] == dearest);
    return graph_.cost[node] + settled_[dearest].dag_cost + UnpaidCost();
  }

  void Settle(uint32_t node, double dag_cost) {
    ranks_[graph_.owner[node]] = settled_.size();
    settled_.push_back({.dag_cost = dag_cost, .node = node});
  }

 private:
  static constexpr size_t kTotalSteps = 20'000'000;

  struct Settled {
    double dag_cost;
    uint32_t node;
    uint32_t walk = 0;  // The last walk that reached it.
    bool paid = false;  // Whether, in that walk, the dearest child reaches it.
  };

  void Reach(uint32_t rank, bool paid) {
    Settled& entry = settled_[rank];
    if (entry.walk != walk_) {
      entry.walk = walk_;
      entry.paid = paid;
      unpaid_ += !paid;
      frontier_.push_back(rank);
      std::ranges::push_heap(frontier_);
    } else if (paid && !entry.paid) {
      entry.paid = true;
      --unpaid_;
    }
  }

  double UnpaidCost() {
    double total = 0;
    for (size_t step = 0; unpaid_ > 0 && step < max_steps_; ++step) {
      std::ranges::pop_heap(frontier_);
      const Settled entry = settled_[frontier_.back()];
      frontier_.pop_back();
      if (!entry.paid) {
        total += graph_.cost[entry.node];
        --unpaid_;
      }
      for (const uint32_t child : graph_.children[entry.node]) {
        if (settled_[ranks_[child]].dag_cost > 0) Reach(ranks_[child], entry.paid);
      }
    }
    for (const uint32_t rank : frontier_) {
      if (!settled_[rank].paid) total += settled_[rank].dag_cost;
    }
    return total;
  }

  const ChoiceGraph& graph_;
  absl::Time deadline_;
  size_t max_steps_;
  std::vector<uint32_t> ranks_;  // By class: its position in `settled_`.
  std::vector<Settled> settled_;
  std::vector<uint32_t> frontier_;  // A heap of ranks.
  uint32_t walk_ = 0;
  size_t unpaid_ = 0;
};

}  // namespace

PricedSelection SelectByTreeCost(const ChoiceGraph& graph, absl::Span<const double> costs) {
  return SelectBottomUp(graph, [&](uint32_t node, const PricedSelection& below) {
    double total = costs[node];
    for (const uint32_t child : graph.children[node]) total += below.prices[child];
    return total;
  });
}

PricedSelection SelectByDagCost(const ChoiceGraph& graph, absl::Time deadline) {
  DagPricer pricer(graph, deadline);
  return SelectBottomUp(
      graph, [&](uint32_t node, const PricedSelection&) { return pricer.Price(node); },
      [&](uint32_t node, double cost) { pricer.Settle(node, cost); });
}

}  // namespace tautomer::internal

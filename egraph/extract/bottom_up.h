#pragma once

#include <cstdint>
#include <functional>
#include <queue>
#include <utility>
#include <vector>

#include "egraph/extract/choice_graph.h"

namespace tautomer::internal {

// Knuth's generalization of Dijkstra's algorithm. Asks `price(node, so_far)` once the node's
// children are settled, and settles the class of the cheapest priced node with `settle(node,
// price)`. The selection is acyclic whatever the prices, and covers every class that has a finite
// term.
template <typename Price, typename Settle>
PricedSelection SelectBottomUp(const ChoiceGraph& graph, Price price, Settle settle) {
  using Offer = std::pair<double, uint32_t>;
  std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers;
  std::vector<Offer> best(graph.class_count(), {kInfiniteCost, kNoIndex});
  PricedSelection result{Selection(graph.class_count(), kNoIndex),
                         std::vector<double>(graph.class_count(), kInfiniteCost)};
  Selection& selection = result.nodes;
  const auto offer = [&](uint32_t node) {
    const uint32_t owner = graph.owner[node];
    if (selection[owner] != kNoIndex) return;
    const Offer candidate(price(node, result), node);
    if (candidate < best[owner]) offers.push(best[owner] = candidate);
  };

  std::vector<uint32_t> waiting(graph.node_count());
  for (uint32_t node = 0; node < graph.node_count(); ++node) {
    waiting[node] = graph.children[node].size();
    if (waiting[node] == 0) offer(node);
  }
  while (!offers.empty()) {
    const auto [cost, node] = offers.top();
    offers.pop();
    const uint32_t owner = graph.owner[node];
    if (selection[owner] != kNoIndex) continue;
    selection[owner] = node;
    result.prices[owner] = cost;
    settle(node, cost);
    for (const uint32_t user : graph.users[owner]) {
      if (--waiting[user] == 0) offer(user);
    }
  }
  return result;
}

template <typename Price>
PricedSelection SelectBottomUp(const ChoiceGraph& graph, Price price) {
  return SelectBottomUp(graph, price, [](uint32_t, double) {});
}

}  // namespace tautomer::internal

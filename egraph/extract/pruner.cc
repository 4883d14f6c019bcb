#include "egraph/extract/pruner.h"

#include <algorithm>
#include <utility>

namespace tautomer::internal {
namespace {

// The positions of the states, by ascending key and then position.
template <typename Key>
auto RankStates(const Table& table, Key key) {
  std::vector<std::pair<decltype(key(table[0])), uint32_t>> ranking;
  ranking.reserve(table.size());
  for (uint32_t i = 0; i < table.size(); ++i) ranking.emplace_back(key(table[i]), i);
  std::ranges::sort(ranking);
  return ranking;
}

}  // namespace

bool Pruner::Prune(Table& table, size_t limit) {
  if (table.size() == 1) return true;
  bool complete = Truncate(table, 64 * limit);
  Table kept;
  trie_.assign(2, {});
  for (const auto& [merit, i] : RankStates(table, [](const State& s) { return s.merit(); })) {
    if (!IsBeaten(table[i], kept)) {
      kept.push_back(std::move(table[i]));
      AddRival(kAll, kept);
      if (!std::exchange(kept.back().is_veteran, true)) AddRival(kNewcomers, kept);
    }
    if (kept.size() > 4 * limit || effort_.Exhausted()) {
      complete = false;
      break;
    }
  }
  table = std::move(kept);
  return Truncate(table, limit) && complete;
}

bool Pruner::Truncate(Table& table, size_t limit) const {
  if (table.size() <= limit) return true;
  // The terms of the demanded classes mostly overlap, so the dearest stands for all.
  auto ranking = RankStates(table, [&](const State& state) {
    double dearest = 0;
    for (const uint32_t id : state.demand) {
      const double price = schedule_.fallback.prices[id];
      if (price != kInfiniteCost) dearest = std::max(dearest, price);
    }
    return state.cost + dearest;
  });
  ranking.resize(limit);
  Table kept;
  for (const auto& [promise, i] : ranking) kept.push_back(std::move(table[i]));
  std::ranges::stable_sort(kept, {}, &State::merit);
  table = std::move(kept);
  return false;
}

// Files the last of the rivals.
void Pruner::AddRival(Root root, const Table& rivals) {
  uint32_t at = root;
  for (const uint32_t id : rivals.back().demand) {
    uint32_t* link = &trie_[at].first_child;
    while (*link != kNoIndex && trie_[*link].last_class != id) link = &trie_[*link].next_sibling;
    if (*link == kNoIndex) *link = trie_.size();
    at = *link;
    if (at == trie_.size()) trie_.push_back({.least_cost = rivals.back().cost, .last_class = id});
  }
  trie_[at].rival = rivals.size() - 1;
}

bool Pruner::IsBeaten(const State& state, const Table& rivals) {
  ++test_;
  effort_.Spend(8 + state.demand.size());
  for (const uint32_t id : state.demand) quotes_[id] = {.test = test_, .held = true};
  for (stack_.assign(1, {state.is_veteran ? kNewcomers : kAll, 0}); !stack_.empty();) {
    const auto [at, price] = stack_.back();
    stack_.pop_back();
    if (trie_[at].rival != kNoIndex) {
      const State& rival = rivals[trie_[at].rival];
      const double lead = state.cost - rival.cost - price;
      if (lead > 0 || (lead == 0 && rival.lateness <= state.lateness)) return true;
    }
    for (uint32_t next = trie_[at].first_child; next != kNoIndex; next = trie_[next].next_sibling) {
      const double spare = state.cost - trie_[next].least_cost - price;
      if (spare < 0) break;
      effort_.Spend(1);
      const uint32_t id = trie_[next].last_class;
      const double extra = quotes_[id].test == test_ ? quotes_[id].price : Price(id);
      if (extra <= spare) stack_.emplace_back(next, price + extra);
    }
  }
  return false;
}

// An upper bound: the cheapest node of the class, with children that are held or bought outright.
double Pruner::Price(uint32_t id) {
  const ChoiceGraph& graph = schedule_.graph;
  double best = needed_[id] ? 0 : kInfiniteCost;
  for (const uint32_t node : graph.members[id]) {
    double price = graph.cost[node];
    for (const uint32_t child : graph.children[node]) {
      const bool held = needed_[child] || (quotes_[child].test == test_ && quotes_[child].held);
      if (!held) price += schedule_.fallback.prices[child];
      if (price >= best) break;
    }
    best = std::min(best, price);
  }
  effort_.Spend(graph.members[id].size());
  quotes_[id] = {.test = test_, .price = best};
  return best;
}

}  // namespace tautomer::internal

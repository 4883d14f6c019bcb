#include "egraph/extract/expander.h"

#include <algorithm>
#include <functional>

#include "absl/container/flat_hash_set.h"

namespace tautomer::internal {
namespace {

// What making a state costs, in steps of Effort.
constexpr uint64_t kStepsPerState = 16;

}  // namespace

bool Expander::Expand(uint32_t component, Table& table) {
  end_ = schedule_.starts[component + 1];
  shared_.clear();
  Table result;
  bool complete = true;
  if (end_ - schedule_.starts[component] == 1) {
    complete = ExpandClass(table, result);
  } else {
    std::ranges::stable_sort(table,
                             [&](const State& a, const State& b) { return Later(a) < Later(b); });
    for (size_t begin = 0, end = 0; begin < table.size(); begin = end) {
      while (end < table.size() && Later(table[end]) == Later(table[begin])) ++end;
      complete &= ExpandCycle(absl::MakeSpan(table).subspan(begin, end - begin), result);
    }
  }
  table = std::move(result);
  return complete;
}

absl::Span<const uint32_t> Expander::Later(const State& state) const {
  const size_t open = std::ranges::lower_bound(state.demand, end_) - state.demand.begin();
  return absl::MakeConstSpan(state.demand).subspan(open);
}

Expander::Offer Expander::Choose(const State& state, size_t demand_position,
                                 size_t member_position) const {
  const uint32_t id = state.demand[demand_position];
  const uint32_t node = graph_.members[id][member_position];
  Offer offer{.state = {.cost = state.cost + graph_.cost[node],
                        .lateness = state.lateness + static_cast<uint32_t>(member_position),
                        .trace = state.trace,
                        .demand = Unite(state.demand, graph_.children[node])},
              .node = node};
  Demand& demand = offer.state.demand;
  const auto is_met = [&](uint32_t other) {
    return other < end_ ? other == id
                        : needed_[other] || std::ranges::binary_search(shared_, other);
  };
  demand.erase(std::remove_if(demand.begin(), demand.end(), is_met), demand.end());
  effort_.Spend(kStepsPerState + demand.size());
  return offer;
}

State Expander::Accept(Offer offer) {
  if (offer.node != kNoIndex) offer.state.trace = traces_.Extend(offer.state.trace, offer.node);
  return std::move(offer.state);
}

bool Expander::ExpandClass(Table& table, Table& result) {
  for (State& state : table) {
    if (!IsOpen(state)) {
      result.push_back(std::move(state));
      continue;
    }
    for (size_t member = 0; member < graph_.members[end_ - 1].size(); ++member) {
      result.push_back(Accept(Choose(state, 0, member)));
    }
    if (effort_.Exhausted()) return false;
  }
  return true;
}

bool Expander::ExpandCycle(absl::Span<State> group, Table& result) {
  const absl::Span<const uint32_t> later = Later(group.front());
  shared_.assign(later.begin(), later.end());
  offers_.clear();
  queue_.clear();
  best_offer_.clear();
  settled_.clear();
  settled_signatures_.clear();
  for (State& state : group) {
    state.demand.resize(state.demand.size() - shared_.size());
    Push({state});
  }
  const auto finish = [&](State state) {
    state.demand = Unite(state.demand, shared_);
    result.push_back(std::move(state));
  };

  while (!queue_.empty() && settled_.size() <= 4 * max_states_ &&
         offers_.size() <= 64 * max_states_ && !effort_.Exhausted()) {
    std::ranges::pop_heap(queue_, std::greater());
    const Offer& offer = offers_[queue_.back().second];
    queue_.pop_back();
    if (IsCovered(offer.state.demand)) continue;
    State state = Accept(offer);
    settled_.push_back(state.demand);
    settled_signatures_.push_back(Signature(state.demand));
    if (IsOpen(state)) {
      PushChoices(state);
    } else {
      finish(std::move(state));
    }
  }
  if (queue_.empty() && !effort_.Exhausted()) return true;
  finish(FollowFallback(std::ranges::min(group, {}, &State::cost)));
  return false;
}

void Expander::Push(Offer offer) {
  const auto [best, is_first] = best_offer_.try_emplace(offer.state.demand, offers_.size());
  if (!is_first && offers_[best->second].state.merit() <= offer.state.merit()) return;
  best->second = offers_.size();
  queue_.emplace_back(offer.state.merit(), offers_.size());
  std::ranges::push_heap(queue_, std::greater());
  offers_.push_back(std::move(offer));
}

void Expander::PushChoices(const State& state) {
  for (size_t position = 0; position < state.demand.size(); ++position) {
    if (state.demand[position] >= end_ || effort_.Exhausted()) return;
    const absl::Span<const uint32_t> members = graph_.members[state.demand[position]];
    for (size_t member = 0; member < members.size(); ++member) {
      // Nodes that lead straight out of the cycle can always come last, and in ascending order.
      const absl::Span<const uint32_t> children = graph_.children[members[member]];
      const bool leaves = children.empty() || children.front() >= end_;
      if (position == 0 || !leaves) Push(Choose(state, position, member));
    }
  }
}

// Whether a state that was settled, and so costs no more, demands a subset.
bool Expander::IsCovered(const Demand& demand) {
  const uint64_t missing = ~Signature(demand);
  effort_.Spend(1 + settled_.size() / 4);
  for (size_t i = 0; i < settled_.size(); ++i) {
    if ((settled_signatures_[i] & missing) == 0 && std::ranges::includes(demand, settled_[i])) {
      return true;
    }
  }
  return false;
}

State Expander::FollowFallback(State state) {
  std::vector<uint32_t> reached(state.demand.begin(), state.demand.end());
  absl::flat_hash_set<uint32_t> seen(reached.begin(), reached.end());
  state.demand.clear();
  state.is_veteran = false;
  for (size_t next = 0; next < reached.size(); ++next) {
    const uint32_t id = reached[next];
    if (id >= end_) {
      state.demand.push_back(id);
      continue;
    }
    const uint32_t node = schedule_.fallback.nodes[id];
    state.cost += graph_.cost[node];
    state.trace = traces_.Extend(state.trace, node);
    for (const uint32_t child : graph_.children[node]) {
      if (seen.insert(child).second) reached.push_back(child);
    }
  }
  effort_.Spend(kStepsPerState * reached.size());
  std::sort(state.demand.begin(), state.demand.end());
  return state;
}

}  // namespace tautomer::internal

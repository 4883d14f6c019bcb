#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "egraph/extract/effort.h"
#include "egraph/extract/schedule.h"
#include "egraph/extract/state.h"

namespace tautomer::internal {

// The step of the dynamic program: decides the classes of one component in every state.
//
// Inside a cycle this is a shortest-path search whose moves replace a demanded class by the
// children of one of its nodes. A path may demand and pay for a class twice, but then its last
// choices alone are acyclic and no dearer, so cycles need no other care, not even free ones.
class Expander {
 public:
  // `needed` marks the later classes that every solution demands; states leave them out.
  Expander(const Schedule& schedule, const std::vector<bool>& needed, size_t max_states,
           Traces& traces, Effort& effort)
      : schedule_(schedule),
        graph_(schedule.graph),
        needed_(needed),
        max_states_(max_states),
        traces_(traces),
        effort_(effort) {}

  // Replaces the states by their continuations. Returns false if some had to be left out.
  bool Expand(uint32_t component, Table& table);

 private:
  // A state whose trace does not have its last choice yet.
  struct Offer {
    State state;
    uint32_t node = kNoIndex;
  };

  bool IsOpen(const State& state) const { return !state.demand.empty() && state.demand[0] < end_; }
  absl::Span<const uint32_t> Later(const State& state) const;
  Offer Choose(const State& state, size_t demand_position, size_t member_position) const;
  State Accept(Offer offer);

  bool ExpandClass(Table& table, Table& result);
  bool ExpandCycle(absl::Span<State> group, Table& result);
  void Push(Offer offer);
  void PushChoices(const State& state);
  bool IsCovered(const Demand& demand);
  State FollowFallback(State state);

  const Schedule& schedule_;
  const ChoiceGraph& graph_;
  const std::vector<bool>& needed_;
  size_t max_states_;
  Traces& traces_;
  Effort& effort_;

  uint32_t end_ = 0;  // The first class after the component.
  Demand shared_;     // The later classes that the whole group demands, set aside.

  // The search in a cycle.
  std::vector<Offer> offers_;
  std::vector<std::pair<decltype(State().merit()), uint32_t>> queue_;  // A heap of offers.
  absl::flat_hash_map<Demand, uint32_t> best_offer_;
  std::vector<Demand> settled_;
  std::vector<uint64_t> settled_signatures_;
};

}  // namespace tautomer::internal

#include "egraph/extract/dynamic_program.h"

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "egraph/extract/expander.h"
#include "egraph/extract/pruner.h"
#include "egraph/extract/state.h"

namespace tautomer::internal {
namespace {

// The partial solutions are a product of independent tables: one state from each, with their costs
// added and their demands united. Tables are multiplied out only when they demand the component
// whose turn it is, so separate roots and branches do not multiply each other's states.
class DynamicProgram {
 public:
  DynamicProgram(const Schedule& schedule, size_t max_states, Effort& effort)
      : schedule_(schedule),
        graph_(schedule.graph),
        max_states_(max_states),
        effort_(effort),
        needed_(graph_.class_count()),
        waiting_(schedule.starts.size() - 1),
        expander_(schedule, needed_, max_states, traces_, effort),
        pruner_(schedule, needed_, effort) {
    for (const uint32_t root : graph_.roots) needed_[root] = true;
  }

  Solution Run(OnOverflow on_overflow) {
    Solution solution;
    uint32_t component = 0;
    for (; component < waiting_.size() && !effort_.Exhausted(); ++component) {
      if (!complete_ && on_overflow == OnOverflow::kGiveUp) break;
      Decide(component);
      if (complete_) solution.lower_bound = paid_;
    }
    solution.proven = complete_ && component == waiting_.size();
    solution.selection = BestSelection();
    return solution;
  }

 private:
  void Decide(uint32_t component) {
    Table table(1);
    for (uint32_t id = schedule_.starts[component]; id < schedule_.starts[component + 1]; ++id) {
      if (needed_[id]) table[0].demand.push_back(id);
    }
    for (Table& other : std::exchange(waiting_[component], {})) Multiply(table, other);
    if (table.size() == 1 && table[0].demand.empty()) return Park(std::move(table));
    complete_ &= expander_.Expand(component, table);
    complete_ &= pruner_.Prune(table, max_states_);
    Park(std::move(table));
  }

  void Multiply(Table& table, Table& other) {
    const bool is_trivial = table.size() == 1;
    complete_ &= pruner_.Truncate(other, effort_.Exhausted() ? 1 : 64 * max_states_ / table.size());
    Table product;
    product.reserve(table.size() * other.size());
    for (const State& a : table) {
      for (const State& b : other) {
        product.push_back({.cost = a.cost + b.cost,
                           .lateness = a.lateness + b.lateness,
                           .trace = traces_.Join(a.trace, b.trace),
                           .demand = Unite(a.demand, b.demand),
                           .is_veteran = is_trivial && a.demand.empty() && b.is_veteran});
        effort_.Spend(8 + product.back().demand.size());
      }
    }
    table = std::move(product);
    if (!is_trivial) complete_ &= pruner_.Prune(table, max_states_);
  }

  // Takes out what all states share, and sets the table aside for the first component it demands.
  void Park(Table table) {
    for (const uint32_t id : table[0].demand) {
      const auto demands = [id](const State& s) {
        return std::ranges::binary_search(s.demand, id);
      };
      if (std::ranges::all_of(table, demands)) needed_[id] = true;
    }
    const double base = table[0].cost;
    paid_ += base;
    uint32_t first = kNoIndex;
    for (State& state : table) {
      state.cost -= base;
      Demand& demand = state.demand;
      const auto is_needed = [this](uint32_t id) { return needed_[id]; };
      const auto end = std::remove_if(demand.begin(), demand.end(), is_needed);
      state.is_veteran &= end == demand.end();
      demand.erase(end, demand.end());
      if (!demand.empty()) first = std::min(first, demand.front());
    }
    if (first == kNoIndex) {
      finished_ = traces_.Join(finished_, table[0].trace);
    } else {
      waiting_[schedule_.component[first]].push_back(std::move(table));
    }
  }

  Selection BestSelection() const {
    Selection selection(graph_.class_count(), kNoIndex);
    traces_.Replay(finished_, graph_, selection);
    for (const auto& tables : waiting_) {
      for (const Table& table : tables) traces_.Replay(table[0].trace, graph_, selection);
    }
    for (uint32_t id = 0; id < selection.size(); ++id) {
      if (selection[id] == kNoIndex) selection[id] = schedule_.fallback.nodes[id];
    }
    return selection;
  }

  const Schedule& schedule_;
  const ChoiceGraph& graph_;
  size_t max_states_;
  Effort& effort_;
  std::vector<bool> needed_;                            // By class: demanded in every solution.
  std::vector<absl::InlinedVector<Table, 1>> waiting_;  // By component.
  Traces traces_;
  Expander expander_;
  Pruner pruner_;
  uint32_t finished_ = Traces::kEmpty;  // The choices of the tables that demand nothing more.
  double paid_ = 0;                     // Taken out of the costs of the states.
  bool complete_ = true;
};

}  // namespace

Solution RunDynamicProgram(const ChoiceGraph& graph, PricedSelection fallback, ScheduleOrder order,
                           size_t max_states, OnOverflow on_overflow, Effort& effort) {
  const Schedule schedule = MakeSchedule(graph, fallback, order);
  Solution solution = DynamicProgram(schedule, max_states, effort).Run(on_overflow);
  CopyToSource(schedule.graph, solution.selection, graph, fallback.nodes);
  solution.selection = std::move(fallback.nodes);
  return solution;
}

}  // namespace tautomer::internal

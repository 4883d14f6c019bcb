#include "egraph/extract/exact.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "egraph/extract/dynamic_program.h"
#include "egraph/extract/greedy.h"
#include "egraph/extract/presolve.h"
#include "egraph/extract/schedule.h"

namespace tautomer::internal {
namespace {

class Portfolio {
 public:
  Portfolio(const ChoiceGraph& graph, const PricedSelection& start,
            const egraph::ExtractOptions& options)
      : graph_(graph),
        start_(start),
        options_(options),
        max_states_(std::clamp<size_t>(options.max_states, 1, 1 << 24)),
        best_{.selection = start.nodes},
        best_cost_(SelectionCost(graph, start.nodes)) {}

  Solution Run() && {
    if (IsOver()) return std::move(best_);
    reduced_ = Presolve(graph_, start_);
    if (IsOver()) return std::move(best_);
    const PricedSelection by_tree_cost = SelectByTreeCost(reduced_);
    for (const auto order : {ScheduleOrder::kDeferGathered, ScheduleOrder::kShallowestFirst}) {
      TryDynamicProgram(by_tree_cost, order, max_states_, OnOverflow::kGiveUp);
    }
    if (IsOver()) return std::move(best_);
    Consider({.selection = SelectByDagCost(graph_, options_.deadline).nodes});
    if (IsOver()) return std::move(best_);
    const PricedSelection by_dag_cost = SelectByDagCost(reduced_, options_.deadline);
    TryDynamicProgram(by_dag_cost, ScheduleOrder::kDeferGathered, (max_states_ + 15) / 16,
                      OnOverflow::kKeepBest);
    return std::move(best_);
  }

 private:
  bool IsOver() const { return best_.proven || absl::Now() >= options_.deadline; }

  void TryDynamicProgram(const PricedSelection& fallback, ScheduleOrder order, size_t max_states,
                         OnOverflow on_overflow) {
    if (IsOver()) return;
    const Schedule schedule = MakeSchedule(reduced_, fallback, order);
    Effort effort(max_states_ * (100'000 + 4 * reduced_.node_count()), options_.deadline);
    Solution solution = RunDynamicProgram(schedule, max_states, on_overflow, effort);
    Selection selection = fallback.nodes;
    CopyToSource(schedule.graph, solution.selection, reduced_, selection);
    solution.selection = std::move(selection);
    ConsiderReduced(std::move(solution));
  }

  void ConsiderReduced(Solution solution) {
    Selection selection = start_.nodes;
    CopyToSource(reduced_, solution.selection, graph_, selection);
    solution.selection = std::move(selection);
    Consider(std::move(solution));
  }

  void Consider(Solution solution) {
    best_.lower_bound = std::max(best_.lower_bound, solution.lower_bound);
    best_.proven = solution.proven;
    const double cost = SelectionCost(graph_, solution.selection);
    if (cost < best_cost_ || solution.proven) {
      best_.selection = std::move(solution.selection);
      best_cost_ = cost;
    }
  }

  const ChoiceGraph& graph_;
  const PricedSelection& start_;
  const egraph::ExtractOptions& options_;
  size_t max_states_;
  ChoiceGraph reduced_;
  Solution best_;
  double best_cost_;
};

}  // namespace

Solution SolveExactly(const ChoiceGraph& graph, const PricedSelection& by_tree_cost,
                      const egraph::ExtractOptions& options) {
  return Portfolio(graph, by_tree_cost, options).Run();
}

}  // namespace tautomer::internal

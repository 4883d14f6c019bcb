#include "egraph/extract/exact.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "egraph/extract/anytime.h"
#include "egraph/extract/components.h"
#include "egraph/extract/dynamic_program.h"
#include "egraph/extract/greedy.h"
#include "egraph/extract/presolve.h"
#include "egraph/extract/schedule.h"
#include "egraph/extract/subproblem.h"
#include "egraph/interruption.h"

namespace tautomer::internal {
namespace {

// Each solver is quick on some graphs and hopeless on others, so all get a short try before any
// gets a long one. Every stage returns at once when the result is proven or the time is up.
class Portfolio {
 public:
  Portfolio(const ChoiceGraph& graph, const PricedSelection& start, const Selection& best,
            const egraph::ExtractOptions& options)
      : graph_(graph),
        start_(start),
        options_(options),
        search_steps_(options.search_steps),
        best_{.selection = best},
        best_cost_(SelectionCost(graph, best)) {}

  Solution Run() && {
    using enum ScheduleOrder;
    if (IsOver()) return std::move(best_);
    const size_t many = std::clamp<size_t>(options_.max_states, 1, 1 << 24);
    const size_t few = (many + 15) / 16;
    rest_ = Subproblem::Presolved(graph_, start_);
    RoundCosts(rest_.graph, best_cost_);
    TryDynamicProgram(kDeferGathered, few, OnOverflow::kGiveUp);
    TryGreedy();
    ApplyForcedChoices();
    TrySearch(1'000'000 + 50 * rest_.graph.size());
    TryDynamicProgram(kShallowestFirst, few, OnOverflow::kGiveUp);
    TryDynamicProgram(kDeferGathered, (few + 3) / 4, OnOverflow::kKeepBest);
    TrySearch(HasLargeCycle() && !options_.brief ? 200'000'000 : 10'000'000);
    if (options_.brief) return std::move(best_);
    if (best_.lower_bound > 0.98 * best_cost_) TrySearch(50'000'000);
    TryDynamicProgram(kDeferGathered, many, OnOverflow::kGiveUp);
    TrySearch(search_steps_);
    return std::move(best_);
  }

 private:
  bool IsOver() const { return best_.proven || HasPassed(options_.deadline); }

  // In which the dynamic program seldom finishes.
  bool HasLargeCycle() const {
    if (IsOver()) return false;
    const Components components = FindComponents(rest_.graph);
    for (size_t index = 0; index < components.classes.size(); ++index) {
      if (components.classes[index].size() > 256) return true;
    }
    return false;
  }

  void TryGreedy() {
    if (!IsOver()) Consider({.selection = SelectByDagCost(graph_, options_.deadline).nodes});
  }

  void ApplyForcedChoices() {
    if (IsOver()) return;
    Effort effort(Effort::kUnlimited, options_.deadline);
    rest_ = *rest_.Without(std::vector<bool>(rest_.graph.node_count()), effort);
  }

  void TryDynamicProgram(ScheduleOrder order, size_t max_states, OnOverflow on_overflow) {
    if (IsOver()) return;
    const ChoiceGraph& graph = rest_.graph;
    const bool is_beam = on_overflow == OnOverflow::kKeepBest;
    PricedSelection fallback =
        is_beam ? SelectByDagCost(graph, options_.deadline) : SelectByTreeCost(graph);
    // A beam fills all its tables, and an exact run that has a chance only a few.
    const uint64_t steps_per_state = is_beam ? 40'000 + 8 * graph.size() : 4'000 + graph.size() / 2;
    Effort effort(max_states * steps_per_state + 100 * graph.size(), options_.deadline);
    ConsiderRest(
        RunDynamicProgram(graph, std::move(fallback), order, max_states, on_overflow, effort));
  }

  void TrySearch(uint64_t steps) {
    steps = std::min(steps, search_steps_);
    if (IsOver() || steps == 0) return;
    search_steps_ -= steps;
    std::vector<bool> is_best(graph_.node_count()), preferred;
    for (const uint32_t id : UsedClasses(graph_, best_.selection)) {
      is_best[best_.selection[id]] = true;
    }
    for (const uint32_t source : rest_.graph.source) preferred.push_back(is_best[source]);
    Effort effort(steps, options_.deadline);
    if (!search_) search_.emplace(rest_.graph);
    ConsiderRest(search_->Continue(preferred, effort));
  }

  void ConsiderRest(const Solution& solution) {
    Selection selection(graph_.class_count(), kNoIndex);
    rest_.Lift(solution.selection, graph_, selection);
    Consider({std::move(selection), rest_.paid + solution.lower_bound, solution.proven});
  }

  void Consider(Solution solution) {
    const double cost = SelectionCost(graph_, solution.selection);
    // A proven solution has broken its ties.
    if (cost < best_cost_ || solution.proven) {
      best_.selection = std::move(solution.selection);
      best_cost_ = cost;
    }
    best_.lower_bound = std::max(best_.lower_bound, solution.lower_bound);
    best_.proven = solution.proven;
  }

  const ChoiceGraph& graph_;
  const PricedSelection& start_;
  const egraph::ExtractOptions& options_;
  uint64_t search_steps_;  // Those left.
  Subproblem rest_;
  std::optional<AnytimeSearch> search_;  // Of `rest_`.
  Solution best_;
  double best_cost_;
};

}  // namespace

Solution SolveExactly(const ChoiceGraph& graph, const PricedSelection& by_tree_cost,
                      const egraph::ExtractOptions& options) {
  // Costs are rounded to the precision of the first solution. If that was far too dear, what the
  // solvers have proved is too coarse, and they start again from their result.
  constexpr double kMaxLossOfPrecision = 64;
  for (Selection first = by_tree_cost.nodes;;) {
    Solution solution = Portfolio(graph, by_tree_cost, first, options).Run();
    const double cost = SelectionCost(graph, solution.selection);
    if (cost >= SelectionCost(graph, first) / kMaxLossOfPrecision) return solution;
    first = std::move(solution.selection);
  }
}

}  // namespace tautomer::internal

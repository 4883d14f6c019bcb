#include "tautomer/optimize.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "cost/lowering.h"
#include "cost/price_graph.h"
#include "egraph/interruption.h"
#include "ir/status.h"
#include "optimizer/dearest.h"
#include "optimizer/history.h"
#include "optimizer/lossy.h"
#include "optimizer/obstacles.h"
#include "optimizer/optimize_with.h"
#include "optimizer/ports.h"
#include "optimizer/totals.h"
#include "optimizer/workspace.h"
#include "rewrites/lossy/excerpt.h"
#include "rewrites/round.h"

namespace tautomer {
namespace internal {
namespace {

constexpr int kMaxRounds = 32;
constexpr int kMaxLossySteps = 16;

absl::Status CheckOptions(const Options& options) {
  if (options.time_limit < absl::ZeroDuration()) return Invalid("the time limit is negative");
  if (options.max_enodes < 1) return Invalid("max_enodes must be at least 1");
  if (options.max_layouts < 1) return Invalid("max_layouts must be at least 1");
  return absl::OkStatus();
}

// All that a step changes.
struct SearchState {
  SearchState(const Graph& input, const GraphPrice& price) : price(price), history(input, price) {}

  // None while that is the input.
  std::optional<Graph> best;
  GraphPrice price;
  History history;
  Report report;
};

class Search {
 public:
  // `input` is marked. If it has `repairs`, the graph to beat is that of those. A round chooses by
  // the prices of `guide`, and its choice is judged by the profile's.
  Search(const Graph& input, std::optional<Repaired> repairs, const Options& options,
         const Backend& guide, const RuleBook& rules, egraph::Extractor extractor, absl::Time start)
      : start_(start),
        backend_(options.profile.backend()),
        options_(options),
        input_(input),
        state_(input, PriceGraph(input, backend_)),
        round_options_{guide,
                       input,
                       state_.price.total,
                       start_ + options.time_limit,
                       options.max_enodes,
                       options.max_layouts,
                       options.check_unions,
                       extractor,
                       options.keep_egraph,
                       rules,
                       options.exact} {
    if (repairs) {
      state_.report.repairs = std::move(repairs->repairs);
      repaired_ = std::move(repairs->graph);
      state_.price = PriceGraph(*repaired_, backend_);
    }
    state_.report.backend = backend_.name;
    state_.report.unit = backend_.unit;
    state_.report.stretches_before = StretchesOf(state_.price);
    state_.report.cost_before = state_.price.total;
    state_.report.before = TotalsOf(repaired_ ? *repaired_ : input, state_.price);
  }

  // Rounds go on until one gains nothing, so that optimizing the result gains nothing either.
  // Only that last one needs a proof, so a long search waits until brief ones gain no more.
  absl::Status ApplyExactRules() {
    RETURN_IF_ERROR(CheckCost(state_.price.total));
    RoundOptions options = round_options_;
    options.brief = true;
    for (int count = 0; count < kMaxRounds; ++count) {
      if (OutOfTime()) return Stop(egraph::StopReason::kTimeLimit);
      ASSIGN_OR_RETURN(Round round, RunRound(best(), options));
      Record(round);
      options.draw_egraph = false;
      const bool gained = round.graph && Offer(*std::move(round.graph), round.account);
      state_.report.rounded |= gained && round.rounded;
      if (round.stop_reason == egraph::StopReason::kTimeLimit) return absl::OkStatus();
      const bool may_prove = options.brief && options.extractor == egraph::Extractor::kExact;
      if (!gained && (round.proven || !may_prove)) return absl::OkStatus();
      options.brief = gained;
    }
    return Stop(egraph::StopReason::kIterationLimit);
  }

  // Each step applies the edits that pay where they stand, and is undone unless the whole gains.
  absl::Status ApplyLossyRules() {
    for (int count = 0; count < kMaxLossySteps; ++count) {
      ASSIGN_OR_RETURN(const std::vector<LossyEdit> edits, EditsThatPay(best(), round_options_));
      if (OutOfTime()) return Stop(egraph::StopReason::kTimeLimit);
      if (edits.empty()) return absl::OkStatus();
      SearchState before = state_;
      RETURN_IF_ERROR(Apply(edits));
      RETURN_IF_ERROR(ApplyExactRules());
      if (!IsBetter(state_.price, before.price)) {
        state_ = std::move(before);
        return OutOfTime() ? Stop(egraph::StopReason::kTimeLimit) : absl::OkStatus();
      }
    }
    return Stop(egraph::StopReason::kIterationLimit);
  }

  Optimized Finish() && {
    if (!state_.best && repaired_) {
      state_.history.Record(input_, *repaired_, {});
      state_.best = std::move(repaired_);
    }
    Report& report = state_.report;
    report.cost_after = state_.price.total;
    report.after = TotalsOf(best(), state_.price);
    report.unsupported = UnsupportedNodes(best(), state_.price);
    report.dearest = GroupByModule(best(), state_.price);
    report.stretches_after = StretchesOf(state_.price);
    DescribePorts(input_, best(), state_.price, report);
    report.sources = state_.history.sources();
    report.applied = state_.history.NodesByRule();
    report.grown = state_.history.Grown(best());
    report.removed = state_.history.Removed(best(), state_.price);
    report.remaining = ExplainRemaining(best(), state_.price, options_, report);
    report.seconds = absl::ToDoubleSeconds(absl::Now() - start_);
    if (!state_.best) state_.best = input_;
    return {*std::move(state_.best), std::move(report)};
  }

 private:
  const Graph& best() const { return state_.best ? *state_.best : input_; }
  bool OutOfTime() const { return HasPassed(round_options_.deadline); }

  bool Offer(Graph candidate, const Account& account) {
    GraphPrice price = PriceGraph(candidate, backend_);
    if (!IsBetter(price, state_.price)) return false;
    state_.history.Record(best(), candidate, account);
    state_.best = std::move(candidate);
    state_.price = std::move(price);
    return true;
  }

  absl::Status Apply(absl::Span<const LossyEdit> edits) {
    Account account{.rules = std::vector<RuleSet>(best().nodes().size())};
    for (const LossyEdit& edit : edits) {
      const absl::string_view name =
          state_.history.SourceOf(NameOf(best(), best().nodes()[edit.node]));
      state_.report.lossy.push_back({edit.rule, std::string(name), edit.error_bound});
      account.rules[edit.node].insert(edit.rule);
      // The edit may leave the node before it without a reader.
      const Value& operand = best().value(best().nodes()[edit.node].operands[0]);
      if (operand.producer) account.rules[*operand.producer].insert(edit.rule);
    }
    ASSIGN_OR_RETURN(Graph moved, WithEdits(best(), edits));
    ASSIGN_OR_RETURN(moved, Marked(moved, backend_));
    ASSIGN_OR_RETURN(moved, Legalized(std::move(moved), input_, backend_));
    state_.history.Record(best(), moved, account);
    state_.price = PriceGraph(moved, backend_);
    state_.best = std::move(moved);
    return absl::OkStatus();
  }

  absl::Status Stop(egraph::StopReason reason) {
    state_.report.stop_reason = std::string(ToString(reason));
    state_.report.proven_optimal = false;
    return absl::OkStatus();
  }

  void Record(const Round& round) {
    Report& report = state_.report;
    ++report.rounds;
    if (std::exchange(round_options_.draw_egraph, false)) report.egraph = round.egraph;
    report.stop_reason = std::string(ToString(round.stop_reason));
    report.proven_optimal = round.proven && round.stop_reason == egraph::StopReason::kSaturated;
    report.layout_cap_hit |= round.layout_cap_hit;
    report.enodes = std::max(report.enodes, round.enodes);
    report.eclasses = std::max(report.eclasses, round.eclasses);
    for (const auto& [rule, count] : round.equalities) {
      if (count > 0) report.rules[rule] += count;
    }
  }

  absl::Time start_;
  const Backend& backend_;
  const Options& options_;
  const Graph& input_;
  std::optional<Graph> repaired_;
  SearchState state_;
  RoundOptions round_options_;
};

}  // namespace

absl::StatusOr<Optimized> OptimizeWith(const Graph& graph, const Options& options,
                                       egraph::Extractor extractor) {
  RETURN_IF_ERROR(CheckOptions(options));
  const absl::Time start = absl::Now();
  const Interruption interruption(options.interrupted);
  ASSIGN_OR_RETURN(const RuleBook rules, RuleBook::For(options));
  const Backend& backend = options.profile.backend();
  std::optional<Graph> marked;
  std::optional<Repaired> repairs;
  if (const Lowering* lowering = LoweringOf(graph, backend)) {
    ASSIGN_OR_RETURN(marked, lowering->mark(graph, backend.lowering_is_certain));
    if (backend.lowering_is_certain) {
      ASSIGN_OR_RETURN(repairs, lowering->repair(*marked, *marked, /*certain=*/true));
      if (repairs->repairs.empty()) repairs.reset();
    }
  }
  const Graph& input = marked ? *marked : graph;
  const auto search_by = [&](const Backend& guide) -> absl::StatusOr<Optimized> {
    Search search(input, repairs, options, guide, rules, extractor, start);
    RETURN_IF_ERROR(search.ApplyExactRules());
    if (options.allow_lossy) RETURN_IF_ERROR(search.ApplyLossyRules());
    if (interruption.happened()) return absl::CancelledError("the search was interrupted");
    return std::move(search).Finish();
  };
  ASSIGN_OR_RETURN(Optimized cheapest, search_by(backend));
  const std::optional<Backend> guide = FrugalBackend(input, cheapest, backend);
  if (!guide) return cheapest;
  ASSIGN_OR_RETURN(Optimized frugal, search_by(*guide));
  cheapest.report.seconds = frugal.report.seconds;
  frugal.report.proven_optimal = false;
  return IsWorthItsCost(frugal, input, cheapest) ? std::move(frugal) : std::move(cheapest);
}

}  // namespace internal

absl::StatusOr<Optimized> Optimize(const Graph& graph, const Options& options) {
  return internal::OptimizeWith(graph, options, egraph::Extractor::kExact);
}

}  // namespace tautomer

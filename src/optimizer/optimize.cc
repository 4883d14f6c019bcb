#include "tautomer/optimize.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "cost/price_graph.h"
#include "ir/status.h"
#include "optimizer/history.h"
#include "optimizer/lossy.h"
#include "optimizer/obstacles.h"
#include "optimizer/optimize_with.h"
#include "optimizer/totals.h"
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
  for (const CustomRule& rule : options.rules) {
    if (rule.name.empty() || rule.ops.empty() || !rule.rewrite) {
      return Invalid("the rule `", rule.name, "` needs a name, operators and a function");
    }
  }
  return absl::OkStatus();
}

class Search {
 public:
  Search(const Graph& input, const Options& options, egraph::Extractor extractor)
      : start_(absl::Now()),
        backend_(options.profile.backend()),
        options_(options),
        input_(input),
        price_(PriceGraph(input, backend_)),
        history_(input, price_),
        round_options_{backend_,
                       input,
                       price_.total,
                       start_ + options.time_limit,
                       options.max_enodes,
                       options.max_layouts,
                       options.check_unions,
                       extractor,
                       options.keep_egraph,
                       options.rules} {
    report_.backend = backend_.name;
    report_.cost_before = price_.total;
    report_.before = TotalsOf(input, price_);
  }

  // Rounds go on until one gains nothing, so that optimizing the result gains nothing either.
  absl::Status ApplyExactRules() {
    RETURN_IF_ERROR(CheckCost(price_.total));
    for (int count = 0; count < kMaxRounds; ++count) {
      if (absl::Now() >= round_options_.deadline) return Stop(egraph::StopReason::kTimeLimit);
      ASSIGN_OR_RETURN(Round round, RunRound(best(), round_options_));
      Record(round);
      const bool gained = round.graph && Offer(*std::move(round.graph), round.account);
      if (!gained || round.stop_reason == egraph::StopReason::kTimeLimit) return absl::OkStatus();
    }
    return Stop(egraph::StopReason::kIterationLimit);
  }

  // Each step applies the motions that pay where they stand, and is undone unless the whole gains.
  absl::Status ApplyLossyRules() {
    for (int count = 0; count < kMaxLossySteps; ++count) {
      ASSIGN_OR_RETURN(const std::vector<Motion> motions, MotionsThatPay(best(), round_options_));
      if (absl::Now() >= round_options_.deadline) return Stop(egraph::StopReason::kTimeLimit);
      if (motions.empty()) return absl::OkStatus();
      Search trial = *this;
      RETURN_IF_ERROR(trial.Apply(motions));
      RETURN_IF_ERROR(trial.ApplyExactRules());
      if (!IsBetter(trial.price_, price_)) return absl::OkStatus();
      best_ = std::move(trial.best_);
      price_ = std::move(trial.price_);
      history_ = std::move(trial.history_);
      report_ = std::move(trial.report_);
    }
    return Stop(egraph::StopReason::kIterationLimit);
  }

  Optimized Finish() && {
    report_.cost_after = price_.total;
    report_.after = TotalsOf(best(), price_);
    report_.unsupported = UnsupportedNodes(best(), price_);
    report_.sources = history_.sources();
    report_.removed = history_.Removed(best(), price_);
    report_.remaining = ExplainRemaining(best(), price_, options_, report_);
    report_.seconds = absl::ToDoubleSeconds(absl::Now() - start_);
    if (!best_) best_ = input_;
    return {*std::move(best_), std::move(report_)};
  }

 private:
  const Graph& best() const { return best_ ? *best_ : input_; }

  bool Offer(Graph candidate, const Account& account) {
    GraphPrice price = PriceGraph(candidate, backend_);
    if (!IsBetter(price, price_)) return false;
    history_.Record(best(), candidate, account);
    best_ = std::move(candidate);
    price_ = std::move(price);
    return true;
  }

  absl::Status Apply(absl::Span<const Motion> motions) {
    Account account{.rules = std::vector<RuleSet>(best().nodes().size())};
    for (const Motion& motion : motions) {
      const absl::string_view name = history_.SourceOf(NameOf(best(), best().nodes()[motion.node]));
      report_.lossy.push_back({motion.rule, std::string(name), motion.error_bound});
      account.rules[motion.node].insert(motion.rule);
      // The motion may leave the node before it without a reader.
      const Value& operand = best().value(best().nodes()[motion.node].operands[0]);
      if (operand.producer) account.rules[*operand.producer].insert(motion.rule);
    }
    ASSIGN_OR_RETURN(Graph moved, WithMotions(best(), motions));
    history_.Record(best(), moved, account);
    price_ = PriceGraph(moved, backend_);
    best_ = std::move(moved);
    return absl::OkStatus();
  }

  absl::Status Stop(egraph::StopReason reason) {
    report_.stop_reason = std::string(ToString(reason));
    report_.proven_optimal = false;
    return absl::OkStatus();
  }

  void Record(const Round& round) {
    ++report_.rounds;
    if (std::exchange(round_options_.draw_egraph, false)) report_.egraph = round.egraph;
    report_.stop_reason = std::string(ToString(round.stop_reason));
    report_.proven_optimal = round.proven && round.stop_reason == egraph::StopReason::kSaturated;
    report_.layout_cap_hit |= round.layout_cap_hit;
    report_.enodes = std::max(report_.enodes, round.enodes);
    report_.eclasses = std::max(report_.eclasses, round.eclasses);
    for (const auto& [rule, count] : round.equalities) report_.rules[rule] += count;
  }

  absl::Time start_;
  const Backend& backend_;
  const Options& options_;
  const Graph& input_;
  // None while that is the input.
  std::optional<Graph> best_;
  GraphPrice price_;
  History history_;
  RoundOptions round_options_;
  Report report_;
};

}  // namespace

absl::StatusOr<Optimized> OptimizeWith(const Graph& graph, const Options& options,
                                       egraph::Extractor extractor) {
  RETURN_IF_ERROR(CheckOptions(options));
  Search search(graph, options, extractor);
  RETURN_IF_ERROR(search.ApplyExactRules());
  if (options.allow_lossy) RETURN_IF_ERROR(search.ApplyLossyRules());
  return std::move(search).Finish();
}

}  // namespace internal

absl::StatusOr<Optimized> Optimize(const Graph& graph, const Options& options) {
  return internal::OptimizeWith(graph, options, egraph::Extractor::kExact);
}

}  // namespace tautomer

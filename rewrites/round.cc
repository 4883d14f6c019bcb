#include "rewrites/round.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "cost/lowering.h"
#include "egraph/interruption.h"
#include "ir/status.h"
#include "rewrites/lower/emit.h"
#include "rewrites/lower/shapes.h"
#include "rewrites/saturate.h"

namespace tautomer::internal {
namespace {

// The part of a graph's cost that decides ties. Sums of such parts fit a double exactly.
constexpr double kTieShare = 0x1p-36;

// A phase gets a share of the time that is left, so that the later ones have some too.
absl::Time Share(absl::Time deadline, double share) {
  const absl::Time now = absl::Now();
  return deadline == absl::InfiniteFuture() ? deadline : now + (deadline - now) * share;
}

// Real models need about 15 e-nodes per value at most. Far beyond that, rules only feed each other.
size_t NodeLimit(const Graph& graph, const RoundOptions& options) {
  const double layouts = std::max(options.max_layouts / 8.0, 1.0);
  const double plenty =
      (2000 + 200 * static_cast<double>(graph.values().size())) * layouts * layouts;
  return static_cast<size_t>(std::min(plenty, static_cast<double>(options.max_enodes)));
}

absl::Status SelectAndLower(Rewriter& rewriter, const Lifted& lifted, const RoundOptions& options,
                            Round& round) {
  const Graph& graph = lifted.graph;
  Speller speller(graph, rewriter);
  ASSIGN_OR_RETURN(const Tiles tiles,
                   FindTiles(rewriter, speller, lifted.Roots(), options.deadline));

  const double tie = (options.ancestor_cost > 0 ? options.ancestor_cost : 1) * kTieShare;
  const egraph::ExtractOptions extraction = {.deadline = Share(options.deadline, 0.5),
                                             .extractor = options.extractor,
                                             .brief = options.brief};
  ASSIGN_OR_RETURN(const Selection selection, Select(rewriter, lifted, tiles, tie, extraction));
  round.proven = selection.proven;
  round.account.rules = CreditRules(rewriter, lifted, selection);
  if (options.draw_egraph) round.egraph = DrawEGraph(rewriter, lifted, selection);
  if (HasPassed(extraction.deadline)) round.stop_reason = egraph::StopReason::kTimeLimit;

  ASSIGN_OR_RETURN(const std::vector<PricedCall> calls,
                   ChooseCalls(rewriter, speller, graph, selection, tie, options.deadline));
  ASSIGN_OR_RETURN(Graph lowered, Emit(rewriter, speller, lifted, selection, calls,
                                       options.ancestor, round.account));
  ASSIGN_OR_RETURN(round.graph, Legalized(std::move(lowered), options.ancestor, options.backend));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Round> RunRound(const Graph& graph, const RoundOptions& options) {
  const CostModel model(options.backend, graph);
  Rewriter rewriter(model, options.max_layouts, options.check_unions);
  const Lifted lifted = Lift(graph, rewriter);
  RuleContext context(rewriter, lifted, options.ancestor);
  Round round;
  ASSIGN_OR_RETURN(round.stop_reason, Saturate(context, options.rules, options.exact,
                                               {.max_nodes = NodeLimit(graph, options),
                                                .deadline = Share(options.deadline, 0.3)}));
  RETURN_IF_ERROR(rewriter.status());
  if (context.guard.Breached()) {
    RoundOptions exactly = options;
    exactly.exact = true;
    return RunRound(graph, exactly);
  }
  round.rounded = !rewriter.rounded().empty();
  round.layout_cap_hit = rewriter.LayoutCapHit();
  round.enodes = static_cast<int64_t>(rewriter.egraph().node_count());
  round.eclasses = static_cast<int64_t>(rewriter.egraph().class_count());
  round.equalities = rewriter.EqualitiesByRule();

  absl::Status status = SelectAndLower(rewriter, lifted, options, round);
  if (absl::IsDeadlineExceeded(status)) {
    round.stop_reason = egraph::StopReason::kTimeLimit;
  } else if (absl::IsFailedPrecondition(status) && LoweringOf(graph, model.backend()) != nullptr) {
    round.proven = false;  // No choice keeps every integer kernel whole.
  } else if (absl::IsOutOfRange(status)) {
    return status;
  } else if (!status.ok()) {
    return absl::InternalError(absl::StrCat("lowering failed: ", status.message()));
  }
  return round;
}

}  // namespace tautomer::internal

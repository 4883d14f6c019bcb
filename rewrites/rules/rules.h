// The rules that are algorithms, by file. docs/rewrites.md gives their equations and conditions.
#pragma once

#include <deque>
#include <optional>
#include <tuple>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "rewrites/equations/guard.h"
#include "rewrites/lift.h"
#include "rewrites/rewriter.h"
#include "rewrites/rules/code_tables.h"

namespace tautomer::internal {

// `inner` is in the class of operand number `position` of `outer`. For a rule on one node, both are
// that node.
struct Match {
  const Term& outer;
  const Term& inner;
  size_t position;
};

// A call in another layout: `op` on the moved operands gives the moved result.
struct Relayout {
  OpId op;
  // By tensor.
  std::vector<OpId> moves;
  bool moves_weights = false;
};

// What equations need to know of a constant. One that is too large to read keeps these defaults.
struct ConstantSummary {
  // The value of all its elements.
  std::optional<double> uniform;
  bool moderate = true;
};

// The e-graph, which has just been lifted, and what rules remember between matches.
struct RuleContext {
  // `first` is the graph that the first round began with.
  RuleContext(Rewriter& egraph, const Lifted& graph, const Graph& first)
      : rewriter(egraph), lifted(graph), ancestor(first), tables(egraph), guard(egraph) {}

  // How much more memory a node of the graph may take, before the peak is above the ancestor's.
  double SpareBytes(uint32_t node);

  Rewriter& rewriter;
  const Lifted& lifted;
  const Graph& ancestor;
  CodeTables tables;
  StepGuard guard;
  // By node, once it has been asked for.
  std::vector<double> spare_bytes;
  // What Provenance::equations points to.
  std::deque<RuleSet> lineages;
  absl::node_hash_map<RecipeId, ConstantSummary> summaries;
  // The constants of one element, which rules add only once.
  absl::flat_hash_map<std::pair<Type, std::vector<std::byte>>, ClassId> scalars;
  // By operator, tensor and the move of that tensor.
  absl::node_hash_map<std::tuple<OpId, size_t, OpId>, std::optional<Relayout>> relayouts;
};

// The node, to be rebuilt on the other side of a neighbour. Nothing once that has happened too
// often: where x = f(x), carrier(y) = x would give carrier(f(y)), carrier(f(f(y))) and so on
// without end. A higher limit finds nothing more in the benchmark models, and gives the int8
// ShuffleNetV2 more variants of each slice than extraction can search.
inline std::optional<Term> Crossing(Term term, int neighbours = 1) {
  constexpr int kMaxCrossings = 3;
  term.from.crossings += neighbours;
  return term.from.crossings <= kMaxCrossings ? std::optional(term) : std::nullopt;
}

// moves.cc
void ComposeMoves(Rewriter& rewriter, ClassId id);

// layout.cc
void FollowLayouts(RuleContext& context, const Term& term);
void MakeAxisInnermost(RuleContext& context, const Match& match);
void ReorderChannels(RuleContext& context, const Match& match);
void SwitchChannelsLast(RuleContext& context, const Match& match);
void TransposeOperands(RuleContext& context, const Match& match);

// ranges.cc
void SliceOfSlice(RuleContext& context, const Match& match);
void SliceOfCat(RuleContext& context, const Match& match);
void CatOfCat(RuleContext& context, const Match& match);
void CatOfSlices(RuleContext& context, const Match& match);

// unread.cc. The e-graph has just been lifted.
void SkipUnread(Rewriter& rewriter, absl::Span<const ClassId> roots);

// picks.cc
void TakeAsSlices(RuleContext& context, const Match& match);
void ScatterAsCat(RuleContext& context, const Match& match);
void WhereAsCat(RuleContext& context, const Match& match);

// projections.cc
void SplitProjection(RuleContext& context, const Match& match);
void MergeProjections(RuleContext& context, const Match& match);

// windows.cc
void UnfoldConv(RuleContext& context, const Match& match);
void PatchesAsLinear(RuleContext& context, const Match& match);
void SplitDepthwise(RuleContext& context, const Match& match);
void GroupDepthwise(RuleContext& context, const Match& match);
void PoolAsConv(RuleContext& context, const Match& match);

// group_norms.cc
void GroupNormAsLayerNorm(RuleContext& context, const Match& match);
void OpenGroupNorm(RuleContext& context, const Match& match);

// broadcast.cc
void AbsorbExpand(RuleContext& context, const Match& match);
void ExpandAsProduct(RuleContext& context, const Match& match);
void ResizeAsExpand(RuleContext& context, const Match& match);
void ExpandPreluSlope(RuleContext& context, const Match& match);

// carry.cc
void HoistConversion(RuleContext& context, const Match& match);
void SinkConversion(RuleContext& context, const Match& match);

// round_trips.cc
void CancelRoundTrip(RuleContext& context, const Match& match);
void AddRoundTrip(RuleContext& context, const Match& match);
void FormRequantize(RuleContext& context, const Match& match);
void OpenRequantize(RuleContext& context, const Match& match);

// functions.cc
void DropIdleFunction(RuleContext& context, const Match& match);
void FormLookupTable(RuleContext& context, const Match& match);

// on_codes.cc
void QuantizeOfClamp(RuleContext& context, const Match& match);
void ClampOfDequantize(RuleContext& context, const Match& match);
void DropIdleClamp(RuleContext& context, const Match& match);
void AbsOfDequantize(RuleContext& context, const Match& match);
void RankOfDequantize(RuleContext& context, const Match& match);
// clamp(codes, limits), or `codes` if they lie within the limits.
ClassId Clamped(Rewriter& rewriter, const Term& like, ClassId codes, Range limits);

}  // namespace tautomer::internal

// Operators run in other layouts: op(x, ...) = inverse(m)(op'(m'(x), ...)).
#include <algorithm>

#include "ir/axes/reorder.h"
#include "ir/known_attributes.h"
#include "ir/source.h"
#include "ir/window.h"
#include "rewrites/rules/rules.h"

namespace tautomer::internal {
namespace {

// Only so many operands of a long cat suggest layouts for it.
constexpr size_t kMaxLeaders = 16;

// An encoding or a foreign attribute may hold one parameter per channel, which would stay behind.
bool MayRearrangeWeights(const Call& call) {
  return HasOnly(call.attributes,
                 {"axis", "channels_last", "dilation", "eps", "groups", "on_codes",
                  "output_padding", "pads", "quant_max", "quant_min", "rank", "rounding", "stride",
                  "transpose_a", "transpose_b", "transposed", kRequantized}) &&
         std::all_of(call.operands.begin() + 1, call.operands.end(),
                     [](const Type& type) { return type.encoding == 0; });
}

// Fewer rows per product would make it slower, which no profile can see.
bool KeepsRows(const Call& before, const Call& after) {
  const auto rows = [](const Call& call) { return call.result().shape[call.result().rank() - 2]; };
  return before.op != "matmul" || rows(after).DividedBy(rows(before));
}

std::optional<Relayout> PlanRelayout(Language& language, const Operator& op, size_t tensor,
                                     const Move& move) {
  const auto lacks = [&](const LoopAxis& axis) {
    return axis.splits() && axis.extents[tensor] == 1;
  };
  // A layout does not spread from a broadcast operand to the larger tensors.
  if (std::ranges::any_of(op.signature->loops, lacks)) return std::nullopt;
  const std::optional<Reordered> reordered = Reorder(*op.signature, static_cast<int>(tensor), move);
  if (!reordered || (reordered->uses_links && !MayRearrangeWeights(op.call))) return std::nullopt;
  const Call call = WithSignature(op.call, reordered->signature);
  const bool rank_grew =
      FindOperator(call.op) == nullptr && call.result().rank() != op.call.result().rank();
  if (rank_grew || !KeepsRows(op.call, call)) return std::nullopt;
  Relayout relayout{language.Intern(call).op, {}, reordered->uses_links};
  for (size_t i = 0; i < reordered->moves.size(); ++i) {
    relayout.moves.push_back(language.MoveOf(reordered->moves[i], call.tensor(i)));
  }
  return relayout;
}

// The new moves descend from `cause`.
void Apply(Rewriter& rewriter, const Term& term, const Relayout& relayout, const Term& cause,
           bool relaid) {
  for (size_t i = 0; i < relayout.moves.size(); ++i) {
    const bool parameter = 0 < i && i < term.operands.size() && relayout.moves[i] != kIdentity;
    if (relayout.moves_weights && parameter && !rewriter.IsWeight(term.operands[i])) return;
    if (!rewriter.MayMove(term.tensor(i), relayout.moves[i])) return;
  }
  Classes operands;
  for (ClassId operand : term.operands) {
    operands.push_back(rewriter.Moved(cause, operand, relayout.moves[operands.size()]));
  }
  Provenance from = term.from;
  from.lifted = false;
  from.relaid = relaid;
  const ClassId moved = rewriter.AddNode(relayout.op, operands, from);
  rewriter.EquateMoved(cause, term.result, relayout.moves.back(), moved);
}

void Follow(RuleContext& context, const Term& term, size_t tensor, OpId move, const Term& cause) {
  Language& language = context.rewriter.language();
  const auto [entry, fresh] = context.relayouts.try_emplace({term.op_id, tensor, move});
  if (fresh) entry->second = PlanRelayout(language, term.op, tensor, language[move].move);
  if (entry->second) Apply(context.rewriter, term, *entry->second, cause, /*relaid=*/true);
}

template <typename Test>
bool AnyKernel(const CostModel& model, absl::string_view op, Test test) {
  return std::ranges::any_of(model.KernelsFor(op), [&](const Kernel& kernel) {
    return model.InStage(kernel) && test(kernel);
  });
}

// An edge program may have a `linear` only if it came with one.
bool CanWriteLinear(const Graph& graph, Call matmul) {
  matmul.op = "linear";
  matmul.attributes = {};
  return graph.source() == nullptr || graph.source()->CanWrite(matmul, /*preserved=*/true);
}

bool ShouldFlip(const RuleContext& context, const Term& matmul, size_t operand, bool transposed) {
  const Rewriter& rewriter = context.rewriter;
  const CostModel& model = rewriter.model();
  const bool weight = rewriter.IsWeight(matmul.operands[operand]);
  const bool linear =
      operand == 1 && matmul.call().operands[1].rank() == 2 && model.Lists("linear");
  if (weight && !MayRearrangeWeights(matmul.call())) return false;
  if (transposed) return !(weight && linear && CanWriteLinear(context.lifted.graph, matmul.call()));
  return linear || AnyKernel(model, "matmul", [&](const Kernel& kernel) {
           return operand == 0 ? kernel.transposes_a : kernel.transposes_b;
         });
}

}  // namespace

// Whenever a tensor of `term` has another layout, so has the whole call.
void FollowLayouts(RuleContext& context, const Term& term) {
  Rewriter& rewriter = context.rewriter;
  for (size_t tensor = 0; tensor <= term.operands.size(); ++tensor) {
    const ClassId id = term.tensor(tensor);
    // A weight follows the data, and never leads it.
    if (tensor < term.operands.size() && (tensor >= kMaxLeaders || rewriter.IsWeight(id))) continue;
    for (const Term& edge : rewriter.Terms(id, "permute")) {
      Follow(context, term, tensor, rewriter.language().Inverse(edge.op_id), edge);
    }
  }
}

// softmax(x, axis) = move(softmax(move(x), last axis)), where a kernel needs that.
void MakeAxisInnermost(RuleContext& context, const Match& match) {
  const Term& term = match.outer;
  const CostModel& model = context.rewriter.model();
  const auto demands = [&](const Kernel& kernel) {
    return kernel.axis == AxisPlace::kInnermost ||
           (kernel.axis == AxisPlace::kSpatial && model.before_backend()) ||
           (kernel.layout == Layout::kChannelsLast && !model.before_backend());
  };
  if (!term.from.lifted || term.operands.empty() || !AnyKernel(model, term.call().op, demands))
    return;
  const std::vector<LoopAxis>& loops = term.op.signature->loops;
  const Shape extents = term.op.signature->Extents(0);
  const Move move(extents, SortedBy(extents.size(), [&](size_t i) {
                    return i >= loops.size() || loops[i].kind != AxisKind::kFree;
                  }));
  if (move.IsIdentity()) return;
  Follow(context, term, 0, context.rewriter.language().MoveOf(move, term.call().operands[0]), term);
}

// A move of a product's operand or result may reorder the channels among other things. That part
// is a layout of its own, which the weights take: a pixel shuffle then only moves whole rows.
void ReorderChannels(RuleContext& context, const Match& match) {
  Rewriter& rewriter = context.rewriter;
  const Term& term = match.outer;
  if (!term.from.lifted || (term.op.Is("conv") && !IsChannelsLast(term.call()))) return;
  for (const size_t tensor : {size_t{0}, term.operands.size()}) {
    const Type& type = term.call().tensor(tensor);
    const Dim rows = *Count(type).DividedBy(type.shape.back());
    for (const Term& edge : rewriter.Terms(term.tensor(tensor), "permute")) {
      const Move move = edge.op.move.Inverse();
      const std::optional<Pieces> pieces = Refine({rows, type.shape.back()}, move.factors());
      if (!pieces) continue;
      const AxisOrder destinations = move.Destinations();
      Shape factors;
      for (const Piece& piece : *pieces) factors.push_back(piece.extent);
      const Move part(factors, SortedBy(factors.size(), [&](size_t i) {
                        return (*pieces)[i].left == 0 ? -1 : destinations[(*pieces)[i].right];
                      }));
      if (!part.IsIdentity())
        Follow(context, term, tensor, rewriter.language().MoveOf(part, type), edge);
    }
  }
}

// conv(x, w) = to_first(conv(to_last(x), to_last(w), channels_last)), and the other way round.
void SwitchChannelsLast(RuleContext& context, const Match& match) {
  Rewriter& rewriter = context.rewriter;
  const Term& term = match.outer;
  const bool last = !IsChannelsLast(term.call());
  const auto offers = [&](const Kernel& kernel) {
    return kernel.layout == Layout::kAny || (kernel.layout == Layout::kChannelsLast) == last;
  };
  const bool conv = term.op.Is("conv");
  if (rewriter.model().before_backend() || !AnyKernel(rewriter.model(), term.call().op, offers) ||
      (conv && !MayRearrangeWeights(term.call()))) {
    return;
  }
  Call call = term.call();
  last ? call.attributes.Set("channels_last", true) : call.attributes.Erase("channels_last");
  Relayout relayout;
  for (size_t i = 0; i <= call.operands.size(); ++i) {
    const bool result = i == call.operands.size();
    Type& type = result ? call.results[0] : call.operands[i];
    Move move;
    if (result || i == 0 || (conv && i == 1)) {
      const Shape first = ChannelsFirstShape(term.call(), type.shape);
      move = last ? Move::ToChannelsLast(first) : Move::ToChannelsLast(first).Inverse();
      type.shape = last ? ToChannelsLast(first) : first;
    }
    relayout.moves.push_back(rewriter.language().MoveOf(move, type));
  }
  relayout.op = rewriter.language().Intern(call).op;
  Apply(rewriter, term, relayout, term, /*relaid=*/false);
}

// matmul(a, b) = matmul(a, transpose(b), transpose_b), and likewise for a.
void TransposeOperands(RuleContext& context, const Match& match) {
  Rewriter& rewriter = context.rewriter;
  const Term& matmul = match.outer;
  for (const size_t operand : {0, 1}) {
    const char* flag = operand == 0 ? "transpose_a" : "transpose_b";
    const bool transposed = matmul.call().attributes.GetBool(flag);
    if (!ShouldFlip(context, matmul, operand, transposed)) continue;
    Call call = matmul.call();
    call.attributes.Set(flag, !transposed);
    Shape& shape = call.operands[operand].shape;
    const Dim batch = Product(absl::MakeSpan(shape).first(shape.size() - 2));
    const Move swap({batch, shape[shape.size() - 2], shape.back()}, {0, 2, 1});
    std::swap(shape[shape.size() - 2], shape.back());
    Relayout relayout{rewriter.language().Intern(call).op};
    relayout.moves.resize(call.operands.size() + 1, kIdentity);
    relayout.moves[operand] = rewriter.language().MoveOf(swap, call.operands[operand]);
    Apply(rewriter, matmul, relayout, matmul, /*relaid=*/false);
  }
}

}  // namespace tautomer::internal

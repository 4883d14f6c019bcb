// From codes to codes: quantize(...(dequantize(x))).
#include <algorithm>

#include "ir/quantization.h"
#include "rewrites/rules/rules.h"

namespace tautomer::internal {
namespace {

bool SameChannels(const Rewriter& rewriter, const Term& quantize, const Term& dequantize) {
  const Call& q = quantize.call();
  const Call& dq = dequantize.call();
  if (!rewriter.Same(quantize.operands.subspan(1), dequantize.operands.subspan(1)) ||
      q.result().shape != dq.result().shape ||
      q.attributes.GetInt("axis") != dq.attributes.GetInt("axis")) {
    return false;
  }
  // With 16 bits on either side, three roundings to f32 stay far below half a step.
  const auto narrow = [](double zero_point) { return std::abs(zero_point) <= 0x1p16; };
  const auto zeros =
      q.operands.size() > 2 ? rewriter.Values(quantize.operands[2]) : std::vector<double>();
  return ByteWidth(q.result().dtype) <= 2 && HasPlainScales(rewriter, quantize) &&
         HasPlainScales(rewriter, dequantize) && zeros && std::ranges::all_of(*zeros, narrow);
}

}  // namespace

// quantize(dequantize(x)) = clamp(x, quant_min, quant_max)
void CancelRoundTrip(RuleContext& context, const Match& match) {
  Rewriter& rewriter = context.rewriter;
  const Call& quantize = match.outer.call();
  const Call& dequantize = match.inner.call();
  const ClassId x = match.inner.operands[0];
  if (match.position != 0 || !SameElements(dequantize.operands[0], quantize.result())) return;
  const Range limits = CodeRange(quantize);
  if (IsPerTensor(quantize)) {
    const bool other_grid = GridOf(quantize) != GridOf(dequantize);
    if ((other_grid && rewriter.model().backend().parameters_on_tensors) ||
        !context.tables.OnlyClamps({match.inner.op_id, match.outer.op_id}, rewriter.facts(x).range,
                                   limits)) {
      return;
    }
  } else if (!SameChannels(rewriter, match.outer, match.inner)) {
    return;
  }
  rewriter.Equate(match.outer.result, Clamped(rewriter, match.outer, x, limits));
}

// x = quantize(dequantize(x)), for a back end that moves codes only between those two.
void AddRoundTrip(RuleContext& context, const Match& match) {
  Rewriter& rewriter = context.rewriter;
  const Term& dequantize = match.outer;
  const ClassId x = dequantize.operands[0];
  if (!rewriter.model().Wraps(rewriter.elements(x).dtype) || !IsPerTensor(dequantize.call()) ||
      rewriter.facts(x).stored) {
    return;
  }
  // Prefer the quantize that made the codes, whose range the back end may compare.
  const std::vector<Term> makers = rewriter.Terms(x, "quantize");
  const Term& like = makers.empty() ? dequantize : makers.front();
  Call quantize = {"quantize", like.call().attributes, dequantize.call().results,
                   dequantize.call().operands};
  // A dequantize ignores its limits, which may therefore lie outside its type.
  const Range limits = CodeRange(quantize);
  if (quantize.attributes.Has("quant_min")) quantize.attributes.Set("quant_min", limits.min);
  if (quantize.attributes.Has("quant_max")) quantize.attributes.Set("quant_max", limits.max);
  if (!IsPerTensor(like.call()) || GridOf(quantize) != GridOf(dequantize.call())) return;
  const Range range = rewriter.facts(x).range;
  if (context.tables.OnlyClamps({dequantize.op_id, rewriter.language().Intern(quantize).op}, range,
                                range)) {
    rewriter.Equate(x, rewriter.Add(like, quantize, {dequantize.result}));
  }
}

// quantize(dequantize(x)) = requantize(x)
void FormRequantize(RuleContext& context, const Match& match) {
  Rewriter& rewriter = context.rewriter;
  if (rewriter.model().before_backend() || !rewriter.model().Lists("requantize")) return;
  const std::optional<Call> call = JoinRequantize(match.inner.call(), match.outer.call());
  if (call)
    rewriter.Equate(match.outer.result, rewriter.Add(match.outer, *call, match.inner.operands));
}

// requantize(x) = quantize(dequantize(x))
void OpenRequantize(RuleContext& context, const Match& match) {
  Rewriter& rewriter = context.rewriter;
  const Term& term = match.outer;
  if (!term.from.lifted) return;
  const auto [dequantize, quantize] = SplitRequantize(term.call());
  rewriter.Equate(term.result,
                  rewriter.Add(term, quantize, {rewriter.Add(term, dequantize, term.operands)}));
}

}  // namespace tautomer::internal

// A multiplication by a power of two joins the scale beside it without any rounding.
#include <cmath>

#include "ir/known_attributes.h"
#include "ir/quantization.h"
#include "rewrites/rules/rules.h"

namespace tautomer::internal {
namespace {

// The power of two by which a mul or div scales its operand number `position`, and does no more.
std::optional<double> PowerOfTwo(const Rewriter& rewriter, const Term& scaling, size_t position) {
  const Call& call = scaling.call();
  const bool divides = scaling.op.Is("div");
  const Type& data = call.operands[position];
  if (!SameElements(data, call.result()) || Count(data) != Count(call.result()) ||
      (divides && position != 0) || !HasOnly(call.attributes, {"other"})) {
    return std::nullopt;
  }
  double factor = call.attributes.GetFloat("other");
  if (call.operands.size() == 2) {
    if (Count(call.operands[1 - position]) != 1) return std::nullopt;
    factor = rewriter.Values(scaling.operands[1 - position]).value_or(std::vector{0.0})[0];
  }
  int exponent = 0;
  if (std::frexp(factor, &exponent) != 0.5 || std::abs(exponent) > 30) return std::nullopt;
  return divides ? 1 / factor : factor;
}

// The conversion with its scale times `factor`. Where a scale belongs to the tensor, the conversion
// at the tensor's other end would have to change too.
std::optional<Call> Rescaled(const Rewriter& rewriter, const Term& conversion, double factor) {
  Call call = conversion.call();
  const double scale = GridOf(call).scale * factor;
  if (!IsPerTensor(call) || !HasPlainScales(rewriter, conversion) || !IsPlainScale(scale) ||
      rewriter.model().backend().parameters_on_tensors ||
      (call.operands[0].encoding | call.result().encoding) != 0) {
    return std::nullopt;
  }
  call.attributes.Set("scale", scale);
  return call;
}

}  // namespace

// dequantize(x, s) * c = dequantize(x, s * c)
void ScaleIntoDequantize(RuleContext& context, const Match& match) {
  Rewriter& rewriter = context.rewriter;
  const std::optional<double> factor = PowerOfTwo(rewriter, match.outer, match.position);
  const std::optional<Call> call = factor ? Rescaled(rewriter, match.inner, *factor) : std::nullopt;
  if (call)
    rewriter.Equate(match.outer.result, rewriter.Add(match.inner, *call, match.inner.operands));
}

// quantize(x * c, s) = quantize(x, s / c)
void ScaleIntoQuantize(RuleContext& context, const Match& match) {
  Rewriter& rewriter = context.rewriter;
  for (size_t i = 0; i < match.inner.operands.size(); ++i) {
    const std::optional<double> factor = PowerOfTwo(rewriter, match.inner, i);
    const std::optional<Call> call =
        factor ? Rescaled(rewriter, match.outer, 1 / *factor) : std::nullopt;
    if (!call) continue;
    rewriter.Equate(match.outer.result,
                    rewriter.Add(match.outer, *call, {match.inner.operands[i]}));
  }
}

}  // namespace tautomer::internal

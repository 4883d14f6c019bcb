// Clamps, abs and ranks give the same on codes as on the values that those stand for.
#include <algorithm>
#include <cmath>

#include "ir/elements.h"
#include "ir/quantization.h"
#include "rewrites/clamps.h"
#include "rewrites/rules/rules.h"

namespace tautomer::internal {
namespace {

// A function of dequantized codes, tabulated beside the dequantize alone.
class FunctionOfCodes {
 public:
  FunctionOfCodes(RuleContext& context, const Match& match)
      : range_(context.rewriter.facts(match.inner.operands[0]).range),
        plain_(context.tables.Of({match.inner.op_id})),
        mapped_(context.tables.Of({match.inner.op_id, match.outer.op_id})),
        usable_(plain_ != nullptr && mapped_ != nullptr &&
                SameElements(match.outer.call().result(), match.inner.call().result())) {}

  bool usable() const { return usable_; }
  const Range& range() const { return range_; }

  // A code that stands for what the function makes of `code`.
  std::optional<int64_t> Image(int64_t code) const {
    const auto found = std::ranges::find(plain_->values, (*mapped_)[code]);
    if (found == plain_->values.end()) return std::nullopt;
    return plain_->codes.min + (found - plain_->values.begin());
  }

  // Whether f(dequantize(x)) = dequantize(on_codes(x)) for every code that can occur.
  template <typename OnCodes>
  bool Is(OnCodes on_codes) const {
    for (int64_t code = range_.min; code <= range_.max; ++code) {
      const int64_t image = on_codes(code);
      if (!plain_->codes.Contains({image, image}) ||
          !SameValue((*plain_)[image], (*mapped_)[code])) {
        return false;
      }
    }
    return true;
  }

 private:
  Range range_;
  const CodeTable* plain_;
  const CodeTable* mapped_;
  bool usable_;
};

}  // namespace

ClassId Clamped(Rewriter& rewriter, const Term& like, ClassId codes, Range limits) {
  if (limits.Contains(rewriter.facts(codes).range)) return codes;
  const Type type = WithShape(rewriter.elements(codes), {Count(rewriter.elements(codes))});
  return rewriter.Add(like, {"clamp", {{"min", limits.min}, {"max", limits.max}}, {type}, {type}},
                      {codes});
}

// quantize(clamp(x, a, b)) = clamp(quantize(x), quantize(a), quantize(b))
void QuantizeOfClamp(RuleContext& context, const Match& match) {
  Rewriter& rewriter = context.rewriter;
  const Term& quantize = match.outer;
  const std::optional<Limits> limits = LimitsOf(match.inner.op);
  if (!limits || !IsPerTensor(quantize.call()) || !HasPlainScales(rewriter, quantize) ||
      ByteWidth(quantize.call().result().dtype) > 2) {
    return;
  }
  const std::optional<Tensor> codes = MapValues(quantize.call(), {limits->min, limits->max});
  if (!codes) return;
  const ClassId unclamped = rewriter.Add(quantize, quantize.call(), match.inner.operands);
  rewriter.Equate(quantize.result,
                  Clamped(rewriter, match.inner, unclamped, {IntAt(*codes, 0), IntAt(*codes, 1)}));
}

// clamp(dequantize(x), a, b) = dequantize(clamp(x, A, B))
void ClampOfDequantize(RuleContext& context, const Match& match) {
  Rewriter& rewriter = context.rewriter;
  const FunctionOfCodes clamp(context, match);
  if (!clamp.usable()) return;
  const std::optional<int64_t> low = clamp.Image(clamp.range().min);
  const std::optional<int64_t> high = clamp.Image(clamp.range().max);
  if (!low || !high || *low > *high ||
      !clamp.Is([&](int64_t code) { return std::clamp(code, *low, *high); })) {
    return;
  }
  const ClassId codes = Clamped(rewriter, match.outer, match.inner.operands[0], {*low, *high});
  rewriter.Equate(match.outer.result, rewriter.Add(match.inner, match.inner.call(), {codes}));
}

// clamp(x, A, B) = x, for integers known to lie between the two.
void DropIdleClamp(RuleContext& context, const Match& match) {
  const Term& clamp = match.outer;
  const std::optional<Range> limits = IntegerLimits(clamp.op);
  if (limits && limits->Contains(context.rewriter.facts(clamp.operands[0]).range)) {
    context.rewriter.Equate(clamp.result, clamp.operands[0]);
  }
}

// abs(dequantize(x)) = dequantize(abs(x))
void AbsOfDequantize(RuleContext& context, const Match& match) {
  Rewriter& rewriter = context.rewriter;
  const FunctionOfCodes abs(context, match);
  if (!abs.usable() || !abs.Is([](int64_t code) { return std::abs(code); })) return;
  ClassId codes = match.inner.operands[0];
  if (abs.range().min < 0) {
    const std::vector<Type>& type = match.inner.call().operands;
    codes = rewriter.Add(match.outer, {"abs", {}, type, type}, {codes});
  }
  rewriter.Equate(match.outer.result, rewriter.Add(match.inner, match.inner.call(), {codes}));
}

// argmax(dequantize(x)) = argmax(x)
void RankOfDequantize(RuleContext& context, const Match& match) {
  const CodeTable* table = context.tables.Of({match.inner.op_id});
  const auto out_of_order = [](double a, double b) { return !(a < b); };
  if (table == nullptr ||
      std::ranges::adjacent_find(table->values, out_of_order) != table->values.end()) {
    return;
  }
  Call call = match.outer.call();
  call.operands[0] = WithShape(match.inner.call().operands[0], call.operands[0].shape);
  context.rewriter.Equate(match.outer.result,
                          context.rewriter.Add(match.outer, call, match.inner.operands));
}

}  // namespace tautomer::internal

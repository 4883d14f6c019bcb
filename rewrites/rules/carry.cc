// Quantize and dequantize, here "conversions", commute with the operators that only copy or pick
// elements, here "carriers".
#include <algorithm>
#include <cmath>

#include "ir/elements.h"
#include "ir/quantization.h"
#include "ir/window.h"
#include "rewrites/clamps.h"
#include "rewrites/rules/rules.h"

namespace tautomer::internal {
namespace {

// A conversion for one of a carrier's tensors.
struct Conversion {
  Call call;
  // Its operands after the first.
  Classes parameters;

  ClassId Apply(Rewriter& rewriter, const Term& like, ClassId x) const {
    Classes operands = parameters;
    operands.insert(operands.begin(), x);
    return rewriter.Add(like, call, operands);
  }
};

// A tensor seen as [outer, channels, inner].
struct ChannelAxis {
  Dim outer;
  Dim channels;
};

// Whether the carrier maps each position along axis number `axis` of one tensor to the same of the
// other.
bool KeepsAxis(const Operator& carrier, size_t axis, const Shape& from, const Shape& to) {
  const std::vector<LoopAxis>& loops = carrier.signature->loops;
  if (axis < loops.size()) return loops[axis].splits() && from[axis] == to[axis];
  return carrier.Has(kPerChannel) &&
         axis == (IsChannelsLast(carrier.call) ? from.size() - 1 : loops.size());
}

// Where the channels of one of a carrier's tensors are in another, if it leaves them alone.
std::optional<ChannelAxis> CarryChannels(const Operator& carrier, size_t from, size_t to,
                                         const ChannelAxis& axis) {
  const Shape source = carrier.signature->Extents(static_cast<int>(from));
  const Shape target = carrier.signature->Extents(static_cast<int>(to));
  for (size_t first = 0, end = 0; first < source.size(); first = ++end) {
    while (end < source.size() && KeepsAxis(carrier, end, source, target)) ++end;
    const auto before = axis.outer.DividedBy(Product(absl::MakeSpan(source).first(first)));
    const Dim kept = Product(absl::MakeSpan(source).subspan(first, end - first));
    if (before && kept.DividedBy(*before * axis.channels)) {
      return ChannelAxis{Product(absl::MakeSpan(target).first(first)) * *before, axis.channels};
    }
  }
  return std::nullopt;
}

// The slice that does to a vector of parameters what `slice` does to their channels.
std::optional<Call> SliceOfChannels(const Call& slice, const ChannelAxis& axis) {
  const auto along = static_cast<size_t>(slice.attributes.GetInt("axis"));
  const absl::Span<const Dim> shape = slice.operands[0].shape;
  const std::optional<Dim> outer = Product(shape.first(along)).DividedBy(axis.outer);
  const std::optional<Dim> inner = outer ? axis.channels.DividedBy(*outer * shape[along]) : outer;
  if (!inner) return std::nullopt;
  Call call = slice;
  call.attributes.Set("axis", int64_t{1});
  call.operands[0].shape = {*outer, shape[along], *inner};
  call.results[0].shape = {*outer, slice.result().shape[along], *inner};
  return call;
}

Call Retyped(Call call, size_t operands, const Type& elements) {
  for (size_t i = 0; i < operands; ++i)
    call.operands[i] = WithShape(elements, call.operands[i].shape);
  call.results[0] = WithShape(elements, call.result().shape);
  return call;
}

// `conversion`, which suits tensor `from` of the carrier, as it suits tensor `to`.
std::optional<Conversion> Carry(Rewriter& rewriter, const Term& conversion, const Term& carrier,
                                size_t from, size_t to) {
  Conversion result{conversion.call(),
                    {conversion.operands.begin() + 1, conversion.operands.end()}};
  Call& call = result.call;
  const Dim count = Count(carrier.call().tensor(to));
  Shape shape = {count};
  if (!IsPerTensor(call)) {
    const absl::Span<const Dim> own = call.result().shape;
    const auto along = static_cast<size_t>(call.attributes.GetInt("axis"));
    const ChannelAxis before = {Product(own.first(along)), own[along]};
    // The scale of one channel does not spread to the others, from which it was sliced.
    if (before.channels == 1 && carrier.op.Is(Form::kSlice) && to == 0) return std::nullopt;
    std::optional<ChannelAxis> after = CarryChannels(carrier.op, from, to, before);
    if (!after && carrier.op.Is(Form::kSlice) && from == 0) {
      const std::optional<Call> slice = SliceOfChannels(carrier.call(), before);
      if (!slice) return std::nullopt;
      after = {before.outer, Count(slice->result())};
      for (size_t i = 1; i < call.operands.size(); ++i) {
        ClassId& parameter = result.parameters[i - 1];
        parameter = rewriter.Add(carrier, Retyped(*slice, 1, call.operands[i]), {parameter});
        call.operands[i].shape = {after->channels};
      }
    }
    if (!after) return std::nullopt;
    shape = {after->outer, after->channels, *count.DividedBy(after->outer * after->channels)};
    call.attributes.Set("axis", int64_t{1});
  }
  call.operands[0].shape = call.results[0].shape = shape;
  return result;
}

std::optional<double> Convert(const Call& conversion, double value) {
  const std::optional<Tensor> result = MapValues(conversion, {value});
  return result ? std::optional(DoubleAt(*result, 0)) : std::nullopt;
}

// A value that the conversion turns into exactly `value`.
std::optional<double> Unconvert(const Call& conversion, double value) {
  const Grid grid = GridOf(conversion);
  const auto zero = static_cast<double>(grid.zero_point);
  const double guess = conversion.op == "quantize" ? (value - zero) * grid.scale
                                                   : std::nearbyint(value / grid.scale) + zero;
  if (!(std::abs(guess) < 0x1p31)) return std::nullopt;
  const double rounded = RoundTo(conversion.operands[0].dtype, guess);
  const std::optional<double> back = Convert(conversion, rounded);
  return back && SameValue(*back, value) ? std::optional(rounded) : std::nullopt;
}

// The carrier as it works on the conversion's results, or else on its operands.
std::optional<Call> CarrierAcross(const Rewriter& rewriter, const Term& carrier,
                                  const Term& conversion, bool on_results) {
  if (!carrier.op.KeepsElements()) return std::nullopt;
  const Call& own = carrier.call();
  if (carrier.op.Has(kPicksByOrder) &&
      !(HasPlainScales(rewriter, conversion) && AlwaysPicksAnElement(own))) {
    return std::nullopt;
  }
  const Call& convert = conversion.call();
  const Type& elements = on_results ? convert.result() : convert.operands[0];
  // An encoding may name the channel axis.
  if (!IsPerTensor(convert) && (convert.result().encoding | convert.operands[0].encoding) != 0) {
    return std::nullopt;
  }
  Call call = Retyped(own, carrier.op.DataOperands(), elements);
  if (!carrier.op.Is(Form::kPad)) return call;
  const double stated = own.attributes.GetFloat("value");
  if (!IsPerTensor(convert) || std::isnan(stated)) return std::nullopt;
  const double value = RoundTo(own.result().dtype, stated);
  const std::optional<double> other =
      on_results ? Convert(convert, value) : Unconvert(convert, value);
  if (!other) return std::nullopt;
  call.attributes.Set("value", IsFloat(elements.dtype) ? Attribute(*other)
                                                       : Attribute(static_cast<int64_t>(*other)));
  return call;
}

// The operand of a node in `id` that applies `wanted`.
std::optional<ClassId> Unconverted(Rewriter& rewriter, ClassId id, const Conversion& wanted) {
  const auto essence = [&](Call call) {
    if (call.op == "dequantize") call.attributes.Erase("quant_min").Erase("quant_max");
    return rewriter.language().Intern(call).op;
  };
  for (const Term& term : rewriter.Terms(id, wanted.call.op)) {
    if (rewriter.Same(term.operands.subspan(1), wanted.parameters) &&
        essence(term.call()) == essence(wanted.call)) {
      return term.operands[0];
    }
  }
  return std::nullopt;
}

}  // namespace

// quantize(cat(a, b, ...)) = cat(quantize(a), quantize(b), ...)
void HoistConversion(RuleContext& context, const Match& match) {
  Rewriter& rewriter = context.rewriter;
  const Term& conversion = match.outer;
  const Term& carrier = match.inner;
  const std::optional<Term> crossed = Crossing(carrier);
  if (!crossed || match.position != 0 || rewriter.facts(carrier.result).stored) return;
  const std::optional<Call> call =
      CarrierAcross(rewriter, carrier, conversion, /*on_results=*/true);
  if (!call) return;
  Classes operands(carrier.operands.begin(), carrier.operands.end());
  for (size_t i = 0; i < carrier.op.DataOperands(); ++i) {
    const std::optional<Conversion> own = Carry(rewriter, conversion, carrier, operands.size(), i);
    if (!own) return;
    operands[i] = own->Apply(rewriter, conversion, operands[i]);
  }
  rewriter.Equate(conversion.result, rewriter.Add(*crossed, *call, operands));
}

// cat(dequantize(a), dequantize(b), ...) = dequantize(cat(a, b, ...))
void SinkConversion(RuleContext& context, const Match& match) {
  Rewriter& rewriter = context.rewriter;
  const Term& carrier = match.outer;
  const Term& conversion = match.inner;
  const std::optional<Term> crossed = Crossing(carrier);
  // It may sink any way down, but round a cycle such as x = slice(expand(x)) only a few times.
  std::optional<Term> sunk =
      Crossing(conversion, carrier.from.node < conversion.from.sunk_to ? 1 : 0);
  if (!crossed || !sunk) return;
  sunk->from.sunk_to = std::max(sunk->from.sunk_to, carrier.from.node + 1);
  const std::optional<Call> call =
      CarrierAcross(rewriter, carrier, conversion, /*on_results=*/false);
  if (!call) return;
  Classes operands(carrier.operands.begin(), carrier.operands.end());
  operands[0] = conversion.operands[0];
  for (size_t i = 1; i < carrier.op.DataOperands(); ++i) {
    const std::optional<Conversion> own = Carry(rewriter, conversion, carrier, 0, i);
    const std::optional<ClassId> operand =
        own ? Unconverted(rewriter, operands[i], *own) : std::nullopt;
    if (!operand) return;
    operands[i] = *operand;
  }
  const std::optional<Conversion> after = Carry(rewriter, conversion, carrier, 0, operands.size());
  if (!after) return;
  rewriter.Equate(carrier.result,
                  after->Apply(rewriter, *sunk, rewriter.Add(*crossed, *call, operands)));
}

}  // namespace tautomer::internal

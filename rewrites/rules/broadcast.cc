// Broadcasting and explicit expansion stand in for each other.
#include <algorithm>
#include <bit>

#include "ir/window.h"
#include "rewrites/rules/expansion.h"

namespace tautomer::internal {
namespace {

// The signature with `tensor` reading the operand of `expand` in place of its result.
std::optional<Signature> Unexpanded(const Signature& signature, size_t tensor, const Call& expand) {
  const std::optional<Pieces> pieces =
      Refine(signature.Extents(static_cast<int>(tensor)), expand.result().shape);
  if (!pieces) return std::nullopt;
  const auto is_copy = [&](const Piece& piece) {
    return expand.operands[0].shape[piece.right] == 1;
  };
  Signature result{{}, signature.tensors};
  auto piece = pieces->begin();
  for (int i = 0; i < std::ssize(signature.loops); ++i) {
    const LoopAxis& axis = signature.loops[i];
    const bool cut = axis.splits() && axis.extents[tensor] != 1;
    if (!cut) result.loops.push_back(axis);
    for (; piece != pieces->end() && piece->left == i; ++piece) {
      if (cut) result.loops.push_back(axis.Part(piece->extent));
      if (!is_copy(*piece)) continue;
      if (!cut) return std::nullopt;
      result.loops.back().extents[tensor] = 1;
    }
  }
  if (std::any_of(piece, pieces->end(), is_copy)) return std::nullopt;
  return result;
}

}  // namespace

// add(expand(a), b) = add(a, b)
// relu(expand(a)) = expand(relu(a))
void AbsorbExpand(RuleContext& context, const Match& match) {
  Rewriter& rewriter = context.rewriter;
  const Term& term = match.outer;
  std::optional<Signature> signature =
      Unexpanded(*term.op.signature, match.position, match.inner.call());
  const std::optional<Term> crossed = Crossing(match.inner);
  if (!signature || !crossed) return;
  const int result = signature->result();
  const Shape full = signature->Extents(result);
  // A bias cannot make a product larger.
  const int sized = term.op.Is(Form::kMatmul) ? 2 : result;
  const auto is_unit = [](const Dim& extent) { return extent == 1; };
  for (LoopAxis& axis : signature->loops) {
    const auto first = axis.extents.begin();
    if (!axis.splits() || !std::all_of(first, first + sized, is_unit)) continue;
    if (!std::all_of(first, first + result, is_unit)) return;
    axis.extents[result] = 1;
  }
  const Type& type = term.call().result();
  const Call expand = {
      "expand", {}, {WithShape(type, signature->Extents(result))}, {WithShape(type, full)}};
  signature->Simplify();
  Classes operands(term.operands.begin(), term.operands.end());
  operands[match.position] = match.inner.operands[0];
  const ClassId small = rewriter.Add(term, WithSignature(term.call(), *signature), operands);
  rewriter.Equate(term.result, rewriter.Add(*crossed, expand, {small}));
}

// expand(x) = x * [1, 1, ...], with a 1 for each copy
void ExpandAsProduct(RuleContext& context, const Match& match) {
  constexpr int64_t kMostCopies = 1024;
  const Call& expand = match.outer.call();
  Shape copies;
  for (size_t i = 0; i < expand.result().shape.size(); ++i) {
    copies.push_back(*expand.result().shape[i].DividedBy(expand.operands[0].shape[i]));
  }
  if (!SameElements(expand.result(), {DType::kFloat32}) || match.outer.from.crossings > 0 ||
      !IsStatic(copies) || Product(copies).factor() > kMostCopies) {
    return;
  }
  Expansion new_nodes(context, match.outer);
  const ValueId data = new_nodes.Operand(0);
  new_nodes.Equate(new_nodes.Add("mul", {data, new_nodes.Filled(copies, 1)}));
}

// A nearest resize by a power of two repeats each element, however it rounds its positions.
void ResizeAsExpand(RuleContext& context, const Match& match) {
  const Call& resize = match.outer.call();
  const Shape& before = resize.operands[0].shape;
  const absl::Span<const double> scales = resize.attributes.GetFloats("scales");
  if (IsChannelsLast(resize) || before.size() > 4) return;
  Shape once = {before[0], before[1]};
  Shape repeated = once;
  for (size_t i = 2; i < before.size(); ++i) {
    const Dim factor = resize.result().shape[i].DividedBy(before[i]).value_or(0);
    if (!factor.is_static() || !std::has_single_bit(static_cast<uint64_t>(factor.factor())) ||
        (!scales.empty() && scales[i - 2] != static_cast<double>(factor.factor()))) {
      return;
    }
    once.insert(once.end(), {before[i], 1});
    repeated.insert(repeated.end(), {before[i], factor});
  }
  const Type& type = resize.result();
  const Call expand = {"expand", {}, {WithShape(type, once)}, {WithShape(type, repeated)}};
  context.rewriter.Equate(match.outer.result,
                          context.rewriter.Add(match.outer, expand, match.outer.operands));
}

// prelu(x, [s]) = prelu(x, [s, s, ...])
void ExpandPreluSlope(RuleContext& context, const Match& match) {
  Rewriter& rewriter = context.rewriter;
  const Term& prelu = match.outer;
  Call call = prelu.call();
  const Type one = call.operands[1];
  const Dim channels = call.result().shape[call.attributes.GetInt("axis")];
  if (one.shape[0] == channels || !channels.is_static() || !rewriter.IsWeight(prelu.operands[1])) {
    return;
  }
  call.operands[1].shape = {channels};
  const ClassId slopes =
      rewriter.Add(prelu, {"expand", {}, {one}, {call.operands[1]}}, {prelu.operands[1]});
  rewriter.Equate(prelu.result, rewriter.Add(prelu, call, {prelu.operands[0], slopes}));
}

}  // namespace tautomer::internal

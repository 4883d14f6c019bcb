// Several linears of one input are one linear, whose result is sliced.
#include <algorithm>

#include "ir/known_attributes.h"
#include "ir/shape.h"
#include "rewrites/rules/expansion.h"

namespace tautomer::internal {
namespace {

constexpr size_t kMostMerged = 4;
constexpr absl::string_view kMergeRule = "merge_projections";

// A product with a matrix of its own, which has a row for each output, as a bias has an element.
bool IsProjection(const Rewriter& rewriter, const Term& term) {
  const Call& call = term.call();
  return term.op.Is("matmul") && HasOnly(call.attributes, {"transpose_b", kRequantized}) &&
         call.attributes.GetBool("transpose_b") && call.operands[1].rank() == 2 &&
         rewriter.HasOwnWeights(term) &&
         (call.operands.size() == 2 || call.operands[2].shape == Shape{call.operands[1].shape[0]});
}

}  // namespace

// linear(x, w)[..., a:b] = linear(x, w[a:b])
void SplitProjection(RuleContext& context, const Match& match) {
  const Term& linear = match.inner;
  const Call& slice = match.outer.call();
  if (!IsProjection(context.rewriter, linear) || slice.attributes.Has("step") ||
      (linear.from.equations != nullptr && linear.from.equations->contains(kMergeRule))) {
    return;
  }
  const absl::Span<const Dim> cut =
      absl::MakeSpan(slice.operands[0].shape).subspan(slice.attributes.GetInt("axis"));
  const Shape& matrix = linear.call().operands[1].shape;
  const std::optional<Dim> heads = matrix[0].DividedBy(Product(cut));
  if (!heads) return;
  const int64_t start = slice.attributes.GetInt("start");
  const int64_t stop = slice.attributes.GetInt("stop");
  const Dim unit = Product(cut.subspan(1));
  Expansion new_nodes(context, linear);
  std::vector<ValueId> operands = {new_nodes.Operand(0)};
  for (size_t i = 1; i < linear.operands.size(); ++i) {
    Shape shape = linear.call().operands[i].shape;
    const Dim rest = unit * (i == 1 ? matrix[1] : 1);
    const ValueId rows = new_nodes.View(new_nodes.Operand(i), {*heads, cut[0], rest});
    shape[0] = *heads * unit * (stop - start);
    operands.push_back(new_nodes.View(new_nodes.Slice(rows, 1, start, stop), shape));
  }
  Term sliced = match.outer;
  sliced.from.node = linear.from.node;
  new_nodes.Equate(sliced, new_nodes.Linear(operands));
}

// linear(x, v) = linear(x, cat(v, w))[..., :n], and so for linear(x, w)
void MergeProjections(RuleContext& context, const Match& match) {
  Rewriter& rewriter = context.rewriter;
  const Term& first = match.outer;
  if (!first.from.lifted) return;
  std::vector<Term> linears;
  for (NodeId node : rewriter.egraph().parents(first.operands[0])) {
    const Term other = rewriter.term(node);
    if (other.from.lifted && IsProjection(rewriter, other) &&
        other.operands.size() == first.operands.size() &&
        other.call().attributes == first.call().attributes &&
        other.call().operands[0] == first.call().operands[0]) {
      linears.push_back(other);
    }
  }
  if (linears.size() < 2 || linears.size() > kMostMerged || linears[0].id != first.id) return;
  Expansion new_nodes(context, first);
  std::vector<ValueId> operands = {new_nodes.Operand(0)};
  for (size_t i = 1; i < first.operands.size(); ++i) {
    std::vector<ValueId> parts;
    for (const Term& linear : linears) {
      parts.push_back(new_nodes.Read(linear.operands[i], linear.call().operands[i]));
    }
    operands.push_back(new_nodes.Cat(parts, 0));
  }
  const ValueId merged = new_nodes.Linear(operands);
  int64_t start = 0;
  for (const Term& linear : linears) {
    const int64_t stop = start + linear.call().operands[1].shape[0].factor();
    new_nodes.Equate(linear,
                     new_nodes.Slice(merged, first.call().result().rank() - 1, start, stop));
    start = stop;
  }
}

}  // namespace tautomer::internal

// Moves compose, so that the layouts of one value are all one move apart.
#include "rewrites/rules/rules.h"

namespace tautomer::internal {
namespace {

// Among more layouts than this, only these first ones are joined to all the others.
constexpr size_t kMaxHubs = 16;

// Records `to = move(from)`. A value with symmetries is a move of another in many ways; one will
// do.
void Connect(Rewriter& rewriter, const Term& like, ClassId from, OpId move, ClassId to) {
  const egraph::EGraph& egraph = rewriter.egraph();
  if (move == kIdentity) return rewriter.Equate(from, to);
  if (const std::optional<ClassId> known = egraph.Lookup(move, {from})) {
    return rewriter.Equate(*known, to);
  }
  if (rewriter.Same(from, to)) return;
  for (const Term& edge : rewriter.Terms(to, "permute")) {
    if (rewriter.Same(edge.operands[0], from)) return;
  }
  rewriter.Equate(to, rewriter.Moved(like, from, move));
}

}  // namespace

// x = m(a)  =>  a = inverse(m)(x)
// x = m(a) = n(b)  =>  b = (inverse(n) ∘ m)(a)
void ComposeMoves(Rewriter& rewriter, ClassId id) {
  Language& language = rewriter.language();
  const std::vector<Term> edges = rewriter.Terms(id, "permute");
  for (const Term& to_b : edges) {
    const OpId back = language.Inverse(to_b.op_id);
    const ClassId b = to_b.operands[0];
    Connect(rewriter, to_b, id, rewriter.facts(id).uniform ? kIdentity : back, b);
    for (const Term& from_a : absl::MakeSpan(edges).subspan(0, kMaxHubs)) {
      if (&from_a == &to_b) continue;
      const std::optional<OpId> both = language.Compose(from_a.op_id, back);
      if (both) Connect(rewriter, to_b, from_a.operands[0], *both, b);
    }
  }
}

}  // namespace tautomer::internal

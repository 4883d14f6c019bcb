#include "rewrites/facts.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "ir/known_attributes.h"
#include "ir/quantization.h"
#include "rewrites/clamps.h"
#include "tautomer/egraph/egraph.h"

namespace tautomer::internal {
namespace {

using OperandFacts = absl::InlinedVector<const ClassFacts*, 4>;

Range RangeOfResult(const Operator& op, const OperandFacts& operands) {
  const Range full = RangeOf(op.call.result().dtype);
  if (!IsInteger(op.call.result().dtype)) return full;
  if (op.Has(kWritesCodes)) {
    return HasKnownAttributes(op.call) ? CodeRange(op.call) : full;
  }
  if (const std::optional<Range> limits = IntegerLimits(op)) {
    return {std::clamp(operands[0]->range.min, limits->min, limits->max),
            std::clamp(operands[0]->range.max, limits->min, limits->max)};
  }
  if (!op.KeepsElements() || op.Is(Form::kPad) || !AlwaysPicksAnElement(op.call)) return full;
  Range hull = operands[0]->range;
  for (size_t i = 1; i < op.DataOperands(); ++i) {
    hull = {std::min(hull.min, operands[i]->range.min), std::max(hull.max, operands[i]->range.max)};
  }
  return hull;
}

// Returns whether `facts` changed.
bool Learn(ClassFacts& facts, const ClassFacts& other) {
  const ClassFacts before = facts;
  // Of two recipes, a storable one wins, and then the older.
  if (other.recipe && (!facts.recipe || std::pair(!other.stored, *other.recipe) <
                                            std::pair(!facts.stored, *facts.recipe))) {
    facts.recipe = other.recipe;
    facts.stored = other.stored;
  }
  facts.uniform |= other.uniform;
  facts.range = {std::max(facts.range.min, other.range.min),
                 std::min(facts.range.max, other.range.max)};
  return facts.recipe.has_value() != before.recipe.has_value() || facts.stored != before.stored ||
         facts.uniform != before.uniform || facts.range != before.range;
}

}  // namespace

ClassFacts Facts::Derive(const egraph::EGraph& egraph, OpId op, absl::Span<const ClassId> children,
                         bool wants_recipe) {
  const Operator& info = language_[op];
  ClassFacts facts{.maker = op, .range = RangeOf(DType::kInt64)};
  if (info.call.results.size() != 1) return facts;
  OperandFacts operands;
  absl::InlinedVector<RecipeId, 4> recipes;
  for (ClassId child : children) {
    operands.push_back(&facts_[Index(egraph.Find(child))]);
    if (operands.back()->recipe) recipes.push_back(*operands.back()->recipe);
  }
  if (wants_recipe && recipes.size() == children.size()) {
    facts.recipe = constants_.Add(op, recipes);
    facts.stored = facts.recipe && constants_.state(*facts.recipe) == Folded::State::kStored;
  }
  const bool keeps_uniform =
      info.Is(Form::kPointwise) || (info.Has(kCopies) && children.size() == 1);
  facts.uniform = Count(info.call.result()) == 1 ||
                  (keeps_uniform && std::ranges::all_of(operands, &ClassFacts::uniform));
  facts.range = RangeOfResult(info, operands);
  return facts;
}

void Facts::Make(const egraph::EGraph& egraph, ClassId fresh, OpId op,
                 absl::Span<const ClassId> children) {
  facts_.push_back(Derive(egraph, op, children, /*wants_recipe=*/true));
  families_.push_back(Index(fresh));
  family_sizes_.push_back(1);
  if (!language_[op].move.IsIdentity()) JoinFamilies(children[0], fresh);
  if (checker_ != nullptr) checker_->Make(language_[op], op, children);
}

egraph::DidMerge Facts::Merge(ClassId kept, ClassId absorbed) {
  if (checker_ != nullptr) checker_->Merge(kept, absorbed);
  --family_sizes_[JoinFamilies(kept, absorbed)];
  ClassFacts other = facts_[Index(absorbed)];
  const bool absorbed_learns = Learn(other, facts_[Index(kept)]);
  return {.kept = Learn(facts_[Index(kept)], other), .absorbed = absorbed_learns};
}

bool Facts::Update(const egraph::EGraph& egraph, ClassId id, OpId op,
                   absl::Span<const ClassId> children) {
  ClassFacts& facts = facts_[Index(id)];
  return Learn(facts, Derive(egraph, op, children, /*wants_recipe=*/!facts.stored));
}

uint32_t Facts::Family(ClassId id) {
  uint32_t at = Index(id);
  while (families_[at] != at) at = families_[at] = families_[families_[at]];
  return at;
}

uint32_t Facts::JoinFamilies(ClassId a, ClassId b) {
  const auto [root, other] = std::minmax({Family(a), Family(b)});
  if (root != other) family_sizes_[root] += family_sizes_[other];
  return families_[other] = root;
}

}  // namespace tautomer::internal

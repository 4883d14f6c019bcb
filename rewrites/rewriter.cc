#include "rewrites/rewriter.h"

#include <algorithm>

#include "ir/elements.h"

namespace tautomer::internal {
namespace {

Provenance Descendant(const Term& term) {
  Provenance from = term.from;
  from.lifted = from.relaid = false;
  return from;
}

}  // namespace

Rewriter::Rewriter(const CostModel& model, int max_layouts, bool check_unions)
    : model_(model),
      max_layouts_(max_layouts),
      checker_(check_unions ? std::make_optional<UnionChecker>(model.symbols()) : std::nullopt),
      facts_(language_, checker_ ? &*checker_ : nullptr),
      egraph_(&facts_) {}

bool Rewriter::Same(absl::Span<const ClassId> a, absl::Span<const ClassId> b) const {
  return std::ranges::equal(a, b, [&](ClassId x, ClassId y) { return Same(x, y); });
}

Term Rewriter::term(NodeId id) const {
  const OpId op = egraph_.op(id);
  return {
      id, egraph_.class_of(id), op, language_[op], egraph_.children(id), provenance_[Index(id)]};
}

std::vector<Term> Rewriter::Terms(ClassId id, absl::string_view name) const {
  std::vector<Term> terms;
  for (NodeId node : egraph_.nodes(id)) {
    if (language_[egraph_.op(node)].Is(name)) terms.push_back(term(node));
  }
  return terms;
}

bool Rewriter::IsSharedWeight(ClassId id) const {
  const auto lifted = [&](NodeId node) { return provenance_[Index(node)].lifted; };
  if (std::ranges::count_if(egraph_.parents(id), lifted) > 1) return true;
  const absl::Span<const ClassId> sources = egraph_.children(egraph_.nodes(id).front());
  return !sources.empty() && IsSharedWeight(sources[0]);
}

bool Rewriter::HasOwnWeights(const Term& term) const {
  const auto stored = [&](ClassId id) { return facts(id).stored; };
  return std::ranges::all_of(term.operands.subspan(1), stored) && !IsSharedWeight(term.operands[1]);
}

std::optional<std::vector<double>> Rewriter::Values(ClassId id) const {
  if (!IsWeight(id)) return std::nullopt;
  const absl::StatusOr<Tensor> data =
      (*constants().Loader(*facts(id).recipe, elements(id).shape))();
  return data.ok() ? std::optional(ToDoubles(*data)) : std::nullopt;
}

ClassId Rewriter::AddNode(OpId op, absl::Span<const ClassId> operands, const Provenance& from) {
  if (op == kIdentity) return Find(operands[0]);
  const ClassId id = egraph_.Add(op, operands);
  provenance_.resize(egraph_.class_id_limit(), from);
  trace_.RecordNodes(egraph_.class_id_limit(), rule_);
  return id;
}

ClassId Rewriter::Add(const Term& like, const Call& call, absl::Span<const ClassId> operands) {
  return AddNode(language_.Intern(call).op, operands, Descendant(like));
}

ClassId Rewriter::AddConstant(const Provenance& from, const Type& type,
                              std::shared_ptr<const TensorLoader> data) {
  Operator constant{.role = Role::kConstant, .call = {.results = {type}}, .data = std::move(data)};
  return AddNode(language_.AddUnique(std::move(constant)), {}, from);
}

ClassId Rewriter::Moved(const Term& like, ClassId id, OpId move) {
  if (move == kIdentity || facts(id).uniform) return Find(id);
  // Constants have no inverse edges, so their moves compose here, towards the original.
  if (facts(id).stored && !constants().IsLeaf(*facts(id).recipe)) {
    const Term first = term(egraph_.nodes(id).front());
    const std::optional<OpId> both =
        first.op.Is("permute") ? language_.Compose(first.op_id, move) : std::nullopt;
    if (both) return AddNode(*both, first.operands, Descendant(like));
  }
  return AddNode(move, {id}, Descendant(like));
}

bool Rewriter::MayMove(ClassId id, OpId move) {
  if (move == kIdentity || facts(id).uniform || facts(id).stored ||
      facts_.Layouts(Find(id)) < max_layouts_ || egraph_.Lookup(move, {id})) {
    return true;
  }
  refused_moves_.emplace_back(id, move);
  return false;
}

void Rewriter::Equate(ClassId a, ClassId b) {
  fired_ = true;
  a = Find(a);
  b = Find(b);
  if (!egraph_.Union(a, b)) return;
  ++equalities_[rule_];
  if (rounds_) rounded_.push_back(a);
  trace_.RecordMerge(Find(a), Find(a) == a ? b : a, rule_);
}

void Rewriter::EquateMoved(const Term& like, ClassId id, OpId move, ClassId moved) {
  Equate(Moved(like, id, move), moved);
  Equate(id, Moved(like, moved, language_.Inverse(move)));
}

void Rewriter::BeginRule(absl::string_view name, bool rounds) {
  rule_ = name;
  rounds_ = rounds;
  fired_ = false;
  equalities_.try_emplace(name);
  if (checker_) checker_->BeginRule(name, rounds);
}

std::map<std::string, int64_t> Rewriter::EqualitiesByRule() const {
  std::map<std::string, int64_t> counts;
  for (const auto& [rule, count] : equalities_) counts.emplace(rule, count);
  return counts;
}

bool Rewriter::LayoutCapHit() {
  // A layout may have been refused while duplicates, since merged, took its place.
  return std::ranges::any_of(refused_moves_, [&](const auto& refused) {
    return facts_.Layouts(Find(refused.first)) >= max_layouts_ &&
           !egraph_.Lookup(refused.second, {refused.first});
  });
}

}  // namespace tautomer::internal

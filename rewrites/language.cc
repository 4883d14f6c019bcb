#include "rewrites/language.h"

#include <algorithm>
#include <cassert>

#include "ir/axes/canonical.h"
#include "ir/infer.h"
#include "ir/shape.h"

namespace tautomer::internal {

size_t Operator::DataOperands() const {
  if (Is(Form::kCat) || Is("slice_scatter")) return call.operands.size();
  return Has(kCopies) || Has(kPicksByOrder) || Is(Form::kPad) ? 1 : 0;
}

bool Operator::KeepsElements() const {
  const auto data = absl::MakeSpan(call.operands).first(DataOperands());
  const auto kept = [&](const Type& type) { return SameElements(type, call.result()); };
  return !data.empty() && std::ranges::all_of(data, kept);
}

Language::Language() { operators_.emplace_back(); }

Written Language::Intern(const Call& call) {
  if (const auto found = calls_.find(call); found != calls_.end()) {
    return {&found->first, found->second};
  }
  assert(CheckCall(call).ok());
  const std::optional<Call> canonical = Canonical(call);
  if (!canonical) return InternOpaque(call);
  OpId op = kIdentity;
  if (canonical->op != "view") {
    const auto [entry, fresh] = calls_.try_emplace(*canonical);
    if (fresh) {
      assert(CheckCall(*canonical).ok() && Canonical(*canonical) == canonical);
      const OperatorInfo* info = Reencodes(*canonical) ? nullptr : FindOperator(canonical->op);
      entry->second = AddUnique({Role::kCall, *canonical, info, SignatureOf(*canonical),
                                 canonical->op == "permute" ? Move::Of(*canonical) : Move()});
    }
    op = entry->second;
  }
  return {&calls_.try_emplace(call, op).first->first, op};
}

std::optional<Written> Language::InternIfValid(const Call& call) {
  if (const auto found = calls_.find(call); found != calls_.end()) {
    return Written{&found->first, found->second};
  }
  return CheckCall(call).ok() ? std::optional(Intern(call)) : std::nullopt;
}

Written Language::InternOpaque(const Call& call) {
  const auto [entry, fresh] = opaque_.try_emplace(call);
  if (fresh) entry->second = AddUnique({Role::kOpaque, call});
  return {&entry->first, entry->second};
}

OpId Language::AddUnique(Operator op) {
  operators_.push_back(std::move(op));
  return static_cast<OpId>(operators_.size() - 1);
}

OpId Language::Projection(uint32_t index, const Type& type) {
  const auto [entry, fresh] = projections_.try_emplace({index, type});
  if (fresh) {
    entry->second =
        AddUnique({.role = Role::kProjection, .call = {.results = {type}}, .index = index});
  }
  return entry->second;
}

OpId Language::MoveOf(const Move& move, const Type& elements) {
  return move.IsIdentity() ? kIdentity : Intern(move.On(elements)).op;
}

OpId Language::Inverse(OpId move) {
  if (move == kIdentity) return move;
  const auto [entry, fresh] = inverses_.try_emplace(move);
  if (fresh) entry->second = MoveOf((*this)[move].move.Inverse(), (*this)[move].call.result());
  return entry->second;
}

std::optional<OpId> Language::Compose(OpId first, OpId second) {
  const auto [entry, fresh] = compositions_.try_emplace({first, second});
  if (fresh) {
    const std::optional<Move> both = (*this)[first].move.Then((*this)[second].move);
    if (both) entry->second = MoveOf(*both, (*this)[first].call.result());
  }
  return entry->second;
}

}  // namespace tautomer::internal

#include "rewrites/select/speller.h"

#include <algorithm>

#include "ir/axes/fit.h"
#include "ir/infer.h"
#include "ir/source.h"

namespace tautomer::internal {
namespace {

// The ranks that kernels commonly insist on go up to this one.
constexpr size_t kImageRank = 4;

std::pair<std::string, DType> UseOf(const Call& call) {
  return {call.op, call.operands.empty() ? DType::kUnknown : call.operands[0].dtype};
}

// `exemplar` on the elements of `canonical`, which has as many operands.
Call WithElementsOf(const Call& canonical, Call exemplar) {
  for (size_t i = 0; i < exemplar.operands.size(); ++i) {
    exemplar.operands[i] = WithShape(canonical.operands[i], exemplar.operands[i].shape);
  }
  exemplar.results[0] = WithShape(canonical.result(), exemplar.result().shape);
  return exemplar;
}

bool SameRanks(const Call& a, const Call& b) {
  return a.result().rank() == b.result().rank() &&
         std::ranges::equal(a.operands, b.operands, {}, &Type::rank, &Type::rank);
}

}  // namespace

Speller::Speller(const Graph& graph, Rewriter& rewriter)
    : graph_(graph), model_(rewriter.model()), language_(rewriter.language()) {
  for (const Node& node : graph.nodes()) {
    if (model_.Lists(node.op)) continue;
    used_.insert(UseOf(CallOf(graph, node)));
  }
}

Spellings Speller::Unconstrained(const Subject& subject) {
  Spellings spellings;
  AddLegal(subject, Proposals(subject.op, subject.from.exemplar), spellings);
  const Operator& op = language_[subject.op];
  const auto has_kernel = [](const Spelling& spelling) { return spelling.kernel != nullptr; };
  if (op.role != Role::kCall || std::ranges::any_of(spellings, has_kernel)) return spellings;
  // Unit axes may give it the rank or the axis that a kernel asks for.
  const auto result = static_cast<int>(op.call.operands.size());
  for (const size_t front : {1, 0, 2}) {
    Shape shape = op.call.result().shape;
    shape.insert(shape.begin(), front, 1);
    for (; shape.size() <= kImageRank; shape.push_back(1)) {
      AddLegal(subject, Proposals(subject.op, result, shape), spellings);
    }
  }
  return spellings;
}

Spellings Speller::Fitting(const Subject& subject, int tensor, const Shape& shape) {
  Calls alike;
  for (const Call* call : Proposals(subject.op, subject.from.exemplar)) {
    if (call->tensor(tensor).shape == shape) alike.push_back(call);
  }
  Spellings spellings;
  AddLegal(subject, alike, spellings);
  AddLegal(subject, Proposals(subject.op, tensor, shape), spellings);
  return spellings;
}

Spellings Speller::Between(const Subject& move, const Shape& operand, const Shape& result) {
  Calls calls;
  for (const Call& call : FitMove(language_[move.op].call, operand, result)) {
    Propose(move.op, call, calls);
  }
  Spellings spellings;
  AddLegal(move, calls, spellings);
  return spellings;
}

bool Speller::CanWrite(const Term& term) {
  return term.from.lifted ||
         std::ranges::any_of(Proposals(term.op_id, term.from.exemplar),
                             [&](const Call* call) { return InDialect(call, false); });
}

const Call& Speller::WithResultShape(const Term& term, const Shape& shape) {
  const Calls& own = Proposals(term.op_id, term.from.exemplar);
  const Call* other = nullptr;
  for (const Calls* calls :
       {&own, &Proposals(term.op_id, static_cast<int>(term.operands.size()), shape)}) {
    for (const Call* call : *calls) {
      if (!(term.from.lifted && call == term.from.exemplar) && !InDialect(call, false)) continue;
      if (call->result().shape == shape) return *call;
      if (other == nullptr) other = call;
    }
  }
  return *other;
}

const Speller::Calls& Speller::Proposals(OpId op, const Call* exemplar) {
  const auto [entry, fresh] = by_exemplar_.try_emplace({op, exemplar});
  Calls& calls = entry->second;
  if (!fresh) return calls;
  if (language_[op].role != Role::kCall) return calls = {exemplar};
  const Call& canonical = language_[op].call;
  if (exemplar->results.size() == 1 && exemplar->operands.size() == canonical.operands.size()) {
    Propose(op, WithElementsOf(canonical, *exemplar), calls);
  }
  const auto result = static_cast<int>(canonical.operands.size());
  for (const auto& [tensor, type] :
       {std::pair(result, &exemplar->result()), {0, &exemplar->tensor(0)}}) {
    for (const Call* call : Proposals(op, tensor, type->shape)) {
      if (std::ranges::count(calls, call) == 0) calls.push_back(call);
    }
  }
  Propose(op, canonical, calls);
  return calls;
}

const Speller::Calls& Speller::Proposals(OpId op, int tensor, const Shape& shape) {
  const auto [entry, fresh] = by_shape_.try_emplace({op, tensor, shape});
  const Call& canonical = language_[op].call;
  if (fresh && language_[op].role == Role::kCall &&
      Count(canonical.tensor(tensor)) == Product(shape)) {
    for (const Call& call : FitToShape(canonical, tensor, shape)) Propose(op, call, entry->second);
  }
  return entry->second;
}

void Speller::Propose(OpId op, const Call& call, Calls& calls) {
  const auto add = [&](const Call& proposal) {
    const std::optional<Written> written = language_.InternIfValid(proposal);
    if (written && written->op == op && std::ranges::count(calls, written->call) == 0) {
      calls.push_back(written->call);
    }
    return written.has_value();
  };
  if (!add(call)) return;
  for (const Call& special : SpecialSpellings(call)) add(special);
}

void Speller::AddLegal(const Subject& subject, const Calls& calls, Spellings& spellings) {
  for (const Call* call : calls) {
    if (std::ranges::count(spellings, call, &Spelling::call) != 0) continue;
    const Usage usage{*call, FactsOf(call).work, subject.constants,
                      subject.fusion ? &*subject.fusion : nullptr};
    const Kernel* kernel = model_.Find(usage);
    if (kernel == nullptr && (subject.fusion || subject.implied)) continue;
    const bool original = subject.from.lifted && call == subject.from.exemplar;
    if (!original && !subject.implied) {
      if (kernel == nullptr && !used_.contains(UseOf(*call))) continue;
      // A custom kernel may need its ranks.
      if (FindOperator(call->op) == nullptr && !SameRanks(*call, *subject.from.exemplar)) continue;
      if (!InDialect(call, kernel != nullptr && kernel->preserved)) continue;
    }
    spellings.push_back({call, kernel, model_.Price(usage, kernel), original});
  }
}

Speller::CallFacts& Speller::FactsOf(const Call* call) {
  const auto [entry, fresh] = facts_.try_emplace(call);
  if (fresh) entry->second.work = WorkOf(*call, model_.symbols());
  return entry->second;
}

bool Speller::InDialect(const Call* call, bool preserved) {
  std::optional<bool>& writable = FactsOf(call).writable[preserved ? 1 : 0];
  if (!writable) {
    const bool misplaced = model_.before_backend() && HasTrait(call->op, kChannelsFirst) &&
                           call->attributes.GetInt("axis") != 1;
    writable = !misplaced && (!graph_.source() || graph_.source()->CanWrite(*call, preserved));
  }
  return *writable;
}

}  // namespace tautomer::internal

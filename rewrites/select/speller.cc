#include "rewrites/select/speller.h"

#include <algorithm>

#include "cost/price_graph.h"
#include "ir/axes/fit.h"
#include "ir/infer.h"
#include "ir/notes.h"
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

Call Unmarked(Call call) {
  call.attributes.Erase(kOnCodes);
  return call;
}

bool SameRanks(const Call& a, const Call& b) {
  return a.result().rank() == b.result().rank() &&
         std::ranges::equal(a.operands, b.operands, {}, &Type::rank, &Type::rank);
}

}  // namespace

Speller::Speller(const Graph& graph, Rewriter& rewriter)
    : graph_(graph),
      model_(rewriter.model()),
      lowering_(model_.lowering()),
      language_(rewriter.language()) {
  const GraphPrice price = model_.host() > 0 ? PriceGraph(graph, model_.backend()) : GraphPrice();
  for (size_t i = 0; i < graph.nodes().size(); ++i) {
    const Node& node = graph.nodes()[i];
    if (!model_.Lists(node.op) || (model_.host() > 0 && !price.nodes[i].unsupported.empty())) {
      used_.insert(UseOf(CallOf(graph, node)));
    }
  }
}

PricedCalls Speller::Unconstrained(const KernelRequest& request) {
  PricedCalls legal;
  AddLegal(request, Proposals(request.op, request.from.exemplar), legal);
  const Operator& op = language_[request.op];
  const auto has_kernel = [](const PricedCall& priced) {
    return priced.on.kernel != nullptr && priced.on.device == 0;
  };
  if (op.role != Role::kCall || std::ranges::any_of(legal, has_kernel)) return legal;
  // Unit axes may give it the rank or the axis that a kernel asks for.
  const auto result = static_cast<int>(op.call.operands.size());
  for (const size_t front : {1, 0, 2}) {
    Shape shape = op.call.result().shape;
    shape.insert(shape.begin(), front, 1);
    for (; shape.size() <= kImageRank; shape.push_back(1)) {
      AddLegal(request, Proposals(request.op, result, shape), legal);
    }
  }
  // Rows become the channels of an image that is one pixel wide.
  if (const Shape& rows = op.call.tensor(0).shape;
      op.Is(Form::kReduce) && rows.size() <= 2 && op.call.result().shape.back() == 1) {
    Call image = op.call;
    image.operands[0].shape = {1, Count(op.call.result()), rows.back(), 1};
    image.results[0].shape = {1, Count(op.call.result()), 1, 1};
    image.attributes.Set("axes", Ints{2, 3});
    Calls calls;
    Propose(request.op, image, calls);
    AddLegal(request, calls, legal);
  }
  return legal;
}

PricedCalls Speller::Fitting(const KernelRequest& request, int tensor, const Shape& shape) {
  Calls alike;
  for (const Call* call : Proposals(request.op, request.from.exemplar)) {
    if (call->tensor(tensor).shape == shape) alike.push_back(call);
  }
  PricedCalls legal;
  AddLegal(request, alike, legal);
  AddLegal(request, Proposals(request.op, tensor, shape), legal);
  return legal;
}

PricedCalls Speller::Between(const KernelRequest& move, const Shape& operand, const Shape& result) {
  Calls calls;
  for (const Call& call : FitMove(language_[move.op].call, operand, result)) {
    Propose(move.op, call, calls);
  }
  PricedCalls legal;
  AddLegal(move, calls, legal);
  return legal;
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

void Speller::AddLegal(const KernelRequest& request, const Calls& calls, PricedCalls& legal) {
  for (const Call* call : calls) {
    if (std::ranges::count(legal, call, &PricedCall::call) != 0) continue;
    std::optional<PricedCall> priced = Priced(request, call, /*as_before=*/true);
    if ((!priced || priced->on.device > 0) && model_.AsksForSpelling(call->op)) {
      const std::optional<PricedCall> other = Priced(request, call, /*as_before=*/false);
      if (other && other->on.device == 0) priced = other;
    }
    if (priced) legal.push_back(*priced);
  }
}

std::optional<PricedCall> Speller::Priced(const KernelRequest& request, const Call* call,
                                          bool as_before) {
  PricedCall priced{call, {}, as_before && request.from.lifted && call == request.from.exemplar};
  Usage usage{*call, FactsOf(call).work, request.operands,
              request.fusion ? &*request.fusion : nullptr};
  const bool on_codes = lowering_ != nullptr && call->attributes.Has(kOnCodes);
  if ((on_codes ? *lowering_ : model_).AsksForSpelling(call->op)) {
    const Node& origin = graph_.nodes()[request.from.node];
    const bool keeps = as_before && origin.op == call->op;
    priced.spelling = keeps && priced.original ? &origin.spelling
                                               : &SpellingOf(call, keeps ? origin.spelling : "");
    usage.spelling = *priced.spelling;
  }
  if (on_codes && (!request.fusion || lowering_->Assign(usage).kernel == nullptr)) {
    return std::nullopt;
  }
  priced.on = model_.Assign(usage);
  if (priced.on.kernel == nullptr && on_codes) {  // This target runs the group node by node.
    usage.fusion = nullptr;
    priced.on = model_.Assign(usage);
  } else if (priced.on.kernel == nullptr && (request.fusion || request.implied)) {
    return std::nullopt;
  }
  if (priced.original || request.implied) return priced;

  const bool takes_constants = !graph_.source() || graph_.source()->takes_constants();
  for (size_t i = 0; !takes_constants && i < call->operands.size(); ++i) {
    if (request.operands.IsConstant(i)) return std::nullopt;
  }
  const bool listed = priced.on.kernel != nullptr && priced.on.device == 0;
  const bool linked = used_.contains(UseOf(*call)) ||
                      (priced.on.kernel != nullptr && priced.on.kernel->always_linked);
  // A custom kernel may need its ranks.
  if ((!listed && !linked) || model_.Forbids(usage) != nullptr ||
      (lowering_ != nullptr && !on_codes && lowering_->Forbids(usage) != nullptr) ||
      (FindOperator(call->op) == nullptr && !SameRanks(*call, *request.from.exemplar)) ||
      !InDialect(call, listed && priced.on.kernel->preserved)) {
    return std::nullopt;
  }
  return priced;
}

const std::string& Speller::SpellingOf(const Call* call, const std::string& preferred) {
  const auto [entry, fresh] = spellings_.try_emplace({call, preferred}, preferred);
  if (fresh && graph_.source())
    entry->second = graph_.source()->SpellingOf(Unmarked(*call), preferred);
  return entry->second;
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
    writable =
        !misplaced && (!graph_.source() || graph_.source()->CanWrite(Unmarked(*call), preserved));
  }
  return *writable;
}

}  // namespace tautomer::internal

#include "rewrites/rules/match_graph.h"

#include <algorithm>

#include "ir/status.h"
#include "rewrites/lift.h"

namespace tautomer::internal {

MatchGraph::MatchGraph(RuleContext& context) : context_(context), rewriter_(context.rewriter) {
  const CostModel& model = rewriter_.model();
  for (const Symbol& symbol : model.symbols()) graph_.AddSymbol(symbol).IgnoreError();
  graph_.set_stage(model.before_backend() ? Stage::kBeforeBackend : Stage::kInsideBackend);
}

absl::StatusOr<ValueId> MatchGraph::Known(absl::StatusOr<ValueId> value, ClassId id) {
  classes_.resize(graph_.values().size());
  if (value.ok()) classes_[Index(*value)] = id;
  return value;
}

absl::StatusOr<ValueId> MatchGraph::Read(ClassId id, const Type& type) {
  id = rewriter_.Find(id);
  const auto known = std::find(classes_.rbegin(), classes_.rend(), id);
  const bool fresh = known == classes_.rend();
  const auto value = static_cast<ValueId>(classes_.rend() - known - 1);
  if (!fresh && graph_.type(value) == type) return value;
  if (const ClassFacts& facts = rewriter_.facts(id); facts.stored) {
    return Known(
        graph_.AddConstant("", type, rewriter_.constants().Loader(*facts.recipe, type.shape)), id);
  }
  return Known(fresh ? graph_.AddInput("", type) : graph_.Add("view", {value}, {}, type), id);
}

absl::StatusOr<ValueId> MatchGraph::Append(const Term& term) {
  const Call& call = term.call();
  std::vector<ValueId> operands;
  for (size_t i = 0; i < term.operands.size(); ++i) {
    ASSIGN_OR_RETURN(operands.emplace_back(), Read(term.operands[i], call.operands[i]));
  }
  return Known(graph_.Add(call.op, std::move(operands), call.attributes, call.result()),
               rewriter_.Find(term.result));
}

absl::StatusOr<ClassId> MatchGraph::Lift(ValueId id,
                                         absl::FunctionRef<Provenance(absl::string_view)> origin) {
  if (Index(id) >= graph_.values().size()) return Invalid("it gave a value of another graph");
  classes_.resize(graph_.values().size());
  std::optional<ClassId>& known = classes_[Index(id)];
  if (known) return *known;
  if (const Value& value = graph_.value(id); value.data) {
    const auto add = [&] { return rewriter_.AddConstant(origin(""), value.type, value.data); };
    if (Count(value.type) != 1) return known.emplace(add());
    ASSIGN_OR_RETURN(const Tensor number, (*value.data)());
    const auto [entry, fresh] = context_.scalars.try_emplace(
        {WithShape(value.type, {}), {number.bytes().begin(), number.bytes().end()}});
    if (fresh) entry->second = add();
    return known.emplace(entry->second);
  }
  const Node* node = graph_.producer(id);
  if (node == nullptr || node->effect || node->results.size() != 1) {
    return Invalid("it may add only constants, and nodes with one result and no effect");
  }
  Classes operands;
  for (ValueId operand : node->operands) {
    ASSIGN_OR_RETURN(operands.emplace_back(), Lift(operand, origin));
  }
  const Written written = rewriter_.language().Intern(
      WithAxisSignature(CallOf(graph_, *node), rewriter_.model().backend()));
  Provenance from = origin(node->op);
  from.exemplar = written.call;
  return known.emplace(rewriter_.AddNode(written.op, operands, from));
}

absl::Status ApplyCustomRule(RuleContext& context, const CustomRule& rule,
                             absl::Span<const Term> chain) {
  MatchGraph match(context);
  ValueId output{};
  for (const Term& term : chain) {
    ASSIGN_OR_RETURN(output, match.Append(term));
  }
  RETURN_IF_ERROR(match.graph().AddOutput(output));
  const std::optional<ValueId> equal = rule.rewrite(match.graph());
  if (!equal) return absl::OkStatus();
  const Term& last = chain.back();
  ASSIGN_OR_RETURN(const ClassId id, match.Lift(*equal, [&](absl::string_view) {
    return Provenance{last.from.node};
  }));
  const Type& type = match.graph().type(*equal);
  if (!SameElements(type, last.call().result()) || Count(type) != Count(last.call().result())) {
    return Invalid("it gave ", ToString(type.dtype), Describe(type.shape), " for ",
                   ToString(last.call().result().dtype), Describe(last.call().result().shape));
  }
  context.rewriter.Equate(last.result, id);
  return absl::OkStatus();
}

}  // namespace tautomer::internal

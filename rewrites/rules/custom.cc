#include "rewrites/rules/custom.h"

#include <algorithm>

#include "ir/status.h"
#include "rewrites/lift.h"

namespace tautomer::internal {
namespace {

// A few e-nodes as a graph.
class MatchGraph {
 public:
  explicit MatchGraph(Rewriter& rewriter) : rewriter_(rewriter) {
    for (const Symbol& symbol : rewriter.model().symbols()) graph_.AddSymbol(symbol).IgnoreError();
    graph_.set_stage(rewriter.model().before_backend() ? Stage::kBeforeBackend
                                                       : Stage::kInsideBackend);
  }

  Graph& graph() { return graph_; }

  absl::StatusOr<ValueId> Append(const Term& term) {
    std::vector<ValueId> operands;
    for (ClassId operand : term.operands) {
      ASSIGN_OR_RETURN(const ValueId value,
                       Read(rewriter_.Find(operand), term.call().operands[operands.size()]));
      operands.push_back(value);
    }
    classes_.push_back(rewriter_.Find(term.result));
    return graph_.Add(term.call().op, std::move(operands), term.call().attributes,
                      term.call().result());
  }

  // The class of `wanted`, after adding to the e-graph what the rule added to the graph.
  absl::StatusOr<ClassId> Lift(const Term& like, ValueId wanted) {
    if (Index(wanted) >= graph_.values().size()) return Invalid("it gave a value of another graph");
    while (classes_.size() <= Index(wanted)) {
      const Value& value = graph_.values()[classes_.size()];
      if (value.data) {
        classes_.push_back(rewriter_.AddConstant(like, value.type, value.data));
        continue;
      }
      const Node* node = value.producer ? &graph_.nodes()[*value.producer] : nullptr;
      if (node == nullptr || node->effect || node->results.size() != 1) {
        return Invalid("it may add only constants, and nodes with one result and no effect");
      }
      Classes operands;
      for (ValueId operand : node->operands) operands.push_back(classes_[Index(operand)]);
      const Written written = rewriter_.language().Intern(
          WithAxisSignature(CallOf(graph_, *node), rewriter_.model().backend()));
      classes_.push_back(rewriter_.AddNode(written.op, operands, {like.from.node, written.call}));
    }
    return classes_[Index(wanted)];
  }

 private:
  absl::StatusOr<ValueId> Read(ClassId id, const Type& type) {
    const auto known = std::find(classes_.rbegin(), classes_.rend(), id);
    const bool fresh = known == classes_.rend();
    const auto value = static_cast<ValueId>(classes_.rend() - known - 1);
    if (!fresh && graph_.type(value) == type) return value;
    classes_.push_back(id);
    const ClassFacts& facts = rewriter_.facts(id);
    if (facts.stored)
      return graph_.AddConstant("", type, rewriter_.constants().Loader(*facts.recipe, type.shape));
    return fresh ? graph_.AddInput("", type) : graph_.Add("view", {value}, {}, type);
  }

  Rewriter& rewriter_;
  Graph graph_;
  // By value.
  std::vector<ClassId> classes_;
};

}  // namespace

absl::Status CustomMatcher::Extend(std::vector<NodeId> chain) {
  const Term term = rewriter_.term(chain.front());
  const bool pure = term.op.role == Role::kCall || term.op.role == Role::kOpaque;
  if (!pure || term.call().results.size() != 1 ||
      term.call().op != rule_.ops[rule_.ops.size() - chain.size()]) {
    return absl::OkStatus();
  }
  if (chain.size() == rule_.ops.size())
    return At(absl::StrCat("the rule `", rule_.name, "`"), Apply(chain));
  chain.insert(chain.begin(), NodeId());
  for (ClassId operand : term.operands) {
    for (NodeId node : rewriter_.egraph().nodes(operand)) {
      chain.front() = node;
      RETURN_IF_ERROR(Extend(chain));
    }
  }
  return absl::OkStatus();
}

absl::Status CustomMatcher::Apply(const std::vector<NodeId>& chain) {
  Classes read;
  for (NodeId node : chain) {
    for (ClassId operand : rewriter_.egraph().children(node))
      read.push_back(rewriter_.Find(operand));
  }
  if (!seen_.emplace(chain, std::move(read)).second) return absl::OkStatus();
  MatchGraph match(rewriter_);
  ValueId output{};
  for (NodeId node : chain) {
    ASSIGN_OR_RETURN(output, match.Append(rewriter_.term(node)));
  }
  RETURN_IF_ERROR(match.graph().AddOutput(output));
  const std::optional<ValueId> equal = rule_.rewrite(match.graph());
  if (!equal) return absl::OkStatus();
  const Term last = rewriter_.term(chain.back());
  rewriter_.BeginRule(rule_.name);
  ASSIGN_OR_RETURN(const ClassId id, match.Lift(last, *equal));
  const Type& type = match.graph().type(*equal);
  if (!SameElements(type, last.call().result()) || Count(type) != Count(last.call().result())) {
    return Invalid("it gave ", ToString(type.dtype), Describe(type.shape), " for ",
                   ToString(last.call().result().dtype), Describe(last.call().result().shape));
  }
  rewriter_.Equate(last.result, id);
  return absl::OkStatus();
}

}  // namespace tautomer::internal

#include "rewrites/account.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ir/shape.h"

namespace tautomer::internal {
namespace {

std::vector<NodeId> ChosenNodes(const Selection& selection) {
  std::vector<NodeId> chosen;
  for (const Step& step : selection.steps) {
    const Tile& tile = *step.tile;
    chosen.push_back(tile.node);
    for (const std::optional<NodeId>& part : {tile.activation, tile.quantize}) {
      if (part) chosen.push_back(*part);
    }
    for (const std::optional<NodeId>& dequantize : tile.dequantizes) {
      if (dequantize) chosen.push_back(*dequantize);
    }
  }
  return chosen;
}

class Creditor {
 public:
  Creditor(const Rewriter& rewriter, const Lifted& lifted, const Selection& selection)
      : rewriter_(rewriter),
        lifted_(lifted),
        graph_(lifted.graph),
        rewritten_(graph_.nodes().size()),
        inherited_(graph_.values().size()) {
    for (NodeId node : ChosenNodes(selection)) {
      const Term term = rewriter.term(node);
      chosen_.try_emplace(term.result, node);
      if (term.from.lifted) continue;
      RuleSet& rules = rewritten_[term.from.node];
      rules.insert(rewriter.trace().Maker(node));
      if (const RuleSet* earlier = term.from.equations)
        rules.insert(earlier->begin(), earlier->end());
    }
  }

  // Readers come first: a value that is no longer computed owes that to what happened to them.
  std::vector<RuleSet> Run() && {
    std::vector<RuleSet> credits(graph_.nodes().size());
    for (auto index = static_cast<uint32_t>(credits.size()); index-- > 0;) {
      const Node& node = graph_.nodes()[index];
      RuleSet rules = std::move(rewritten_[index]);
      const bool rewritten = !rules.empty();
      for (ValueId result : node.results) {
        if (const auto found = chosen_.find(ClassOf(result)); found != chosen_.end()) {
          CreditReplacement(NodeOf(result), found->second, rules);
        } else if (rewriter_.facts(ClassOf(result)).stored) {
          rules.insert("fold_constant");
        } else if (!rewritten) {
          rules.merge(inherited_[Index(result)]);
        }
      }
      for (ValueId operand : node.operands) {
        inherited_[Index(operand)].insert(rules.begin(), rules.end());
      }
      credits[index] = OwnCredit(index, std::move(rules));
    }
    return credits;
  }

 private:
  ClassId ClassOf(ValueId value) const { return rewriter_.Find(lifted_.values[Index(value)]); }
  // Lifting merges nothing, so each class still had the index of its one node.
  NodeId NodeOf(ValueId value) const { return NodeId{Index(lifted_.values[Index(value)])}; }

  void CreditReplacement(NodeId old, NodeId chosen, RuleSet& rules) const {
    if (old == chosen) return;
    const Trace& trace = rewriter_.trace();
    rules.insert(trace.Joiner(old, chosen).empty() ? "duplicate" : trace.Joiner(old, chosen));
    if (!trace.Maker(chosen).empty()) rules.insert(trace.Maker(chosen));
  }

  RuleSet OwnCredit(uint32_t index, RuleSet rules) const {
    const Node& node = graph_.nodes()[index];
    if (node.results.empty()) return {};
    const NodeId own = NodeOf(node.results[0]);
    if (!node.operands.empty() && own == NodeOf(node.operands[0])) return {"no_op"};
    if (rewriter_.term(own).from.node != index) return {"duplicate"};
    const auto computed = [&](ValueId result) { return chosen_.contains(ClassOf(result)); };
    if (rules.empty() && std::ranges::none_of(node.results, computed)) return {"unused"};
    return rules;
  }

  const Rewriter& rewriter_;
  const Lifted& lifted_;
  const Graph& graph_;
  absl::flat_hash_map<ClassId, NodeId> chosen_;
  // By node: the rules that made its chosen descendants. By value: those that changed its readers.
  std::vector<RuleSet> rewritten_;
  std::vector<RuleSet> inherited_;
};

std::string LabelOf(const Operator& op, const Graph& graph) {
  if (op.role == Role::kProjection) return absl::StrCat("result ", *op.index);
  if (op.role == Role::kInput || op.role == Role::kConstant) {
    return op.index ? graph.values()[*op.index].name : "constant";
  }
  if (op.Is(Form::kMove)) {
    return absl::StrCat("move ", Describe(op.move.factors(), graph.symbols()), " by [",
                        absl::StrJoin(op.move.order(), ", "), "]");
  }
  if (op.call.results.size() != 1) return op.call.op;
  return absl::StrCat(op.call.op, " ", ToString(op.call.result().dtype),
                      Describe(op.call.result().shape, graph.symbols()));
}

}  // namespace

std::vector<RuleSet> CreditRules(const Rewriter& rewriter, const Lifted& lifted,
                                 const Selection& selection) {
  return Creditor(rewriter, lifted, selection).Run();
}

std::vector<DrawnENode> DrawEGraph(Rewriter& rewriter, const Lifted& lifted,
                                   const Selection& selection) {
  std::vector<NodeId> chosen = ChosenNodes(selection);
  std::ranges::sort(chosen);
  std::vector<DrawnENode> drawn;
  for (ClassId id : rewriter.egraph().classes()) {
    for (NodeId node : rewriter.egraph().nodes(id)) {
      const Term term = rewriter.term(node);
      drawn.push_back({.eclass = Index(id),
                       .label = LabelOf(term.op, lifted.graph),
                       .chosen = std::ranges::binary_search(chosen, node)});
      for (ClassId operand : term.operands)
        drawn.back().operands.push_back(Index(rewriter.Find(operand)));
    }
  }
  return drawn;
}

}  // namespace tautomer::internal

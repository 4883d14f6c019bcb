#include "egraph/match/program.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace tautomer::internal {
namespace {

// Matching recurses once for each node of the pattern.
constexpr size_t kMaxPatternSize = 1000;

Variable::Kind KindOfVariable(const Syntax::Node& node) {
  if (node.kind == Syntax::Kind::kSegment) return Variable::Kind::kSegment;
  return node.has_op() ? Variable::Kind::kOp : Variable::Kind::kClass;
}

absl::string_view Describe(Variable::Kind kind) {
  if (kind == Variable::Kind::kSegment) return "any number of children";
  return kind == Variable::Kind::kOp ? "an operator" : "a class";
}

// Gives each node of the syntax a register, and turns those that have an operator into atoms.
class AtomBuilder {
 public:
  // Without `may_declare`, all variables must be in `scope` already.
  AtomBuilder(const Syntax& syntax, Query& scope, bool may_declare)
      : syntax_(syntax), scope_(scope), may_declare_(may_declare) {}

  absl::Status Build() {
    if (syntax_.nodes.size() > kMaxPatternSize) {
      return syntax_.ErrorAt(0, absl::StrCat("a pattern has at most ", kMaxPatternSize, " nodes"));
    }
    for (const Syntax::Node& node : syntax_.nodes) {
      Operand variable, label;
      absl::Status status = Resolve(node, node.variable, KindOfVariable(node), variable);
      status.Update(Resolve(node, node.label, Variable::Kind::kClass, label));
      if (!status.ok()) return status;
      labels_.push_back(node.label.empty() ? std::nullopt : std::optional(label.reg));
      atoms_.push_back(node.has_op() ? std::optional(MakeAtom(node, variable)) : std::nullopt);
      values_.push_back(node.has_op() ? Operand{.reg = atoms_.back()->owner} : variable);
    }
    return absl::OkStatus();
  }

  // By node of the syntax.
  const std::optional<Atom>& atom(uint32_t node) const { return atoms_[node]; }
  std::optional<Register> label(uint32_t node) const { return labels_[node]; }
  Register value(uint32_t node) const { return values_[node].reg; }

 private:
  absl::Status Resolve(const Syntax::Node& node, const std::string& name, Variable::Kind kind,
                       Operand& operand) {
    if (name.empty()) return absl::OkStatus();
    operand.is_segment = kind == Variable::Kind::kSegment;
    const Variable* variable = scope_.Find(name);
    if (variable == nullptr) {
      if (!may_declare_) return syntax_.ErrorAt(node.offset, name + " is not on the left side");
      variable = &scope_.variables.emplace_back(Variable{name, kind, scope_.frame_size});
      scope_.frame_size += operand.is_segment ? 2 : 1;
    }
    if (variable->kind != kind) {
      return syntax_.ErrorAt(node.offset,
                             absl::StrCat(name, " stands for ", Describe(kind),
                                          " here, but elsewhere for ", Describe(variable->kind)));
    }
    operand.reg = variable->reg;
    return absl::OkStatus();
  }

  Atom MakeAtom(const Syntax::Node& node, Operand op_variable) {
    Atom atom{.op = node.op, .node = scope_.frame_size++};
    if (node.kind == Syntax::Kind::kOpVariable) atom.op_variable = op_variable;
    for (const uint32_t child : node.children) atom.operands.push_back(values_[child]);
    atom.is_variadic = std::ranges::any_of(atom.operands, &Operand::is_segment);
    if (!may_declare_) {
      atom.owner = atom.node;  // A node's id is also an id of its class.
    } else if (node.label.empty()) {
      atom.owner = scope_.frame_size++;
    } else {
      Variable& label = *std::ranges::find(scope_.variables, node.label, &Variable::name);
      atom.owner = label.reg;
      if (!label.node) label.node = atom.node;
    }
    return atom;
  }

  const Syntax& syntax_;
  Query& scope_;
  bool may_declare_;
  std::vector<std::optional<Atom>> atoms_;
  std::vector<std::optional<Register>> labels_;
  std::vector<Operand> values_;
};

// Orders the atoms of one term, and decides which operands bind.
class ClausePlanner {
 public:
  // `set_before` marks the registers of earlier clauses, and gets those of this one.
  explicit ClausePlanner(std::vector<bool>& set_before)
      : set_before_(set_before), is_set_(set_before.size()) {}

  Clause Plan(Register root, std::vector<Atom> atoms) && {
    clause_.root = root;
    Set({.reg = root});
    while (!atoms.empty()) {
      // The atom with the fewest unknowns is the likeliest to fail early.
      const auto next = std::ranges::min_element(atoms, {}, [this](const Atom& atom) {
        const auto is_unknown = [this](Operand operand) { return !is_set_[operand.reg]; };
        return std::pair(!is_set_[atom.owner], std::ranges::count_if(atom.operands, is_unknown));
      });
      Append(std::move(*next));
      atoms.erase(next);
    }
    return std::move(clause_);
  }

 private:
  void Append(Atom atom) {
    for (const Operand& operand : atom.operands) {
      if (operand.is_segment || !is_set_[operand.reg]) break;
      ++atom.known_prefix;
    }
    if (atom.op_variable) atom.op_variable->binds = Set(*atom.op_variable);
    for (Operand& operand : atom.operands) operand.binds = Set(operand);
    Set({.reg = atom.node});
    clause_.atoms.push_back(std::move(atom));
  }

  // Returns whether this is the first use in the clause.
  bool Set(Operand operand) {
    if (is_set_[operand.reg]) return false;
    is_set_[operand.reg] = true;
    if (set_before_[operand.reg]) {
      clause_.shared.push_back(operand);
      return true;
    }
    set_before_[operand.reg] = true;
    clause_.filled.push_back(operand.reg);
    if (operand.is_segment) clause_.filled.push_back(operand.reg + 1);
    return true;
  }

  std::vector<bool>& set_before_;
  std::vector<bool> is_set_;
  Clause clause_;
};

uint32_t DepthOfAtoms(const Syntax& syntax) {
  std::vector<uint32_t> depths;
  for (const Syntax::Node& node : syntax.nodes) {
    uint32_t below = 0;
    for (const uint32_t child : node.children) below = std::max(below, depths[child]);
    depths.push_back(below + node.has_op());
  }
  return std::ranges::max(depths);
}

}  // namespace

absl::StatusOr<Query> Query::Compile(const Syntax& syntax) {
  Query query{.depth = DepthOfAtoms(syntax)};
  AtomBuilder builder(syntax, query, /*may_declare=*/true);
  if (absl::Status status = builder.Build(); !status.ok()) return status;
  std::vector<bool> is_set(query.frame_size);
  uint32_t node = 0;
  for (const uint32_t root : syntax.roots) {
    std::vector<Atom> atoms;
    for (; node <= root; ++node) {
      if (builder.atom(node)) atoms.push_back(*builder.atom(node));
    }
    query.clauses.push_back(ClausePlanner(is_set).Plan(builder.value(root), std::move(atoms)));
  }
  return query;
}

const Variable* Query::Find(absl::string_view name) const {
  const auto found = std::ranges::find_if(variables, [&](auto& v) { return v.name == name; });
  return found == variables.end() ? nullptr : &*found;
}

absl::StatusOr<Action> Action::Compile(const Syntax& syntax, const Query& query) {
  Query scope = query;
  AtomBuilder builder(syntax, scope, /*may_declare=*/false);
  if (absl::Status status = builder.Build(); !status.ok()) return status;
  Action action{.frame_size = scope.frame_size};
  for (uint32_t node = 0; node < syntax.nodes.size(); ++node) {
    if (builder.atom(node)) action.atoms.push_back(*builder.atom(node));
    if (builder.label(node) || std::ranges::binary_search(syntax.roots, node)) {
      action.equations.push_back({builder.label(node).value_or(query.root()), builder.value(node)});
    }
  }
  return action;
}

}  // namespace tautomer::internal

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "egraph/syntax.h"
#include "tautomer/egraph/id.h"

// The compiled sides of a rule. Both work on a frame: an array of registers, each of which holds a
// class, a node or an operator. A segment takes two: its place in Snapshot::children and its size.

namespace tautomer::internal {

using Register = uint32_t;

struct Variable {
  enum class Kind { kClass, kOp, kSegment };

  std::string name;
  Kind kind = Kind::kClass;
  Register reg = 0;
  std::optional<Register> node;  // If it is the label of an atom.
};

struct Operand {
  Register reg = 0;
  bool is_segment = false;
  bool binds = false;  // In a query: whether it sets the register, or compares with it.
};

// One node of a pattern.
struct Atom {
  egraph::OpId op{};
  std::optional<Operand> op_variable;  // Stands in for `op`.
  std::vector<Operand> operands;
  bool is_variadic = false;
  Register owner = 0;  // Its class.
  Register node = 0;
  uint32_t known_prefix = 0;  // In a query: how many leading operands earlier atoms have set.
};

inline egraph::OpId OpOf(const Atom& atom, const uint32_t* frame) {
  return atom.op_variable ? egraph::OpId{frame[atom.op_variable->reg]} : atom.op;
}

// One term of a query, matched on its own and then joined with those before it.
struct Clause {
  Register root = 0;
  std::vector<Atom> atoms;       // The owner of each is the root, or is set by an earlier one.
  std::vector<Operand> shared;   // The variables that earlier clauses have too.
  std::vector<Register> filled;  // The other registers that it sets.
};

// The left side of a rule.
struct Query {
  static absl::StatusOr<Query> Compile(const Syntax& syntax);

  const Variable* Find(absl::string_view name) const;
  Register root() const { return clauses.front().root; }

  std::vector<Variable> variables;
  std::vector<Clause> clauses;
  uint32_t frame_size = 0;
  uint32_t depth = 0;  // The most atoms on a path from a root.
};

// The right side of a rule: nodes to add, children first, and then classes to merge.
struct Action {
  struct Equation {
    Register left;
    Register right;
  };

  static absl::StatusOr<Action> Compile(const Syntax& syntax, const Query& query);

  std::vector<Atom> atoms;
  std::vector<Equation> equations;
  uint32_t frame_size = 0;  // Extends that of the query.
};

}  // namespace tautomer::internal

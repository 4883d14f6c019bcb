// How ATen's operators spell those of the operator table, in both directions.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "formats/aten/program.h"
#include "ir/call.h"

namespace tautomer::internal::aten {

// One parameter of an ATen schema. The table writes them in order, with `*` before those that are
// passed by name:
//
//   x  x?  x[]       the next operand; an optional one; all of them. `x@2` is operand 2
//   x|               the next operand, or a scalar, which is the attribute `other`
//   dim:axis         the attribute `axis`. `dim:` is short for `dim:dim`
//   step:=1  eps:~1  the same with a default, which is left out of the attributes, or put in
//   beta==1          must have this value
//   momentum=0.1     is not read, and is written with this value
//   size=$shape      is not read, and is written with what follows from the call's types
struct Parameter {
  enum class Role : uint8_t {
    kOperand,
    kOptionalOperand,
    kOperands,
    kOperandOrScalar,
    kAttribute,
    kFixed,
    kIgnored,
    kDerived,
  };

  std::string name;
  Role role = Role::kOperand;
  size_t operand = 0;
  // The attribute's name, or what follows the `$`.
  std::string key;
  bool has_default = false;
  bool stores_default = false;
  // Nothing stands for None.
  std::optional<Attribute> value;
  bool keyword = false;
};

std::vector<Parameter> ParseParameters(absl::string_view text);

// Translates between the attributes as the parameters name them and as the operator table does.
// Each function says whether the call has such a form.
struct Conversion {
  bool (*read)(Call&) = nullptr;
  bool (*write)(Call&) = nullptr;
  // The results that ATen has after the first.
  std::vector<Type> (*extra_results)(const Call&) = nullptr;
};

// An overload of an ATen operator, as a way to spell an operator of the table.
struct Overload {
  enum Flag : uint8_t {
    // In the core ATen operator set.
    kCore = 1 << 0,
    // Written only as a copy of a node that was read.
    kReadOnly = 1 << 1,
    // The result may share the first operand's memory.
    kAliases = 1 << 2,
    // Has a twin whose name ends in `_copy`, which the edge dialect uses.
    kHasCopy = 1 << 3,
    // Its arguments may be symbolic, since the conversion goes by the results' shapes.
    kByShapes = 1 << 4,
  };

  std::string target;
  std::string op;
  std::vector<Parameter> parameters;
  int flags = 0;
  Conversion conversion;
  // The rank of the first operand, or 0 for any.
  int rank = 0;

  bool Has(Flag flag) const { return (flags & flag) != 0; }
  std::string TargetIn(Dialect dialect) const;
};

// Null for a target that is opaque.
const Overload* FindSpelling(absl::string_view target);

// Those that may be written for a table operator, the most usual first.
absl::Span<const Overload* const> SpellingsOf(absl::string_view op);

// A node as a call of the operator table.
struct Reading {
  Call call;
  // The argument that each operand came from.
  std::vector<const Argument*> operands;
};

// Nothing if the node has an argument, or a value of one, that the table operator cannot express.
// `type_of` gives the type of a value, or null for a size.
std::optional<Reading> ReadCall(const Overload& spelling, const Node& node,
                                std::vector<Type> results,
                                absl::FunctionRef<const Type*(absl::string_view)> type_of);

// What WriteCall needs to make arguments.
struct ArgumentSource {
  absl::FunctionRef<Argument(size_t)> operand;
  absl::FunctionRef<Argument(const Dim&)> size;
};

// The call with its attributes as the parameters name them, if `spelling` can express it. A scalar
// takes the place of a tensor only if `allow_scalar`.
std::optional<Call> Respell(const Overload& spelling, Call call, bool allow_scalar);

// The arguments for a call that Respell gave.
std::vector<NamedArgument> WriteCall(const Overload& spelling, const Call& call,
                                     const ArgumentSource& source);

// The argument of that name, or null.
const Argument* FindArgument(const Node& node, absl::string_view name);

// Nothing for None, and for anything else that no attribute can hold.
std::optional<Attribute> ToAttribute(const Argument& argument);

// Calls `visit` for each argument of kind kValue in `argument`, in order.
void ForEachValue(const Argument& argument, absl::FunctionRef<void(const Argument&)> visit);
void ForEachValue(const Node& node, absl::FunctionRef<void(const Argument&)> visit);

// A copy in which each argument of kind kValue is what `replace` gives for it.
Argument ReplaceValues(const Argument& argument,
                       absl::FunctionRef<Argument(const Argument&)> replace);

}  // namespace tautomer::internal::aten

// The rule language, as parsed. docs/rewrites.md is its manual.
#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "tautomer/attributes.h"
#include "tautomer/type.h"

namespace tautomer::internal {

enum class Grade : uint8_t { kExact, kRounding };

// A rounding rule holds for constants whose products neither overflow nor vanish.
inline bool IsModerate(double constant) {
  return constant == 0 || (0x1p-100 <= std::abs(constant) && std::abs(constant) <= 0x1p30);
}

struct Expression {
  enum class Kind : uint8_t { kCall, kVariable, kLiteral };

  Kind kind = Kind::kLiteral;
  // Of the operator or the variable.
  std::string name;
  Attribute literal;
  std::vector<Expression> operands;
  std::vector<Expression> attributes;
  // If it is an attribute: which one.
  std::string key;
  // On a left side: what the engine's pattern calls it.
  std::string label;
};

struct AttributeInfo;

// What a variable may stand for, by its place on the left side and by the conditions.
struct PatternVariable {
  enum class Kind : uint8_t {
    kTensor,
    kConstant,  // A constant tensor, or the attribute `other`.
    kNumber,    // An attribute that is a quantity, or a constant whose elements are all equal.
    kChoice,    // Any other attribute.
    kType,      // The attribute `type`.
  };

  Kind kind = Kind::kTensor;
  // For a choice.
  const AttributeInfo* attribute = nullptr;
  // Empty for any.
  std::vector<DType> types;
  bool unshared = false;

  bool typed() const { return kind != Kind::kNumber && kind != Kind::kChoice; }
};

// The element types of an equation's typed variables, in the order of their names.
using Typing = std::vector<DType>;

// One direction of a rule.
struct Equation {
  std::string name;
  // "file:line:column"
  std::string place;
  Grade grade = Grade::kExact;
  // Here `other` is an operand, and a constant comes second wherever the order is free.
  Expression left;
  Expression right;
  std::map<std::string, PatternVariable> variables;
  // Calls of eq, lt and so on, which must be true of every element.
  std::vector<Expression> comparisons;
  // It holds only where a quantization's scale does not belong to the tensor.
  bool needs_free_scales = false;
  // Those that it applies to.
  std::set<Typing> typings;

  // Whether an operand on the left side can only match a constant.
  bool IsConstant(const Expression& operand) const;
};

// Whether a call's two operands may change places.
bool Commutes(const Expression& call);

// The equations of decoded text, not yet checked.
absl::StatusOr<std::vector<Equation>> ParseEquations(absl::string_view text,
                                                     absl::string_view file_name);

}  // namespace tautomer::internal

// What a rule may say about each operator.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "tautomer/attributes.h"
#include "tautomer/type.h"

namespace tautomer::internal {

struct AttributeInfo {
  std::string name;
  // The default, or `[]` if there is none. Then the values with which a rule is checked.
  std::vector<Attribute> values;

  // Whether it is any number, with which a rule may calculate.
  bool quantity() const { return values.size() == 1; }
};

// Besides its own, `type` gives the result of a cast or quantize, and `axis` on an operator with
// two operands lays the second, a vector, along that axis of the first.
absl::Span<const AttributeInfo> AttributesOf(absl::string_view op);
// Null for a foreign one.
const AttributeInfo* FindAttribute(absl::string_view op, absl::string_view name);

// Whether the second operand may be the attribute `other`.
inline bool TakesOther(absl::string_view op) { return FindAttribute(op, "other") != nullptr; }
// Whether that operand is bool, whatever the others are.
bool IsMask(absl::string_view op, size_t operand);

// All but kUnknown, with f32 first.
std::vector<DType> ElementTypes();

}  // namespace tautomer::internal

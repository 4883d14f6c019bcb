// The sides of an equation as a graph, for given values of its variables.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>

#include "absl/status/statusor.h"
#include "rewrites/equations/equation.h"
#include "tautomer/graph.h"

namespace tautomer::internal {

// A tensor, or a number or other attribute. An attribute that is absent is the empty list.
using Binding = std::variant<ValueId, Attribute>;

// A bool or an integer reads as a number too.
std::optional<double> NumberOf(const Attribute& attribute);

// Checking a rule and applying it both go through here, so what is applied is what was checked.
// Each method fails where the equation does not apply to these values.
class EquationInstance {
 public:
  EquationInstance(const Equation& equation, Graph& graph) : equation_(equation), graph_(graph) {}

  // By name. Fill them in first.
  std::map<std::string, Binding> variables;
  // By label, once the left side is built: the result of each of its calls.
  std::map<std::string, ValueId> calls;

  absl::StatusOr<ValueId> BuildLeft();
  // Evaluates the comparisons too. The result has the elements of `left` in type and number.
  absl::StatusOr<ValueId> BuildRight(ValueId left);

 private:
  absl::StatusOr<Binding> Build(const Expression& expression);
  absl::StatusOr<ValueId> AddCall(const std::string& op, std::vector<Binding> operands,
                                  Attributes attributes, DType dtype);
  absl::StatusOr<ValueId> AsTensor(const Binding& binding, DType dtype);
  absl::StatusOr<ValueId> LayAlong(ValueId vector, Shape shape, int64_t axis);
  // The data of a value that depends on constants alone.
  absl::StatusOr<Tensor> Compute(ValueId value) const;

  const Equation& equation_;
  Graph& graph_;
  // The element type of a number that has no tensor beside it.
  DType dtype_ = DType::kFloat32;
};

}  // namespace tautomer::internal

#include "rewrites/equations/instance.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ir/elements.h"
#include "ir/interpreter.h"
#include "ir/operators.h"
#include "ir/shape.h"
#include "ir/status.h"
#include "rewrites/equations/attribute_table.h"

namespace tautomer::internal {
namespace {

// A number as an attribute of an operator on such elements, if it leaves their type alone.
absl::StatusOr<Attribute> NumberFor(DType dtype, const Attribute& attribute) {
  const std::optional<double> number = NumberOf(attribute);
  if (!number) return Invalid("expected a number");
  if (IsFloat(dtype)) return *number;
  if (std::abs(*number) < 0x1p53 && RoundTo(dtype, *number) == *number) {
    return static_cast<int64_t>(*number);
  }
  return Invalid(*number, " is no value of type ", ToString(dtype));
}

// In a rule, a negative position counts from the end, and `pads` are those of the last axes.
absl::Status ResolvePositions(absl::string_view op, const Shape& shape, Attributes& attributes) {
  const auto resolve = [](int64_t at, int64_t size) { return at < 0 ? at + size : at; };
  const int64_t rank = std::ssize(shape);
  Ints axes;
  for (int64_t axis : attributes.GetInts("axes")) axes.push_back(resolve(axis, rank));
  if (!axes.empty()) attributes.Set("axes", axes);
  const int64_t axis = resolve(attributes.GetInt("axis"), rank);
  if (attributes.Has("axis")) attributes.Set("axis", axes.emplace_back(axis));
  if (std::ranges::any_of(axes, [&](int64_t at) { return at < 0 || at >= rank; })) {
    return Invalid(op, " has no such axis");
  }
  if (op == "slice" && attributes.Has("axis")) {
    if (!shape[axis].is_static()) return Invalid("slice needs a fixed extent");
    const int64_t size = shape[axis].factor();
    attributes.Set("start", resolve(attributes.GetInt("start"), size));
    attributes.Set("stop", resolve(attributes.GetInt("stop", size), size));
  } else if (op == "pad") {
    Ints pads(attributes.GetInts("pads").begin(), attributes.GetInts("pads").end());
    while (std::ssize(pads) < 2 * rank) pads.insert(pads.begin(), 0);
    attributes.Set("pads", pads);
  }
  return absl::OkStatus();
}

absl::StatusOr<Binding> ExtentOf(const Shape& shape, Attributes attributes) {
  RETURN_IF_ERROR(ResolvePositions("extent", shape, attributes));
  Shape extents;
  for (int64_t axis : attributes.GetInts("axes")) extents.push_back(shape[axis]);
  const std::optional<Dim> product = CheckedProduct(extents);
  if (extents.empty() || !product || !product->is_static()) return Invalid("no fixed extent");
  return Attribute(product->factor());
}

}  // namespace

std::optional<double> NumberOf(const Attribute& attribute) {
  if (const auto* flag = std::get_if<bool>(&attribute)) return *flag;
  if (const auto* integer = std::get_if<int64_t>(&attribute)) return static_cast<double>(*integer);
  if (const auto* number = std::get_if<double>(&attribute)) return *number;
  return std::nullopt;
}

absl::StatusOr<ValueId> EquationInstance::BuildLeft() {
  RETURN_IF_ERROR(Build(equation_.left).status());
  return calls.at(equation_.left.label);
}

absl::StatusOr<ValueId> EquationInstance::BuildRight(ValueId left) {
  const Type type = graph_.type(left);
  dtype_ = type.dtype;
  for (const Expression& comparison : equation_.comparisons) {
    ASSIGN_OR_RETURN(const Binding built, Build(comparison));
    ASSIGN_OR_RETURN(const ValueId value, AsTensor(built, DType::kBool));
    ASSIGN_OR_RETURN(const Tensor truth, Compute(value));
    if (std::ranges::count(ToInts(truth), 0) != 0) return Invalid("its conditions do not hold");
  }
  ASSIGN_OR_RETURN(const Binding built, Build(equation_.right));
  if (const auto* number = std::get_if<Attribute>(&built)) {
    ASSIGN_OR_RETURN(const Attribute value, NumberFor(type.dtype, *number));
    return graph_.Add("full", {}, {{"value", value}}, type);
  }
  const Type& other = graph_.type(std::get<ValueId>(built));
  if (SameElements(type, other) && Count(type) == Count(other)) return std::get<ValueId>(built);
  return Invalid("one side is ", ToString(type.dtype), Describe(type.shape), " and the other ",
                 ToString(other.dtype), Describe(other.shape));
}

absl::StatusOr<Binding> EquationInstance::Build(const Expression& expression) {
  if (expression.kind == Expression::Kind::kLiteral) return expression.literal;
  if (expression.kind == Expression::Kind::kVariable) {
    const auto found = variables.find(expression.name);
    if (found == variables.end()) return Invalid("`", expression.name, "` has no value");
    return found->second;
  }
  const std::string& op = expression.name;
  Attributes attributes;
  for (const Expression& attribute : expression.attributes) {
    ASSIGN_OR_RETURN(const Binding built, Build(attribute));
    const auto* value = std::get_if<Attribute>(&built);
    if (value == nullptr) return Invalid("`", attribute.key, "` cannot be a tensor");
    if (*value != Attribute(Ints())) attributes.Set(attribute.key, *value);
  }
  std::vector<Binding> operands;
  std::optional<DType> dtype;
  bool on_numbers = true;
  for (const Expression& operand : expression.operands) {
    ASSIGN_OR_RETURN(operands.emplace_back(), Build(operand));
    const auto* tensor = std::get_if<ValueId>(&operands.back());
    on_numbers &= tensor == nullptr;
    if (tensor && !dtype && !IsMask(op, operands.size() - 1)) dtype = graph_.type(*tensor).dtype;
  }
  const bool on_left = !expression.label.empty();
  if (op == "extent" && operands.size() == 1 && !on_numbers && !on_left) {
    return ExtentOf(graph_.type(std::get<ValueId>(operands[0])).shape, attributes);
  }
  if (on_numbers && on_left) return Invalid(op, " needs a tensor on the side that is matched");
  // Of the two forms that a number matches, this one has the more values.
  if (on_left && operands.size() == 2 && TakesOther(op) && operands[1].index() == 1) {
    attributes.Set("other", std::get<Attribute>(operands[1]));
    operands.pop_back();
  }
  ASSIGN_OR_RETURN(const ValueId result,
                   AddCall(op, std::move(operands), std::move(attributes),
                           on_numbers ? DType::kFloat64 : dtype.value_or(dtype_)));
  if (on_left) calls[expression.label] = result;
  if (!on_numbers) return result;
  ASSIGN_OR_RETURN(const Tensor number, Compute(result));
  return Attribute(DoubleAt(number, 0));
}

absl::StatusOr<ValueId> EquationInstance::AddCall(const std::string& op,
                                                  std::vector<Binding> operands,
                                                  Attributes attributes, DType dtype) {
  std::vector<ValueId> values;
  for (const Binding& operand : operands) {
    const DType wanted = IsMask(op, values.size()) ? DType::kBool : dtype;
    const bool indexes = values.size() == 1 && (op == "take" || op == "gather");
    if (operand.index() == 1 && !HasForm(op, Form::kPointwise)) {
      return Invalid(op, " needs a tensor, not a number");
    }
    ASSIGN_OR_RETURN(values.emplace_back(), AsTensor(operand, wanted));
    // Front ends promote types in different ways.
    if (graph_.type(values.back()).dtype != wanted && !indexes) {
      return Invalid(op, " needs operands of one element type");
    }
  }
  if (values.empty()) return Invalid(op, " needs an operand");
  if (op == "div" && !IsFloat(dtype) && !attributes.Has("rounding_mode")) {
    return Invalid("div of integers needs a `rounding_mode`");
  }
  for (const AttributeInfo& info : AttributesOf(op)) {
    const Attribute* value = attributes.Find(info.name);
    if (value == nullptr || !info.quantity()) continue;
    if (*value == info.values[0] && std::isinf(*NumberOf(*value))) {
      attributes.Erase(info.name);
    } else {
      ASSIGN_OR_RETURN(const Attribute number,
                       NumberFor(op == "dequantize" ? DType::kFloat32 : dtype, *value));
      attributes.Set(info.name, number);
    }
  }
  const Shape shape = graph_.type(values[0]).shape;
  if (TakesOther(op) && operands.back().index() == 1) attributes.Erase("axis");
  RETURN_IF_ERROR(ResolvePositions(op, shape, attributes));
  if (TakesOther(op) && attributes.Has("axis") && values.size() == 2) {
    ASSIGN_OR_RETURN(values[1], LayAlong(values[1], shape, attributes.GetInt("axis")));
  }
  if (TakesOther(op)) attributes.Erase("axis");
  std::optional<Type> type;
  if (const auto stated = ParseDType(attributes.GetString("type"))) type = {*stated, shape};
  return graph_.Add(op, std::move(values), attributes.Erase("type"), type);
}

absl::StatusOr<ValueId> EquationInstance::AsTensor(const Binding& binding, DType dtype) {
  if (const auto* tensor = std::get_if<ValueId>(&binding)) return *tensor;
  ASSIGN_OR_RETURN(const Attribute number, NumberFor(dtype, std::get<Attribute>(binding)));
  return graph_.AddConstant("", FromDoubles({dtype}, {*NumberOf(number)}));
}

absl::StatusOr<ValueId> EquationInstance::LayAlong(ValueId vector, Shape shape, int64_t axis) {
  const Type type = graph_.type(vector);
  if (type.shape != Shape{shape[axis]} && type.shape != Shape{1}) {
    return Invalid(Describe(type.shape), " is no vector for axis ", axis, " of ", Describe(shape));
  }
  shape.assign(shape.size() - axis, 1);
  shape[0] = type.shape[0];
  return graph_.Add("view", {vector}, {}, WithShape(type, shape));
}

absl::StatusOr<Tensor> EquationInstance::Compute(ValueId value) const {
  if (graph_.value(value).data) return (*graph_.value(value).data)();
  const Node* node = graph_.producer(value);
  if (node == nullptr) return Invalid("a condition may read only constants");
  std::vector<Tensor> operands;
  for (ValueId operand : node->operands) {
    ASSIGN_OR_RETURN(operands.emplace_back(), Compute(operand));
  }
  ASSIGN_OR_RETURN(const std::vector<Tensor> results, Evaluate(CallOf(graph_, *node), operands));
  return results.front();
}

}  // namespace tautomer::internal

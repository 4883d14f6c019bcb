#include "formats/aten/size_writer.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace tautomer::internal::aten {
namespace {

struct SizeOperator {
  const char* target;
  const char* function;
};

SizeOperator OperatorFor(Expression::Kind kind) {
  switch (kind) {
    case Expression::Kind::kAdd:
      return {"_operator.add", "Add"};
    case Expression::Kind::kMul:
      return {"_operator.mul", "Mul"};
    case Expression::Kind::kFloorDiv:
      return {"_operator.floordiv", "FloorDiv"};
    case Expression::Kind::kMod:
      return {"_operator.mod", "PythonMod"};
    case Expression::Kind::kMax:
      return {"torch.sym_max", "Max"};
    default:
      return {"torch.sym_min", "Min"};
  }
}

std::string TextOf(const Size& size) {
  return size.expression.empty() ? absl::StrCat("Integer(", size.value, ")") : size.expression;
}

}  // namespace

Argument SizeWriter::Compute(const Dim& dim) {
  if (dim.is_static()) return Argument::Int(dim.factor());
  const Size size = source_.sizes.ToSize(dim);
  if (const auto found = by_expression_.find(size.expression); found != by_expression_.end()) {
    return found->second.argument;
  }
  // Only the symbols' own expressions are known to be computable.
  Dim known = dim.factor();
  Number product{Argument::Int(dim.factor()), {dim.factor()}};
  for (SymbolId symbol : dim.symbols()) {
    const Number factor = Compute(*ParseExpression(source_.sizes.ToSize(Dim(symbol)).expression));
    const bool alone = known == 1;
    known = *known.Times(Dim(symbol));
    product = alone ? factor
                    : Combine(Expression::Kind::kMul, product, factor,
                              source_.sizes.ToSize(known).expression);
  }
  return product.argument;
}

SizeWriter::Number SizeWriter::Compute(const Expression& expression) {
  if (expression.kind == Expression::Kind::kInteger)
    return {Argument::Int(expression.number), {expression.number}};
  if (const auto found = by_expression_.find(expression.text); found != by_expression_.end())
    return found->second;
  if (const SizeSource* from = source_.sizes.SourceOf(expression.text))
    return FromSource(expression.text, *from);
  Number result = Compute(expression.terms[0]);
  for (size_t i = 1; i < expression.terms.size(); ++i) {
    const Number term = Compute(expression.terms[i]);
    result = Combine(expression.kind, result, term,
                     i + 1 == expression.terms.size()
                         ? expression.text
                         : absl::StrCat(OperatorFor(expression.kind).function, "(",
                                        TextOf(result.size), ", ", TextOf(term.size), ")"));
  }
  return result;
}

SizeWriter::Number SizeWriter::FromSource(const std::string& text, const SizeSource& from) {
  if (from.input.empty()) {
    const bool sum = from.relation == Expression::Kind::kAdd;
    const int64_t number = sum ? -from.number : from.number;
    return Combine(sum ? Expression::Kind::kAdd : Expression::Kind::kFloorDiv,
                   Compute(*ParseExpression(from.whole)), {Argument::Int(number), {number}}, text);
  }
  if (!from.axis) return {Argument::Named(from.input), {from.example, text}};
  return Write("aten.sym_size.int",
               {{"self", Argument::Named(from.input)}, {"dim", Argument::Int(*from.axis)}},
               {from.example, text});
}

SizeWriter::Number SizeWriter::Combine(Expression::Kind kind, const Number& a, const Number& b,
                                       std::string text) {
  if (const auto found = by_expression_.find(text); found != by_expression_.end())
    return found->second;
  return Write(OperatorFor(kind).target, {{"a", a.argument}, {"b", b.argument}},
               {Apply(kind, a.size.value, b.size.value).value_or(-1), std::move(text)});
}

SizeWriter::Number SizeWriter::Write(std::string target, std::vector<NamedArgument> arguments,
                                     Size size) {
  const std::string name = names_.Fresh("size");
  nodes_.push_back({.name = name,
                    .target = std::move(target),
                    .arguments = std::move(arguments),
                    .results = {{name, Value::Kind::kSymInt, DType::kUnknown, {size}}},
                    .origin = origin_});
  return by_expression_[size.expression] = {Argument::Named(name), size};
}

Argument SizeWriter::Replay(absl::string_view name) {
  std::vector<const OriginalValue*> pending = {&source_.ValueNamed(name)};
  while (!pending.empty()) {
    const OriginalValue& value = *pending.back();
    const size_t count = pending.size();
    const bool done = by_name_.contains(value.value->name);
    if (value.producer && !done) {
      ForEachValue(source_.program.nodes[*value.producer], [&](const Argument& argument) {
        const OriginalValue& operand = source_.ValueNamed(argument.text);
        if (operand.is_size && !by_name_.contains(argument.text)) pending.push_back(&operand);
      });
    }
    if (pending.size() > count) continue;
    pending.pop_back();
    if (!done) by_name_.emplace(value.value->name, ReplayOne(value));
  }
  return by_name_.at(name);
}

Argument SizeWriter::ReplayOne(const OriginalValue& value) {
  if (!value.producer) return Argument::Named(value.value->name);
  const Size* size = value.value->kind == Value::Kind::kSymInt && value.value->sizes.size() == 1
                         ? value.value->sizes.data()
                         : nullptr;
  if (size != nullptr && size->expression.empty()) return Argument::Int(size->value);
  if (size != nullptr && by_expression_.contains(size->expression))
    return by_expression_.at(size->expression).argument;

  Node node = source_.program.nodes[*value.producer];
  for (NamedArgument& argument : node.arguments) {
    bool available = true;
    ForEachValue(argument.argument, [&](const Argument& read) {
      const OriginalValue& operand = source_.ValueNamed(read.text);
      available &=
          operand.is_size ||
          (!operand.producer && source_.program.inputs[source_.ids.at(read.text)].data == nullptr);
    });
    if (!available && size != nullptr) return Compute(*ParseExpression(size->expression)).argument;
    argument.argument = ReplaceValues(argument.argument, [&](const Argument& read) {
      return source_.ValueNamed(read.text).is_size ? by_name_.at(read.text) : read;
    });
  }
  node.origin = *value.producer;
  node.unchanged = true;
  nodes_.push_back(std::move(node));
  const Argument result = Argument::Named(value.value->name);
  if (size != nullptr) by_expression_[size->expression] = {result, *size};
  return result;
}

}  // namespace tautomer::internal::aten

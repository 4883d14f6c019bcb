#include "formats/aten/sizes.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "ir/shape.h"

namespace tautomer::internal::aten {
namespace {

constexpr int kMaxExpressionDepth = 64;
constexpr size_t kMaxExpressionLength = 1 << 14;

std::optional<Expression::Kind> KindOfFunction(absl::string_view name) {
  using enum Expression::Kind;
  if (name == "Add") return kAdd;
  if (name == "Mul" || name == "Pow") return kMul;
  if (name == "FloorDiv" || name == "CleanDiv") return kFloorDiv;
  if (name == "Mod" || name == "PythonMod") return kMod;
  if (name == "Max") return kMax;
  if (name == "Min") return kMin;
  return std::nullopt;
}

// Pow(x, n) as x * ... * x. Sympy folds powers of powers, so none is expanded twice.
bool ExpandPower(Expression& power) {
  if (power.terms.size() != 2) return false;
  const Expression base = power.terms[0];
  const int64_t exponent = power.terms[1].number;
  if (exponent < 2 || exponent > Dim::kMaxSymbols || absl::StrContains(base.text, "Pow(")) {
    return false;
  }
  power.terms.assign(exponent, base);
  return true;
}

std::optional<Expression> ConsumeExpression(absl::string_view& rest, int depth) {
  const absl::string_view start = rest;
  const size_t open = rest.find('(');
  if (open == absl::string_view::npos || depth > kMaxExpressionDepth) return std::nullopt;
  const absl::string_view head = rest.substr(0, open);
  rest.remove_prefix(open + 1);

  Expression expression;
  if (head == "Integer" || head == "Symbol") {
    const absl::string_view inside = rest.substr(0, rest.find(')'));
    rest.remove_prefix(inside.size());
    if (head == "Symbol") {
      expression.kind = Expression::Kind::kSymbol;
    } else if (!absl::SimpleAtoi(inside, &expression.number)) {
      return std::nullopt;
    }
  } else {
    const std::optional<Expression::Kind> kind = KindOfFunction(head);
    if (!kind) return std::nullopt;
    expression.kind = *kind;
    do {
      std::optional<Expression> term = ConsumeExpression(rest, depth + 1);
      if (!term) return std::nullopt;
      expression.terms.push_back(*std::move(term));
    } while (absl::ConsumePrefix(&rest, ", "));
    if (expression.terms.size() < 2 || (head == "Pow" && !ExpandPower(expression))) {
      return std::nullopt;
    }
  }
  if (!absl::ConsumePrefix(&rest, ")")) return std::nullopt;
  expression.text = std::string(start.substr(0, start.size() - rest.size()));
  return expression;
}

// "s0" for Symbol('s0', integer=True).
std::string NameOfSymbol(absl::string_view text) {
  absl::ConsumePrefix(&text, "Symbol('");
  return std::string(text.substr(0, text.find('\'')));
}

}  // namespace

std::optional<Expression> ParseExpression(absl::string_view text) {
  if (text.size() > kMaxExpressionLength) return std::nullopt;
  std::optional<Expression> expression = ConsumeExpression(text, 0);
  return text.empty() ? expression : std::nullopt;
}

std::optional<int64_t> Apply(Expression::Kind kind, int64_t a, int64_t b) {
  using enum Expression::Kind;
  int64_t result = 0;
  if (kind == kAdd)
    return __builtin_add_overflow(a, b, &result) ? std::nullopt : std::optional(result);
  if (kind == kMul)
    return __builtin_mul_overflow(a, b, &result) ? std::nullopt : std::optional(result);
  if (kind == kMax) return std::max(a, b);
  if (kind == kMin) return std::min(a, b);
  if (b <= 0) return std::nullopt;
  const bool rounded_up = a % b < 0;
  return kind == kMod ? a % b + (rounded_up ? b : 0) : a / b - (rounded_up ? 1 : 0);
}

void Sizes::AddInput(const Value& input) {
  using enum Expression::Kind;
  for (size_t axis = 0; axis < input.sizes.size(); ++axis) {
    const std::optional<Expression> parsed = ParseExpression(input.sizes[axis].expression);
    if (!parsed || input.sizes[axis].value < 0) continue;
    SizeSource source{input.sizes[axis].value, input.name};
    if (input.kind == Value::Kind::kTensor) source.axis = axis;

    // An input's size is a * symbol + b. Each layer of that gives the one inside it.
    for (const Expression* part = &*parsed;;) {
      const auto [known, added] = sources_.try_emplace(part->text, source);
      if (!added && known->second.input.empty() && !source.input.empty()) known->second = source;
      if (added && part->kind == kSymbol && source.example > 0) {
        NewSymbol(NameOfSymbol(part->text), part->text, source.example);
      }
      if ((part->kind != kAdd && part->kind != kMul) || part->terms.size() != 2) break;
      const size_t literal = part->terms[0].kind == kInteger ? 0 : 1;
      const int64_t number = part->terms[literal].number;
      if (number == 0 || number < -kMaxElements || source.example > kMaxElements) break;
      const std::optional<int64_t> example = part->kind == kAdd
                                                 ? Apply(kAdd, source.example, -number)
                                                 : Apply(kFloorDiv, source.example, number);
      if (!example) break;
      source = {*example, "", std::nullopt, part->text, part->kind, number};
      part = &part->terms[1 - literal];
    }
  }
}

const SizeSource* Sizes::SourceOf(absl::string_view expression) const {
  const auto found = sources_.find(expression);
  return found == sources_.end() ? nullptr : &found->second;
}

bool Sizes::IsComputable(const Size& size) const {
  if (size.expression.empty()) return true;
  const std::optional<Expression> expression = ParseExpression(size.expression);
  return expression && Example(*expression);
}

std::optional<int64_t> Sizes::Example(const Expression& expression) const {
  if (expression.kind == Expression::Kind::kInteger) return expression.number;
  if (const SizeSource* source = SourceOf(expression.text)) return source->example;
  std::optional<int64_t> result;
  for (const Expression& term : expression.terms) {
    const std::optional<int64_t> value = Example(term);
    result = result && value ? Apply(expression.kind, *result, *value) : value;
    if (!result) break;
  }
  return result;
}

void Sizes::DeriveTypical(absl::Span<Symbol> symbols) const {
  const auto text_of = [&](size_t i) { return texts_.at(Dim(static_cast<SymbolId>(i))); };
  Sizes typical;
  for (size_t i = 0; i < symbols.size(); ++i) {
    if (!absl::StartsWith(text_of(i), "Symbol(")) continue;
    typical.sources_[text_of(i)].example =
        symbols[i].typical > 0 ? symbols[i].typical : symbols[i].example;
  }
  for (size_t i = 0; i < symbols.size(); ++i) {
    const std::optional<Expression> expression = ParseExpression(text_of(i));
    const int64_t size = expression ? typical.Example(*expression).value_or(0) : 0;
    if (size > 0) symbols[i].typical = size;
  }
}

std::optional<Dim> Sizes::Find(const Size& size) const {
  if (size.expression.empty()) return size.value;
  if (const auto found = dims_.find(size.expression); found != dims_.end()) return found->second;
  const std::optional<Expression> expression = ParseExpression(size.expression);
  return expression ? Find(*expression) : std::nullopt;
}

std::optional<Dim> Sizes::Find(const Expression& expression) const {
  if (const auto found = dims_.find(expression.text); found != dims_.end()) return found->second;
  if (expression.kind == Expression::Kind::kInteger && expression.number >= 0) {
    return expression.number;
  }
  if (expression.kind != Expression::Kind::kMul) return std::nullopt;
  std::optional<Dim> product = 1;
  for (const Expression& term : expression.terms) {
    const std::optional<Dim> factor = Find(term);
    product = factor ? product->Times(*factor) : std::nullopt;
    if (!product) break;
  }
  return product;
}

std::optional<Dim> Sizes::ToDim(const Size& size) {
  if (const std::optional<Dim> dim = Find(size)) {
    if (!dim->is_static()) Define(size, *dim);
    return dim;
  }
  const std::optional<Expression> expression = ParseExpression(size.expression);
  const std::optional<int64_t> example = expression ? Example(*expression) : std::nullopt;
  if (!example || *example < 1) return std::nullopt;
  if (expression->kind == Expression::Kind::kMul) {
    for (const Expression& factor : expression->terms) {
      if (factor.kind != Expression::Kind::kInteger) ToDim({0, factor.text});
    }
    if (const std::optional<Dim> product = Find(*expression)) return product;
  }
  return NewSymbol(absl::StrCat("e", symbols_.size()), size.expression, *example);
}

std::optional<Dim> Sizes::ToStride(const Size& size) {
  if (const std::optional<Dim> dim = Find(size)) return dim;
  return size.value < 0 ? std::nullopt : NewSymbol("", size.expression, size.value);
}

void Sizes::Define(const Size& size, const Dim& dim) {
  dims_.try_emplace(size.expression, dim);
  if (!dim.is_static()) texts_.try_emplace(dim, size.expression);
}

std::optional<Dim> Sizes::NewSymbol(std::string name, const std::string& text, int64_t example) {
  if (symbols_.size() > std::numeric_limits<uint16_t>::max() || example > kMaxElements) {
    return std::nullopt;
  }
  const Dim dim(static_cast<SymbolId>(symbols_.size()));
  symbols_.push_back({std::move(name), example});
  Define({example, text}, dim);
  return dim;
}

std::string Sizes::Print(const Dim& dim) const {
  if (const auto found = texts_.find(dim); found != texts_.end()) return found->second;
  std::vector<std::string> factors;
  if (dim.is_static() || dim.factor() != 1) {
    factors.push_back(absl::StrCat("Integer(", dim.factor(), ")"));
  }
  for (SymbolId symbol : dim.symbols()) factors.push_back(texts_.at(Dim(symbol)));
  return factors.size() == 1 ? factors[0] : absl::StrCat("Mul(", absl::StrJoin(factors, ", "), ")");
}

Size Sizes::ToSize(absl::Span<const Dim> terms) const {
  Size size;
  for (const Dim& term : terms) size.value += ExampleSize(term, symbols_);
  if (IsStatic(terms)) return size;
  const auto print = [&](std::string* out, const Dim& term) { *out += Print(term); };
  size.expression = absl::StrJoin(terms, ", ", print);
  if (terms.size() > 1) size.expression = absl::StrCat("Add(", size.expression, ")");
  return size;
}

}  // namespace tautomer::internal::aten

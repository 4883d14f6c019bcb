#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "cost/nearest.h"
#include "ir/operators.h"
#include "ir/status.h"
#include "ir/text/literals.h"
#include "ir/text_file.h"
#include "rewrites/equations/attribute_table.h"
#include "rewrites/equations/equation.h"

namespace tautomer::internal {
namespace {

constexpr int64_t kRulesVersion = 1;
// Bounds the stack, and what names for expressions can multiply up to.
constexpr int kMaxTerms = 400;
// Each doubles the number of patterns.
constexpr int kMaxCommutations = 10;

using Words = std::vector<std::string>;

Words OperatorNames(Words others = {}) {
  others.emplace_back("extent");
  for (const OperatorInfo& info : AllOperators()) others.emplace_back(info.name);
  return others;
}

Words ElementTypeNames() {
  Words names;
  for (DType dtype : ElementTypes()) names.emplace_back(ToString(dtype));
  return names;
}

// Visits an expression and then all its parts, each with the call that it is a part of.
void Walk(auto& expression, const auto& visit, const Expression* call = nullptr) {
  visit(expression, call);
  for (auto& part : expression.operands) Walk(part, visit, &expression);
  for (auto& part : expression.attributes) Walk(part, visit, &expression);
}

// Gives each variable of the left side what its place says about it.
void DeclareVariables(Equation& equation) {
  using enum PatternVariable::Kind;
  Walk(equation.left, [&](const Expression& part, const Expression* call) {
    if (part.kind != Expression::Kind::kVariable) return;
    PatternVariable& variable = equation.variables[part.name];
    if (call == nullptr) return;
    if (!part.key.empty()) {
      variable.attribute = FindAttribute(call->name, part.key);
      variable.kind = part.key == "type"               ? kType
                      : variable.attribute->quantity() ? kNumber
                                                       : kChoice;
    } else if (variable.types.empty() && IsMask(call->name, &part - call->operands.data())) {
      variable.types = {DType::kBool};
    }
  });
}

absl::Status PrepareLeftSide(Equation& equation) {
  if (equation.left.kind != Expression::Kind::kCall) return Invalid("it must start from a call");
  int labels = 0;
  int commutations = 0;
  Walk(equation.left, [&](Expression& part, const Expression*) {
    const bool variable = part.kind == Expression::Kind::kVariable;
    part.label = variable ? "?" + part.name : absl::StrCat("?", labels++);
    const auto other = std::ranges::find(part.attributes, "other", &Expression::key);
    if (other != part.attributes.end()) {
      part.operands.push_back(*other);
      part.attributes.erase(other);
    }
    if (!Commutes(part)) return;
    ++commutations;
    if (equation.IsConstant(part.operands[0]) && !equation.IsConstant(part.operands[1]) &&
        part.attributes.empty()) {
      std::swap(part.operands[0], part.operands[1]);
    }
  });
  if (commutations <= kMaxCommutations) return absl::OkStatus();
  return Invalid("it may match at most ", kMaxCommutations, " commutative operators");
}

absl::Status CheckVariablesAreKnown(const Equation& equation, const Expression& expression) {
  absl::Status status;
  Walk(expression, [&](const Expression& part, const Expression*) {
    if (part.kind != Expression::Kind::kVariable || equation.variables.contains(part.name)) return;
    status.Update(Invalid("`", part.name, "` does not occur on the side that it matches"));
  });
  return status;
}

// The variables share one element type, but for those that may not have it.
absl::Status ListTypings(Equation& equation) {
  const bool rounds = equation.grade == Grade::kRounding;
  for (const DType shared : ElementTypes()) {
    if (shared == DType::kBool || (rounds && shared != DType::kFloat32)) continue;
    Typing typing;
    for (const auto& [name, variable] : equation.variables) {
      const std::vector<DType>& types = variable.types;
      if (!variable.typed()) continue;
      typing.push_back(types.empty() || absl::c_linear_search(types, shared) ? shared : types[0]);
      const auto other_float = [](DType type) { return IsFloat(type) && type != DType::kFloat32; };
      if (rounds && std::ranges::any_of(types, other_float)) {
        return Invalid("the grade `rounding` is for f32 alone");
      }
    }
    equation.typings.insert(typing);
  }
  return absl::OkStatus();
}

class RuleParser {
 public:
  RuleParser(absl::string_view text, absl::string_view file_name)
      : text_(text), file_name_(file_name), scanner_(text, file_name) {}

  absl::StatusOr<std::vector<Equation>> Parse() && {
    while (scanner_.token().kind != Token::Kind::kEndOfFile) {
      if (!scanner_.AtEndOfStatement()) RETURN_IF_ERROR(ParseStatement());
      if (!scanner_.AtEndOfStatement()) return scanner_.Expected("the end of the line");
      scanner_.Next();
    }
    return std::move(equations_);
  }

 private:
  absl::Status ParseStatement() {
    terms_ = 0;
    if (scanner_.Accept("rule")) return ParseRule();
    if (scanner_.Accept("let")) {
      ASSIGN_OR_RETURN(const std::string name, Word("a name"));
      RETURN_IF_ERROR(scanner_.Expect("="));
      ASSIGN_OR_RETURN(named_[name], ParseExpression());
      return absl::OkStatus();
    }
    if (!scanner_.Accept("rules")) return scanner_.Expected("`rule`, `let` or `rules`");
    const Token token = scanner_.token();
    ASSIGN_OR_RETURN(const int64_t version, scanner_.Integer("a version number"));
    if (version == kRulesVersion) return absl::OkStatus();
    return scanner_.Locate(token, Invalid("these rules are of version ", version,
                                          ", and this release reads version ", kRulesVersion));
  }

  absl::Status ParseRule() {
    Equation rule{.place = PlaceIn(text_, scanner_.token().text.data() - text_.data(), file_name_)};
    ASSIGN_OR_RETURN(rule.name, Word("the rule's name"));
    if (scanner_.token().text == "lossy") {
      return scanner_.Expected("`exact` or `rounding`, as an e-graph holds only equal values");
    }
    ASSIGN_OR_RETURN(const std::string grade, OneOf("grade", {"exact", "rounding"}));
    rule.grade = grade == "exact" ? Grade::kExact : Grade::kRounding;
    scanner_.Accept("\n");
    ASSIGN_OR_RETURN(rule.left, ParseExpression());
    const bool both_ways = AcceptOnAnyLine("<=>");
    if (!both_ways && !AcceptOnAnyLine("=>")) return scanner_.Expected("`=>` or `<=>`");
    ASSIGN_OR_RETURN(rule.right, ParseExpression());
    if (both_ways) {
      const Scanner conditions = scanner_;
      RETURN_IF_ERROR(Finish(rule));
      scanner_ = conditions;
      std::swap(rule.left, rule.right);
    }
    return Finish(std::move(rule));
  }

  // Reads the conditions, and adds one direction of the rule.
  absl::Status Finish(Equation equation) {
    DeclareVariables(equation);
    for (bool more = AcceptOnAnyLine("if"); more; more = scanner_.Accept(",")) {
      scanner_.Accept("\n");
      RETURN_IF_ERROR(ParseCondition(equation));
    }
    absl::Status status = PrepareLeftSide(equation);
    status.Update(CheckVariablesAreKnown(equation, equation.right));
    for (const Expression& comparison : equation.comparisons) {
      status.Update(CheckVariablesAreKnown(equation, comparison));
    }
    status.Update(ListTypings(equation));
    RETURN_IF_ERROR(At(absl::StrCat(equation.place, ": the rule `", equation.name, "`"), status));
    equations_.push_back(std::move(equation));
    return absl::OkStatus();
  }

  absl::Status ParseCondition(Equation& equation) {
    const std::string head(scanner_.token().text);
    if (scanner_.Peek().text != "(" || absl::c_linear_search(operators_, head)) {
      return ParseComparison(equation);
    }
    RETURN_IF_ERROR(OneOf("condition", conditions_).status());
    scanner_.Next();
    if (head == "free_scales") {
      equation.needs_free_scales = true;
      return scanner_.Expect(")");
    }
    const auto found = equation.variables.find(std::string(scanner_.token().text));
    if (found == equation.variables.end() || (head != "scalar" && !found->second.typed())) {
      return scanner_.Expected("a tensor of the side that the rule matches");
    }
    PatternVariable& variable = found->second;
    scanner_.Next();
    RETURN_IF_ERROR(scanner_.Expect(")"));
    if (head == "type") return ParseTypes(variable.types);
    variable.kind =
        head == "scalar" ? PatternVariable::Kind::kNumber : PatternVariable::Kind::kConstant;
    variable.unshared |= head == "unshared";
    return absl::OkStatus();
  }

  absl::Status ParseTypes(std::vector<DType>& types) {
    types.clear();
    const auto one = [&]() -> absl::Status {
      ASSIGN_OR_RETURN(const std::string name, OneOf("element type", ElementTypeNames()));
      types.push_back(*ParseDType(name));
      return absl::OkStatus();
    };
    if (scanner_.Accept("==")) return one();
    return scanner_.Accept("in") ? scanner_.List("[", "]", one) : scanner_.Expected("`==` or `in`");
  }

  absl::Status ParseComparison(Equation& equation) {
    static constexpr std::pair<const char*, const char*> kSigns[] = {
        {"==", "eq"}, {"!=", "ne"}, {"<", "lt"}, {"<=", "le"}, {">", "gt"}, {">=", "ge"}};
    ASSIGN_OR_RETURN(const Expression left, ParseExpression());
    for (const auto& [sign, op] : kSigns) {
      if (!scanner_.Accept(sign)) continue;
      ASSIGN_OR_RETURN(const Expression right, ParseExpression());
      equation.comparisons.push_back({Expression::Kind::kCall, op, {}, {left, right}});
      return absl::OkStatus();
    }
    return scanner_.Expected("a comparison such as `==` or `<`");
  }

  absl::StatusOr<Expression> ParseExpression() {
    const Token token = scanner_.token();
    const std::string word(token.text);
    const auto named = named_.find(word);
    const bool call = scanner_.Peek().text == "(";
    ++terms_;
    if (named != named_.end() && !call) Walk(named->second, [&](const auto&...) { ++terms_; });
    if (terms_ > kMaxTerms) {
      return scanner_.Locate(token, Invalid("a rule has at most ", kMaxTerms, " terms"));
    }
    if (call) return ParseCall();
    Expression leaf;
    if (token.kind != Token::Kind::kWord || word == "true" || word == "false" || word == "inf" ||
        word == "nan") {
      ASSIGN_OR_RETURN(leaf.literal, ParseAttribute(scanner_));
      return leaf;
    }
    scanner_.Next();
    if (named != named_.end()) return named->second;
    if (ParseDType(word)) return Expression{.literal = word};
    return Expression{Expression::Kind::kVariable, word};
  }

  absl::StatusOr<Expression> ParseCall() {
    Expression call{Expression::Kind::kCall};
    ASSIGN_OR_RETURN(call.name, OneOf("operator", operators_));
    Words open;
    for (const AttributeInfo& info : AttributesOf(call.name)) open.push_back(info.name);
    RETURN_IF_ERROR(scanner_.List("(", ")", [&]() -> absl::Status {
      if (scanner_.Accept("...")) {
        for (const std::string& key : std::exchange(open, {})) {
          if (key == "transposed" || key == "channels_last" || key == "axis") continue;
          call.attributes.push_back({.kind = Expression::Kind::kVariable, .name = key, .key = key});
        }
      } else if (scanner_.Peek().text != "=") {
        ASSIGN_OR_RETURN(call.operands.emplace_back(), ParseExpression());
      } else {
        if (open.empty()) return scanner_.Expected("`)`, as there are no further attributes");
        ASSIGN_OR_RETURN(const std::string key, OneOf("attribute", open));
        std::erase(open, key);
        scanner_.Next();
        ASSIGN_OR_RETURN(call.attributes.emplace_back(), ParseExpression());
        call.attributes.back().key = key;
      }
      return absl::OkStatus();
    }));
    return call;
  }

  absl::StatusOr<std::string> Word(absl::string_view what) {
    if (scanner_.token().kind != Token::Kind::kWord) return scanner_.Expected(what);
    return std::string(scanner_.Next().text);
  }

  absl::StatusOr<std::string> OneOf(absl::string_view what, const Words& known) {
    const Token token = scanner_.token();
    ASSIGN_OR_RETURN(std::string word, Word(absl::StrCat("the ", what)));
    const std::string nearest = Nearest(word, known);
    if (nearest == word) return word;
    return scanner_.Locate(
        token, Invalid("unknown ", what, " `", word, "`; did you mean `", nearest, "`?"));
  }

  // A line may break before or after such a sign.
  bool AcceptOnAnyLine(absl::string_view sign) {
    if (scanner_.token().text == "\n" && scanner_.Peek().text == sign) scanner_.Next();
    if (!scanner_.Accept(sign)) return false;
    scanner_.Accept("\n");
    return true;
  }

  absl::string_view text_;
  absl::string_view file_name_;
  Scanner scanner_;
  const Words operators_ = OperatorNames();
  const Words conditions_ =
      OperatorNames({"constant", "scalar", "unshared", "type", "free_scales"});
  std::map<std::string, Expression> named_;
  int terms_ = 0;
  std::vector<Equation> equations_;
};

}  // namespace

bool Equation::IsConstant(const Expression& operand) const {
  return operand.kind == Expression::Kind::kVariable
             ? variables.at(operand.name).kind != PatternVariable::Kind::kTensor
             : operand.kind == Expression::Kind::kLiteral;
}

bool Commutes(const Expression& call) {
  static constexpr absl::string_view kCommutative[] = {"add", "mul", "maximum",     "minimum",
                                                       "eq",  "ne",  "logical_and", "logical_or"};
  return call.operands.size() == 2 && absl::c_linear_search(kCommutative, call.name) &&
         std::ranges::count(call.attributes, "alpha", &Expression::key) == 0;
}

absl::StatusOr<std::vector<Equation>> ParseEquations(absl::string_view text,
                                                     absl::string_view file_name) {
  return RuleParser(text, file_name).Parse();
}

}  // namespace tautomer::internal

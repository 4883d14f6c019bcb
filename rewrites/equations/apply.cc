#include "rewrites/equations/apply.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "ir/axes/canonical.h"
#include "ir/axes/fit.h"
#include "ir/elements.h"
#include "ir/interpreter/arithmetic.h"
#include "ir/known_attributes.h"
#include "ir/status.h"
#include "rewrites/equations/attribute_table.h"
#include "rewrites/equations/instance.h"
#include "rewrites/rules/match_graph.h"

namespace tautomer::internal {
namespace {

// How many equations may build on each other in one round. Some would never stop.
constexpr int kMaxGenerations = 5;
// A larger constant is a weight, and is not read.
constexpr int64_t kMaxReadElements = int64_t{1} << 16;

std::vector<std::string> PatternsOf(const Equation& equation, const Expression& expression,
                                    std::vector<std::string>& calls) {
  if (expression.kind != Expression::Kind::kCall) return {expression.label};
  calls.push_back(expression.label);
  const OperatorInfo* info = FindOperator(expression.name);
  const std::string head =
      absl::StrCat(expression.label, "@(", info == nullptr ? expression.name : KindOf(*info));
  // A constant second operand may be an attribute, so the pattern leaves it open.
  const bool open = expression.operands.size() == 2 && TakesOther(expression.name) &&
                    equation.IsConstant(expression.operands[1]);
  std::vector<std::string> lists = {""};
  for (size_t i = 0; i < expression.operands.size() - (open ? 1 : 0); ++i) {
    const std::vector<std::string> before = std::exchange(lists, {});
    for (const std::string& last : PatternsOf(equation, expression.operands[i], calls)) {
      for (const std::string& list : before) {
        lists.push_back(absl::StrCat(list, " ", last));
        if (i == 1 && Commutes(expression) && list != " " + last) {
          lists.push_back(absl::StrCat(" ", last, list));
        }
      }
    }
  }
  for (std::string& list : lists) {
    if (open && Commutes(expression)) list = absl::StrCat(" ", expression.label, "a...", list);
    list = absl::StrCat(head, list, open ? " " + expression.label + "b...)" : ")");
  }
  return lists;
}

Call AsClamp(Call call) {
  if (!HasTrait(call.op, kClamps)) return call;
  const double unstated = call.op == "hardtanh" ? 1 : INFINITY;
  const Attributes stated = call.op == "relu" ? Attributes{{"min", 0.0}} : call.attributes;
  call.attributes.Set("min", stated.GetFloat("min", -unstated));
  call.attributes.Set("max", stated.GetFloat("max", unstated));
  call.op = "clamp";
  return call;
}

// Equal for two calls only if they compute the same from the same elements, given the same `other`.
std::optional<Call> Essence(Call call) {
  if (TakesOther(call.op) && call.operands.size() == 1) {
    call.attributes.Erase("other");
    call.operands.push_back(WithShape(call.operands[0], {1}));
  }
  // An instance has no promotion, on which a rank of 0 would bear.
  for (Type& operand : call.operands) {
    if (operand.shape.empty() && HasForm(call.op, Form::kPointwise)) operand.shape = {1};
  }
  std::optional<Call> essence = Canonical(AsClamp(std::move(call)));
  if (!essence) return essence;
  Attributes& attributes = essence->attributes;
  for (const auto& [name, values] : AttributesOf(essence->op)) {
    const Attribute* value = attributes.Find(name);
    if (value == nullptr) continue;
    const auto is_default = [&fallback = values[0]](const Attribute& one) {
      const std::optional<double> number = NumberOf(one);
      return number && NumberOf(fallback) ? SameValue(*number, *NumberOf(fallback))
                                          : one == fallback;
    };
    const auto* list = std::get_if<Ints>(value);
    if (list != nullptr ? std::ranges::all_of(*list, is_default) : is_default(*value)) {
      attributes.Erase(name);
    } else if (const std::optional<double> number = NumberOf(*value)) {
      attributes.Set(name, *number);
    }
  }
  return essence;
}

// The call with that shape for one of its tensors, as far as it can have it.
Call Fitted(const Call& call, size_t tensor, const Shape& shape) {
  if (Product(shape) != Count(call.tensor(tensor))) return call;
  const std::vector<Call> calls = FitToShape(call, static_cast<int>(tensor), shape);
  return calls.empty() ? call : calls.front();
}

class EquationMatch {
 public:
  EquationMatch(RuleContext& context, const Equation& equation, const egraph::Match& match)
      : context_(context), rewriter_(context.rewriter), equation_(equation), match_(match) {}

  absl::Status Apply(absl::Span<const Term> terms) {
    if (!MayRewrite(terms) || !Bind(equation_.left)) return absl::OkStatus();
    // The input's own shape spares views.
    const Shape& written = root().from.exemplar->result().shape;
    for (const bool finest : {false, true}) {
      const Shape shape = finest ? FinestShape(equation_.left) : written;
      if (finest && shape == written) break;
      MatchGraph graph(context_);
      EquationInstance instance(equation_, graph.graph());
      RETURN_IF_ERROR(Propose(equation_.left, shape, graph, instance));
      const absl::StatusOr<ValueId> left = instance.BuildLeft();
      if (!left.ok() || !IsTheMatch(graph.graph(), instance)) continue;
      const absl::StatusOr<ValueId> right = instance.BuildRight(*left);
      if (!right.ok()) continue;
      if (!HasCheckedValues(instance)) break;
      RuleSet& lineage = context_.lineages.emplace_back(RuleSet{equation_.name});
      for (const Term& term : terms) {
        if (const RuleSet* earlier = term.from.equations)
          lineage.insert(earlier->begin(), earlier->end());
      }
      const auto origin = [&](absl::string_view op) { return OriginOf(op, lineage); };
      ASSIGN_OR_RETURN(const ClassId id, graph.Lift(*right, origin));
      rewriter_.Equate(root().result, id);
      break;
    }
    return absl::OkStatus();
  }

 private:
  // A matched e-node, with its operands in the order of the rule, and one element for each number.
  struct Site {
    Term term;
    Call call;
  };

  // A variable's class, or else its number.
  struct Bound {
    std::optional<ClassId> id;
    double number = 0;
    DType dtype;
  };

  const Term& root() const { return sites_.at(equation_.left.label).term; }

  bool Bind(const Expression& expression) {
    const Term term = rewriter_.term(match_.node(expression.label));
    const std::vector<Expression>& parts = expression.operands;
    Classes operands(term.operands.begin(), term.operands.end());
    const bool other = operands.size() == 1 && TakesOther(term.call().op);
    if (operands.size() + (other ? 1 : 0) != parts.size()) return false;
    const bool swapped =
        Commutes(expression) && !other && !rewriter_.Same(operands[0], match_[parts[0].label]);
    if (swapped) std::swap(operands[0], operands[1]);
    for (size_t i = 0; i < operands.size(); ++i) {
      // A node that changes nothing would match again on top of itself.
      if (rewriter_.Same(operands[i], term.result)) return false;
      if (!BindOperand(parts[i], rewriter_.Find(operands[i]))) return false;
    }
    if (other) {
      const Attribute& value = *term.call().attributes.Find("other");
      const DType dtype = term.call().operands[0].dtype;
      // A float makes a comparison of integers one of floats.
      if (!IsFloat(dtype) && std::holds_alternative<double>(value)) return false;
      if (!BindNumber(parts[1], NumberOf(value), dtype)) return false;
    }
    Call& call = sites_.emplace(expression.label, Site{term, term.call()}).first->second.call;
    if (swapped) std::swap(call.operands[0], call.operands[1]);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (IsNumber(parts[i])) call.operands[i].shape = {1};
    }
    return true;
  }

  bool IsNumber(const Expression& part) const {
    return part.kind == Expression::Kind::kVariable ? !equation_.variables.at(part.name).typed()
                                                    : part.kind == Expression::Kind::kLiteral;
  }

  bool BindOperand(const Expression& part, ClassId id) {
    if (part.kind == Expression::Kind::kCall) return match_[part.label] == id && Bind(part);
    const DType dtype = rewriter_.elements(id).dtype;
    if (IsNumber(part)) return BindNumber(part, UniformValue(id), dtype);
    if (equation_.IsConstant(part) && !rewriter_.facts(id).stored) return false;
    if (equation_.variables.at(part.name).unshared && rewriter_.IsSharedWeight(id)) return false;
    return bound_.try_emplace(part.name, Bound{id, 0, dtype}).first->second.id == id;
  }

  bool BindNumber(const Expression& part, std::optional<double> number, DType dtype) {
    if (!number) return false;
    std::optional<double> known = NumberOf(part.literal);
    if (part.kind == Expression::Kind::kVariable) {
      const Bound& bound = bound_.try_emplace(part.name, Bound{{}, *number, dtype}).first->second;
      known = bound.id ? std::nullopt : std::optional(bound.number);
    }
    const DType precision = IsFloat(dtype) ? ComputeType(dtype) : DType::kFloat64;
    return known && SameValue(RoundTo(precision, *known), RoundTo(precision, *number));
  }

  const ConstantSummary& SummaryOf(ClassId id) {
    const auto [entry, fresh] = context_.summaries.try_emplace(*rewriter_.facts(id).recipe);
    if (!fresh || Count(rewriter_.elements(id)).factor() > kMaxReadElements) return entry->second;
    const Floats values = rewriter_.Values(id).value_or(Floats());
    const auto same = [&](double value) { return SameValue(value, values[0]); };
    if (!values.empty() && std::ranges::all_of(values, same)) entry->second.uniform = values[0];
    entry->second.moderate = !values.empty() && std::ranges::all_of(values, IsModerate);
    return entry->second;
  }

  std::optional<double> UniformValue(ClassId id) {
    const Type& type = rewriter_.elements(id);
    for (const Term& full : rewriter_.Terms(id, "full")) {
      const Attributes& attributes = full.call().attributes;
      if (!HasOnly(attributes, {"value"})) continue;
      return DoubleAt(ScalarAttribute(attributes, "value", type.dtype), 0);
    }
    // Where scales belong to tensors, a dequantized operand makes an integer kernel.
    const bool stored = rewriter_.facts(id).stored;
    if (!stored && (!rewriter_.IsWeight(id) || rewriter_.model().backend().parameters_on_tensors)) {
      return std::nullopt;
    }
    const std::optional<double> value = SummaryOf(id).uniform;
    if (value && stored && Count(type) == 1 && IsFloat(type.dtype)) {
      const Tensor number = FromDoubles(WithShape(type, {}), {*value});
      context_.scalars.try_emplace({number.type(), {number.bytes().begin(), number.bytes().end()}},
                                   id);
    }
    return value;
  }

  bool MayRewrite(absl::Span<const Term> terms) {
    bool relaid = true;
    bool in_kernel = false;
    bool names_conversion = false;
    for (const Term& term : terms) {
      const Provenance& from = term.from;
      if (equation_.grade == Grade::kRounding && !context_.guard.MayRound(from.node)) return false;
      relaid &= from.relaid;
      in_kernel |= context_.guard.IsIntegerKernel(from.node);
      names_conversion |= term.op.Is("quantize") || term.op.Is("dequantize");
      generation_ = std::max<uint8_t>(generation_, from.generation + 1);
    }
    // A match in another layout gives what the layout rule will.
    return !relaid && (!in_kernel || names_conversion) && generation_ <= kMaxGenerations &&
           !rewriter_.facts(match_.root()).stored &&
           !(equation_.needs_free_scales && rewriter_.model().backend().parameters_on_tensors);
  }

  // A shape for the result of a call that has every cut that the calls below it make.
  Shape FinestShape(const Expression& expression) const {
    Call call = sites_.at(expression.label).call;
    for (size_t i = 0; i < call.operands.size(); ++i) {
      if (expression.operands[i].kind != Expression::Kind::kCall) continue;
      const std::optional<Pieces> pieces =
          Refine(call.operands[i].shape, FinestShape(expression.operands[i]));
      if (!pieces) continue;
      Shape shape;
      for (const Piece& piece : *pieces) shape.push_back(piece.extent);
      call = Fitted(call, i, shape);
    }
    return call.result().shape;
  }

  // Gives the variables values that follow from a shape of the result. They may be wrong.
  absl::Status Propose(const Expression& expression, const Shape& result, MatchGraph& graph,
                       EquationInstance& instance) const {
    const Call& own = sites_.at(expression.label).call;
    const Call call = AsClamp(Fitted(own, own.operands.size(), result));
    for (const Expression& attribute : expression.attributes) {
      if (attribute.kind != Expression::Kind::kVariable) continue;
      instance.variables.try_emplace(attribute.name, AttributeOf(call, expression, attribute.key));
    }
    for (size_t i = 0; i < expression.operands.size(); ++i) {
      const Expression& part = expression.operands[i];
      if (part.kind == Expression::Kind::kCall) {
        RETURN_IF_ERROR(Propose(part, call.operands[i].shape, graph, instance));
      }
      if (part.kind != Expression::Kind::kVariable) continue;
      const Bound& bound = bound_.at(part.name);
      if (!bound.id) instance.variables[part.name] = bound.number;
      if (instance.variables.contains(part.name)) continue;
      Type type = {bound.dtype, call.operands[i].shape};
      if (i == 1 && TakesOther(call.op) &&
          std::ranges::count(expression.attributes, "axis", &Expression::key) != 0) {
        type.shape = {Count(type)};
      }
      ASSIGN_OR_RETURN(instance.variables[part.name], graph.Read(*bound.id, type));
    }
    return absl::OkStatus();
  }

  // Axes count from the end, since a proposal may lack unit axes in front.
  static Attribute AttributeOf(const Call& call, const Expression& pattern,
                               const std::string& key) {
    if (key == "type") return std::string(ToString(call.result().dtype));
    const AttributeInfo& info = *FindAttribute(pattern.name, key);
    if (!call.attributes.Has(key)) return info.quantity() ? info.values[0] : Ints();
    if (key == "axis") return call.attributes.GetInt(key) - call.operands[0].rank();
    if (key != "axes") return *call.attributes.Find(key);
    Ints axes;
    for (int64_t axis : call.attributes.GetInts(key))
      axes.push_back(axis - call.operands[0].rank());
    return axes;
  }

  // The one test that the result depends on: each call of the instance is its e-node.
  bool IsTheMatch(const Graph& graph, const EquationInstance& instance) const {
    return std::ranges::all_of(sites_, [&](const auto& entry) {
      const std::optional<Call> built =
          Essence(CallOf(graph, *graph.producer(instance.calls.at(entry.first))));
      return built && built == Essence(entry.second.call);
    });
  }

  bool HasCheckedValues(const EquationInstance& instance) {
    using enum PatternVariable::Kind;
    Typing typing;
    for (const auto& [name, variable] : equation_.variables) {
      const auto* value = std::get_if<Attribute>(&instance.variables.at(name));
      if (variable.typed()) {
        typing.push_back(variable.kind == kType ? *ParseDType(std::get<std::string>(*value))
                                                : bound_.at(name).dtype);
      }
      if (equation_.grade == Grade::kRounding &&
          (variable.kind == kConstant || variable.kind == kNumber) &&
          !(value ? IsModerate(NumberOf(*value).value_or(0))
                  : SummaryOf(*bound_.at(name).id).moderate)) {
        return false;
      }
    }
    return equation_.typings.contains(typing);
  }

  // A new node descends from a matched one of its kind, or else from the root.
  Provenance OriginOf(absl::string_view op, const RuleSet& lineage) const {
    const OperatorInfo* info = FindOperator(op);
    const auto alike = [&](const auto& entry) {
      return info != nullptr && KindOf(*info) == KindOf(*entry.second.term.op.info);
    };
    const auto found = std::ranges::find_if(sites_, alike);
    const Provenance& from = (found == sites_.end() ? root() : found->second.term).from;
    return {.node = from.node,
            .crossings = from.crossings,
            .generation = generation_,
            .equations = &lineage};
  }

  RuleContext& context_;
  Rewriter& rewriter_;
  const Equation& equation_;
  const egraph::Match& match_;
  // By label, and by name.
  std::map<std::string, Site> sites_;
  std::map<std::string, Bound> bound_;
  uint8_t generation_ = 0;
};

}  // namespace

absl::string_view KindOf(const OperatorInfo& info) {
  static constexpr std::pair<Form, absl::string_view> kKinds[] = {{Form::kMove, "permute"},
                                                                  {Form::kExpand, "expand"},
                                                                  {Form::kSlice, "slice"},
                                                                  {Form::kCat, "cat"},
                                                                  {Form::kMatmul, "matmul"}};
  for (const auto& [form, kind] : kKinds) {
    if (info.form == form) return kind;
  }
  return info.Has(kClamps) ? "clamp" : info.name;
}

std::vector<std::string> PatternsOf(const Equation& equation, std::vector<std::string>& calls) {
  return PatternsOf(equation, equation.left, calls);
}

absl::Status ApplyEquation(const Equation& equation, RuleContext& context,
                           const egraph::Match& match, absl::Span<const Term> terms) {
  return EquationMatch(context, equation, match).Apply(terms);
}

}  // namespace tautomer::internal

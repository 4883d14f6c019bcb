#include "formats/aten/spelling.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "formats/aten/strides.h"
#include "ir/operators.h"
#include "ir/shape.h"

namespace tautomer::internal::aten {
namespace {

using Role = Parameter::Role;

std::optional<Attribute> ParseLiteral(absl::string_view text) {
  if (text == "None") return std::nullopt;
  if (text == "true" || text == "false") return text == "true";
  if (int64_t integer = 0; absl::SimpleAtoi(text, &integer)) return integer;
  if (double real = 0; absl::SimpleAtod(text, &real)) return real;
  return std::string(text);
}

void ParseRole(absl::string_view rest, Parameter& parameter) {
  if (absl::ConsumePrefix(&rest, ":")) {
    parameter.role = Role::kAttribute;
    const size_t mark = std::min(rest.find_first_of("=~"), rest.size());
    parameter.key = mark == 0 ? parameter.name : std::string(rest.substr(0, mark));
    parameter.has_default = mark < rest.size();
    if (!parameter.has_default) return;
    parameter.stores_default = rest[mark] == '~';
    parameter.value = ParseLiteral(rest.substr(mark + 1));
  } else if (absl::ConsumePrefix(&rest, "=$")) {
    parameter.role = Role::kDerived;
    parameter.key = std::string(rest);
  } else if (absl::ConsumePrefix(&rest, "=")) {
    parameter.role = absl::ConsumePrefix(&rest, "=") ? Role::kFixed : Role::kIgnored;
    parameter.value = ParseLiteral(rest);
  } else {
    if (absl::ConsumePrefix(&rest, "?")) parameter.role = Role::kOptionalOperand;
    if (rest == "[]") parameter.role = Role::kOperands;
    if (rest == "|") parameter.role = Role::kOperandOrScalar;
    if (absl::ConsumePrefix(&rest, "@")) parameter.operand = rest[0] - '0';
  }
}

Argument FromAttribute(const Attribute& attribute) {
  if (const auto* value = std::get_if<bool>(&attribute)) return Argument::Bool(*value);
  if (const auto* value = std::get_if<int64_t>(&attribute)) return Argument::Int(*value);
  if (const auto* value = std::get_if<double>(&attribute)) return Argument::Float(*value);
  if (const auto* value = std::get_if<std::string>(&attribute)) return Argument::String(*value);
  Argument list = Argument::List({});
  if (const auto* values = std::get_if<Ints>(&attribute)) {
    for (int64_t value : *values) list.items.push_back(Argument::Int(value));
  } else {
    for (double value : std::get<Floats>(attribute)) list.items.push_back(Argument::Float(value));
  }
  return list;
}

class CallReader {
 public:
  CallReader(const Overload& spelling, std::vector<Type> results,
             absl::FunctionRef<const Type*(absl::string_view)> type_of)
      : spelling_(spelling), type_of_(type_of) {
    reading_.call.op = spelling.op;
    reading_.call.results = std::move(results);
  }

  std::optional<Reading> Read(const Node& node) && {
    size_t found = 0;
    for (const Parameter& parameter : spelling_.parameters) {
      const Argument* argument = FindArgument(node, parameter.name);
      if (argument != nullptr) ++found;
      if (argument != nullptr && argument->kind == Argument::Kind::kNone) argument = nullptr;
      if (!ReadParameter(parameter, argument)) return std::nullopt;
    }
    if (found != node.arguments.size()) return std::nullopt;

    Call& call = reading_.call;
    for (const Argument* operand : reading_.operands) {
      const bool named = operand != nullptr && operand->kind == Argument::Kind::kValue;
      const Type* type = named ? type_of_(operand->text) : nullptr;
      if (type == nullptr) return std::nullopt;
      call.operands.push_back(*type);
    }
    if (call.operands.empty() && FindOperator(call.op)->min_operands > 0) return std::nullopt;
    if (spelling_.rank != 0 && call.operands[0].rank() != spelling_.rank) return std::nullopt;
    if (converts_ && !IsOwnType(call)) return std::nullopt;
    if (!WrapAxis(call)) return std::nullopt;
    if (spelling_.conversion.read && !spelling_.conversion.read(call)) return std::nullopt;
    return std::move(reading_);
  }

 private:
  static bool IsOwnType(const Call& call) {
    return IsFloat(call.result().dtype) && call.operands[0].dtype == call.result().dtype;
  }

  static bool WrapAxis(Call& call) {
    if (!call.attributes.Has("axis")) return true;
    const int rank = call.operands[0].rank() + (call.op == "stack" ? 1 : 0);
    const int64_t axis = call.attributes.GetInt("axis");
    if (axis < 0 && axis >= -rank) call.attributes.Set("axis", axis + rank);
    return rank > 0;
  }

  // `argument` is null if it is absent or None.
  bool ReadParameter(const Parameter& parameter, const Argument* argument) {
    switch (parameter.role) {
      case Role::kOperandOrScalar:
        if (argument != nullptr && argument->kind != Argument::Kind::kValue) {
          return ReadAttribute("other", *argument);
        }
        [[fallthrough]];
      case Role::kOperand:
      case Role::kOptionalOperand:
        if (argument == nullptr) return parameter.role == Role::kOptionalOperand;
        reading_.operands.resize(std::max(reading_.operands.size(), parameter.operand + 1));
        reading_.operands[parameter.operand] = argument;
        return true;
      case Role::kOperands:
        if (argument == nullptr) return false;
        for (const Argument& item : argument->items) reading_.operands.push_back(&item);
        return true;
      case Role::kAttribute:
        if (argument != nullptr &&
            (!parameter.value || ToAttribute(*argument) != parameter.value)) {
          return ReadAttribute(parameter.key, *argument);
        }
        if (parameter.stores_default) reading_.call.attributes.Set(parameter.key, *parameter.value);
        return parameter.has_default;
      case Role::kFixed:
        return argument == nullptr ||
               (parameter.value && ToAttribute(*argument) == parameter.value);
      default:
        if (parameter.key == "index") return argument != nullptr && ReadIndex(*argument);
        converts_ |= parameter.key == "own" && argument != nullptr;
        return true;
    }
  }

  // x[:, ..., :, indices]. A mask in place of the indices gives a size that depends on data.
  bool ReadIndex(const Argument& list) {
    const auto is_given = [](const Argument& item) { return item.kind != Argument::Kind::kNone; };
    if (std::ranges::count_if(list.items, is_given) != 1) return false;
    const auto indices = std::ranges::find_if(list.items, is_given);
    const Type* type = indices->kind == Argument::Kind::kValue ? type_of_(indices->text) : nullptr;
    reading_.operands.push_back(&*indices);
    reading_.call.attributes.Set("axis", int64_t{indices - list.items.begin()});
    return type != nullptr && (type->dtype == DType::kInt64 || type->dtype == DType::kInt32);
  }

  bool ReadAttribute(absl::string_view key, const Argument& argument) {
    std::optional<Attribute> value = ToAttribute(argument);
    if (!value && spelling_.Has(Overload::kByShapes)) value = "symbolic";
    if (!value) return false;
    reading_.call.attributes.Set(key, *std::move(value));
    return true;
  }

  const Overload& spelling_;
  absl::FunctionRef<const Type*(absl::string_view)> type_of_;
  Reading reading_;
  // The node names the type in which it computes.
  bool converts_ = false;
};

Argument SizeList(absl::Span<const Dim> dims, const ArgumentSource& source) {
  Argument list = Argument::List({});
  for (const Dim& dim : dims) list.items.push_back(source.size(dim));
  return list;
}

// A lone symbolic extent is left for ATen to work out.
Argument ViewSizes(Shape shape, const ArgumentSource& source) {
  const auto symbolic = [](const Dim& dim) { return !dim.is_static(); };
  if (std::ranges::count_if(shape, symbolic) == 1) *std::ranges::find_if(shape, symbolic) = -1;
  return SizeList(shape, source);
}

// So is any symbolic extent that the operand has already.
Argument ExpandSizes(const Call& call, const ArgumentSource& source) {
  Shape shape = call.result().shape;
  auto dim = shape.end() - call.operands[0].rank();
  for (const Dim& given : call.operands[0].shape) {
    if (!given.is_static()) *dim = -1;
    ++dim;
  }
  return SizeList(shape, source);
}

Argument Derive(absl::string_view key, const Call& call, const ArgumentSource& source) {
  const Type& result = call.result();
  const absl::Span<const Dim> shape = result.shape;
  if (key == "shape") return SizeList(shape, source);
  if (key == "view") return ViewSizes(result.shape, source);
  if (key == "expand") return ExpandSizes(call, source);
  if (key == "batch") return source.size(shape[0]);
  if (key == "channels") return source.size(shape[1]);
  if (key == "area") return source.size(Product(shape.subspan(2)));
  if (key == "dtype") return Argument::Of(result.dtype);
  if (key == "codes") return Argument::Of(call.operands[0].dtype);
  if (key == "contiguous") return Argument::Of(MemoryFormat::kContiguous);
  if (key == "spatial" && !call.attributes.Has("scales")) return SizeList(shape.subspan(2), source);
  if (key == "unless_f32" && result.dtype != DType::kFloat32) return Argument::Of(result.dtype);
  if (key == "order") return FromAttribute(Ascending(shape.size()));
  if (key == "index") {
    std::vector<Argument> indices(call.attributes.GetInt("axis"));
    indices.push_back(source.operand(1));
    return Argument::List(std::move(indices));
  }
  return {};
}

Argument WriteParameter(const Parameter& parameter, const Call& call,
                        const ArgumentSource& source) {
  if (parameter.role == Role::kDerived) return Derive(parameter.key, call, source);
  if (parameter.role == Role::kOperands) {
    Argument list = Argument::List({});
    for (size_t i = 0; i < call.operands.size(); ++i) list.items.push_back(source.operand(i));
    return list;
  }
  const bool is_operand = parameter.role < Role::kAttribute;
  if (is_operand && parameter.operand < call.operands.size())
    return source.operand(parameter.operand);
  const Attribute* attribute =
      call.attributes.Find(parameter.role == Role::kOperandOrScalar ? "other" : parameter.key);
  if (attribute != nullptr) return FromAttribute(*attribute);
  return parameter.value && !parameter.keyword ? FromAttribute(*parameter.value) : Argument();
}

}  // namespace

std::vector<Parameter> ParseParameters(absl::string_view text) {
  std::vector<Parameter> parameters;
  bool keyword = false;
  size_t operands = 0;
  for (absl::string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    if (word == "*") {
      keyword = true;
      continue;
    }
    const size_t end = std::min(word.find_first_of("?[|@:="), word.size());
    Parameter& parameter = parameters.emplace_back();
    parameter.name = std::string(word.substr(0, end));
    parameter.keyword = keyword;
    parameter.operand = operands;
    ParseRole(word.substr(end), parameter);
    if (parameter.role < Role::kAttribute && !absl::StrContains(word, '@')) ++operands;
  }
  return parameters;
}

std::string Overload::TargetIn(Dialect dialect) const {
  if (dialect != Dialect::kEdge || !Has(kHasCopy)) return target;
  return std::string(target).insert(target.rfind('.'), "_copy");
}

std::optional<Reading> ReadCall(const Overload& spelling, const Node& node,
                                std::vector<Type> results,
                                absl::FunctionRef<const Type*(absl::string_view)> type_of) {
  return CallReader(spelling, std::move(results), type_of).Read(node);
}

std::optional<Call> Respell(const Overload& spelling, Call call, bool allow_scalar) {
  if (spelling.rank != 0 && call.operands[0].rank() != spelling.rank) return std::nullopt;
  if (spelling.conversion.write && !spelling.conversion.write(call)) return std::nullopt;

  Attributes unspelt = call.attributes;
  size_t operands = 0;
  for (const Parameter& parameter : spelling.parameters) {
    const bool has_operand = parameter.operand < call.operands.size();
    if (parameter.role == Role::kOperands) {
      operands = call.operands.size();
    } else if (parameter.role < Role::kAttribute && has_operand) {
      ++operands;
    } else if (parameter.role == Role::kOperandOrScalar && allow_scalar) {
      unspelt.Erase("other");
    } else if (parameter.role == Role::kOperand || parameter.role == Role::kOperandOrScalar) {
      return std::nullopt;
    } else if (parameter.role == Role::kAttribute) {
      if (!parameter.has_default && !call.attributes.Has(parameter.key)) return std::nullopt;
      unspelt.Erase(parameter.key);
    } else if (parameter.key == "index") {
      unspelt.Erase("axis");
      ++operands;
    }
  }
  const auto is_off = [](const Attributes::Entry& entry) {
    return entry.second == Attribute(false);
  };
  if (operands != call.operands.size() || !std::ranges::all_of(unspelt, is_off))
    return std::nullopt;
  return call;
}

std::vector<NamedArgument> WriteCall(const Overload& spelling, const Call& call,
                                     const ArgumentSource& source) {
  std::vector<NamedArgument> arguments;
  for (const Parameter& parameter : spelling.parameters) {
    Argument argument = WriteParameter(parameter, call, source);
    const bool may_be_left_out = parameter.keyword || (parameter.role == Role::kOptionalOperand &&
                                                       &parameter == &spelling.parameters.back());
    if (argument.kind == Argument::Kind::kNone && may_be_left_out) continue;
    arguments.push_back({parameter.name, std::move(argument), parameter.keyword});
  }
  return arguments;
}

const Argument* FindArgument(const Node& node, absl::string_view name) {
  const auto found = std::ranges::find(node.arguments, name, &NamedArgument::name);
  return found == node.arguments.end() ? nullptr : &found->argument;
}

std::optional<Attribute> ToAttribute(const Argument& argument) {
  using enum Argument::Kind;
  if (argument.kind == kBool) return argument.integer != 0;
  if (argument.kind == kInt) return argument.integer;
  if (argument.kind == kFloat) return argument.real;
  if (argument.kind == kString) return argument.text;
  if (argument.kind != kList) return std::nullopt;
  Ints integers;
  Floats reals;
  for (const Argument& item : argument.items) {
    if (item.kind == kInt) integers.push_back(item.integer);
    if (item.kind == kFloat) reals.push_back(item.real);
  }
  if (integers.size() == argument.items.size()) return integers;
  if (reals.size() == argument.items.size()) return reals;
  return std::nullopt;
}

void ForEachValue(const Argument& argument, absl::FunctionRef<void(const Argument&)> visit) {
  if (argument.kind == Argument::Kind::kValue) visit(argument);
  for (const Argument& item : argument.items) ForEachValue(item, visit);
}

void ForEachValue(const Node& node, absl::FunctionRef<void(const Argument&)> visit) {
  for (const NamedArgument& argument : node.arguments) ForEachValue(argument.argument, visit);
}

Argument ReplaceValues(const Argument& argument,
                       absl::FunctionRef<Argument(const Argument&)> replace) {
  if (argument.kind == Argument::Kind::kValue) return replace(argument);
  Argument copy{argument.kind, argument.integer, argument.real, argument.text};
  for (const Argument& item : argument.items) copy.items.push_back(ReplaceValues(item, replace));
  return copy;
}

}  // namespace tautomer::internal::aten

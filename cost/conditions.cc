#include "cost/conditions.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "ir/operators.h"
#include "ir/shape.h"
#include "ir/window.h"

namespace tautomer::internal {
namespace {

constexpr char kAbsent[] = "absent";

Attribute WeightOf(const Usage& usage) {
  if (usage.operands.dequantized_weight) return "dequantized";
  return usage.operands.IsConstant(1) ? "constant" : "variable";
}

Attribute BiasOf(const Usage& usage) {
  const Call& call = usage.call;
  if (call.operands.size() < 3) return kAbsent;
  const Shape& bias = call.operands[2].shape;
  const bool vector =
      !HasForm(call.op, Form::kMatmul) ||
      (!bias.empty() && bias.back() == Product(bias) && bias.back() == call.result().shape.back());
  return vector ? "vector" : "other";
}

Attribute SymbolicSizes(const Usage& usage) {
  const auto symbolic = [](const Dim& dim) { return !dim.is_static(); };
  return int64_t{std::ranges::count_if(usage.call.result().shape, symbolic)};
}

Attribute IsStaticCall(const Usage& usage) {
  const auto fixed = [](const Type& type) { return IsStatic(type.shape); };
  return std::ranges::all_of(usage.call.operands, fixed) && fixed(usage.call.result());
}

Attribute IsAlongLastAxis(const Usage& usage) {
  return usage.call.attributes.GetInt("axis") == usage.call.tensor(0).rank() - 1;
}

Attribute AppendsAxis(const Usage& usage) {
  Shape shape = usage.call.tensor(0).shape;
  shape.push_back(1);
  return shape == usage.call.result().shape;
}

Attribute SkipsElements(const Usage& usage) {
  const Call& call = usage.call;
  for (int axis = 0; HasForm(call.op, Form::kWindow) && axis + 2 < call.result().rank(); ++axis) {
    if (WindowAlong(call, axis).stride > WindowAlong(call, axis).kernel) return true;
  }
  return false;
}

Attribute HasOwnDivisor(const Usage& usage) {
  int64_t window = 1;
  for (int64_t side : usage.call.attributes.GetInts("kernel")) window *= side;
  return usage.call.attributes.GetInt("divisor", window) != window;
}

Attribute IsGlobal(const Usage& usage) {
  const Shape shape = ChannelsFirstShape(usage.call, usage.call.result().shape);
  return shape.size() > 2 && Product(absl::MakeSpan(shape).subspan(2)) == 1;
}

Attribute KindOfConv(const Usage& usage) {
  const Call& call = usage.call;
  if (call.op != "conv") return kAbsent;
  if (call.attributes.GetBool("transposed")) return "other";
  const int64_t groups = call.attributes.GetInt("groups", 1);
  const Dim channels = ChannelsFirstShape(call, call.operands[0].shape)[1];
  if (groups > 1) return channels == groups && usage.work.columns == 1 ? "depthwise" : "other";
  for (int axis = 0; axis + 2 < call.result().rank(); ++axis) {
    const WindowAxis window = WindowAlong(call, axis);
    if (window.kernel * window.stride != 1 || window.pad_before + window.pad_after != 0)
      return "other";
  }
  return "pointwise";
}

struct Property {
  absl::string_view name;
  Attribute (*of)(const Usage&);
};

constexpr Property kProperties[] = {
    {"spelling",
     [](const Usage& usage) -> Attribute {
       return usage.spelling.empty() ? kAbsent : std::string(usage.spelling);
     }},
    {"weight", WeightOf},
    {"bias", BiasOf},
    {"dynamic", [](const Usage& usage) -> Attribute { return usage.operands.dynamic; }},
    {"identical", [](const Usage& usage) -> Attribute { return usage.operands.identical; }},
    {"symbolic_sizes", SymbolicSizes},
    {"static", IsStaticCall},
    {"last_axis", IsAlongLastAxis},
    {"appends_axis", AppendsAxis},
    {"skips", SkipsElements},
    {"own_divisor", HasOwnDivisor},
    {"global", IsGlobal},
    {"conv", KindOfConv},
};

Attribute ValueOf(absl::string_view name, const Usage& usage) {
  const Property* property = std::ranges::find(kProperties, name, &Property::name);
  if (property != std::end(kProperties) && !usage.call.results.empty()) return property->of(usage);
  const Attribute* attribute = usage.call.attributes.Find(name);
  return attribute == nullptr ? kAbsent : *attribute;
}

bool Matches(const Attribute& wanted, const Attribute& value) {
  const auto* pattern = std::get_if<std::string>(&wanted);
  const auto* text = std::get_if<std::string>(&value);
  if (pattern == nullptr || text == nullptr || !pattern->ends_with('*')) return wanted == value;
  return absl::StartsWith(*text, absl::StripSuffix(*pattern, "*"));
}

}  // namespace

bool Condition::HoldsFor(const Usage& usage) const {
  const auto listed = [&](const Attribute& value) {
    return std::ranges::any_of(values, [&](const Attribute& each) { return Matches(each, value); });
  };
  const Attribute value = ValueOf(property, usage);
  const Ints* list = std::get_if<Ints>(&value);
  return negated != (list == nullptr ? listed(value) : std::ranges::all_of(*list, listed));
}

std::vector<std::string> PropertyNames() {
  // These four follow from an operator's form.
  std::set<std::string> names = {"axes", "channels_last", "keepdim", "other"};
  for (const Property& property : kProperties) names.emplace(property.name);
  for (const OperatorInfo& info : AllOperators()) {
    for (absl::string_view word : absl::StrSplit(info.attributes, ' ', absl::SkipEmpty())) {
      names.emplace(word.substr(0, word.find('=')));
    }
  }
  return {names.begin(), names.end()};
}

}  // namespace tautomer::internal

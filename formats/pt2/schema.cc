#include "formats/pt2/schema.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace tautomer::internal::pt2 {
namespace {

using aten::Argument;

struct ScalarType {
  int number;
  DType dtype;
};

constexpr std::array<ScalarType, 13> kScalarTypes = {{
    {1, DType::kUint8},
    {2, DType::kInt8},
    {3, DType::kInt16},
    {4, DType::kInt32},
    {5, DType::kInt64},
    {6, DType::kFloat16},
    {7, DType::kFloat32},
    {8, DType::kFloat64},
    {12, DType::kBool},
    {13, DType::kBFloat16},
    {28, DType::kUint16},
    {34, DType::kUint32},
    {35, DType::kUint64},
}};
constexpr int kStridedLayout = 7;
// aten::MemoryFormat counts in the same order, from 0.
constexpr int kFirstMemoryFormat = 1;
constexpr int kLastMemoryFormat = 4;

// The library would cut a fraction or too large a number down to size.
int64_t IntegerOf(const Json& number) {
  const bool too_large =
      number.is_number_unsigned() && number.get<uint64_t>() > std::numeric_limits<int64_t>::max();
  if (number.is_number_float() || too_large) {
    throw Json::type_error::create(302, number.dump() + " is no 64-bit integer", &number);
  }
  return number.get<int64_t>();
}

DType DecodeDType(const Json& number) {
  const auto found = std::ranges::find(kScalarTypes, IntegerOf(number), &ScalarType::number);
  return found == kScalarTypes.end() ? DType::kUnknown : found->dtype;
}

int EncodeDType(DType dtype) {
  const auto found = std::ranges::find(kScalarTypes, dtype, &ScalarType::dtype);
  return found == kScalarTypes.end() ? 0 : found->number;
}

Argument DecodeFloat(const Json& number) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (number == "Infinity") return Argument::Float(kInfinity);
  if (number == "-Infinity") return Argument::Float(-kInfinity);
  if (number == "NaN") return Argument::Float(std::numeric_limits<double>::quiet_NaN());
  return Argument::Float(number.get<double>());
}

Json EncodeFloat(double number) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number > 0 ? "Infinity" : "-Infinity";
  return number;
}

Json Union(const std::string& key, Json value) {
  Json json = Json::object();
  json.emplace(key, std::move(value));
  return json;
}

Argument DecodeInt(const Json& number) {
  return Argument::Int(number.is_boolean() ? int64_t{number.get<bool>()} : IntegerOf(number));
}

Argument DecodeTensorName(const Json& tensor) { return Argument::Named(tensor.at("name")); }

Argument DecodeSymInt(const Json& size) {
  return size.contains("as_name") ? Argument::Named(size.at("as_name"))
                                  : DecodeInt(size.at("as_int"));
}

Argument DecodeOptionalTensor(const Json& item) {
  return item.contains("as_tensor") ? DecodeTensorName(item.at("as_tensor")) : Argument();
}

Json EncodeSymInt(const Argument& size) {
  return size.kind == Argument::Kind::kValue ? Union("as_name", size.text)
                                             : Union("as_int", size.integer);
}

Json EncodeList(const Argument& list, absl::FunctionRef<bool(const std::string&)> is_size) {
  const auto has = [&](Argument::Kind kind) {
    return std::ranges::count(list.items, kind, &Argument::kind) != 0;
  };
  const auto names_size = [&](const Argument& item) {
    return item.kind == Argument::Kind::kValue && is_size(item.text);
  };
  std::string key = list.text;
  if (key.empty()) {
    key = std::ranges::any_of(list.items, names_size) ? "as_sym_ints"
          : has(Argument::Kind::kNone)                ? "as_optional_tensors"
          : has(Argument::Kind::kValue)               ? "as_tensors"
          : has(Argument::Kind::kFloat)               ? "as_floats"
                                                      : "as_ints";
  }
  Json items = Json::array();
  for (const Argument& item : list.items) {
    items.push_back(key == "as_ints"       ? Json(item.integer)
                    : key == "as_floats"   ? EncodeFloat(item.real)
                    : key == "as_sym_ints" ? EncodeSymInt(item)
                    : key == "as_tensors"  ? Union("name", item.text)
                                           : EncodeArgument(item, is_size));
  }
  return Union(key, std::move(items));
}

// Visits each object that names a value, with the key under which it does. A nested graph has
// values of its own.
template <typename JsonOrConst, typename Visit>
void ForEachMention(JsonOrConst& json, const Visit& visit) {
  if (!json.is_structured() || json.contains("as_graph")) return;
  for (const char* key : {"name", "as_name"}) {
    if (json.contains(key) && json.at(key).is_string()) return visit(json, key);
  }
  for (JsonOrConst& member : json) ForEachMention(member, visit);
}

Argument DecodeForeign(const Json& json) {
  Argument foreign{Argument::Kind::kForeign};
  for (std::string& name : NamesIn(json)) foreign.items.push_back(Argument::Named(std::move(name)));
  foreign.text = WithValues(json, {foreign.items.size(), Argument::Named("")}).dump();
  return foreign;
}

}  // namespace

std::string DecodeTarget(const Json& target) {
  return std::string(absl::StripPrefix(target.get_ref<const std::string&>(), "torch.ops."));
}

std::string EncodeTarget(const std::string& target) {
  const bool is_python =
      absl::StartsWith(target, "_operator.") || absl::StartsWith(target, "torch.");
  return is_python ? target : "torch.ops." + target;
}

aten::Size DecodeSize(const Json& size) {
  const auto expression = size.find("as_expr");
  if (expression == size.end()) return {IntegerOf(size.at("as_int"))};
  const auto hint = expression->find("hint");
  const bool has_hint = hint != expression->end() && hint->contains("as_int");
  return {has_hint ? IntegerOf(hint->at("as_int")) : -1, expression->at("expr_str")};
}

Json EncodeSize(const aten::Size& size) {
  if (size.expression.empty()) return Union("as_int", size.value);
  Json expression = Union("expr_str", size.expression);
  expression["hint"] = size.value < 0 ? Json() : Union("as_int", size.value);
  return Union("as_expr", std::move(expression));
}

aten::Value DecodeTensor(const Json& meta, std::vector<Json>& devices) {
  aten::Value value;
  if (meta.at("layout") == kStridedLayout) value.dtype = DecodeDType(meta.at("dtype"));
  for (const Json& size : meta.at("sizes")) value.sizes.push_back(DecodeSize(size));
  for (const Json& stride : meta.at("strides")) value.strides.push_back(DecodeSize(stride));
  value.storage_offset = DecodeSize(meta.at("storage_offset"));
  const Json& device = meta.at("device");
  if (device.at("type") == "cpu") return value;
  value.encoding = static_cast<int32_t>(std::ranges::find(devices, device) - devices.begin());
  if (value.encoding == std::ssize(devices)) devices.push_back(device);
  return value;
}

Json EncodeTensor(const aten::Value& value, const std::vector<Json>& devices, bool requires_grad) {
  Json meta = Union("dtype", EncodeDType(value.dtype));
  Json& sizes = meta["sizes"] = Json::array();
  for (const aten::Size& size : value.sizes) sizes.push_back(EncodeSize(size));
  Json& strides = meta["strides"] = Json::array();
  for (const aten::Size& stride : value.strides) strides.push_back(EncodeSize(stride));
  meta["storage_offset"] = EncodeSize(value.storage_offset);
  meta["requires_grad"] = requires_grad && IsFloat(value.dtype);
  meta["device"] = devices.at(value.encoding);
  meta["layout"] = kStridedLayout;
  return meta;
}

Argument DecodeArgument(const Json& argument) {
  if (!argument.is_object() || argument.size() != 1) return DecodeForeign(argument.at("as_none"));
  const std::string& key = argument.begin().key();
  const Json& value = argument.front();
  const auto list = [&](Argument (*decode)(const Json&)) {
    Argument items{.kind = Argument::Kind::kList, .text = key};
    for (const Json& item : value.get_ref<const Json::array_t&>())
      items.items.push_back(decode(item));
    return items;
  };
  if (key == "as_tensor") return DecodeTensorName(value);
  if (key == "as_none") return {};
  if (key == "as_int") return DecodeInt(value);
  if (key == "as_float") return DecodeFloat(value);
  if (key == "as_bool") return Argument::Bool(value);
  if (key == "as_string") return Argument::String(value);
  if (key == "as_sym_int") return DecodeSymInt(value);
  if (key == "as_ints") return list(DecodeInt);
  if (key == "as_floats") return list(DecodeFloat);
  if (key == "as_tensors") return list(DecodeTensorName);
  if (key == "as_sym_ints") return list(DecodeSymInt);
  if (key == "as_optional_tensors") return list(DecodeOptionalTensor);
  if (key == "as_scalar_type" && DecodeDType(value) != DType::kUnknown)
    return Argument::Of(DecodeDType(value));
  if (key == "as_memory_format" && IntegerOf(value) >= kFirstMemoryFormat &&
      IntegerOf(value) <= kLastMemoryFormat) {
    return Argument::Of(static_cast<aten::MemoryFormat>(IntegerOf(value) - kFirstMemoryFormat));
  }
  return DecodeForeign(argument);
}

Json EncodeArgument(const Argument& argument, absl::FunctionRef<bool(const std::string&)> is_size) {
  switch (argument.kind) {
    case Argument::Kind::kNone:
      return Union("as_none", true);
    case Argument::Kind::kBool:
      return Union("as_bool", argument.integer != 0);
    case Argument::Kind::kInt:
      return Union("as_int", argument.integer);
    case Argument::Kind::kFloat:
      return Union("as_float", EncodeFloat(argument.real));
    case Argument::Kind::kString:
      return Union("as_string", argument.text);
    case Argument::Kind::kDType:
      return Union("as_scalar_type", EncodeDType(static_cast<DType>(argument.integer)));
    case Argument::Kind::kMemoryFormat:
      return Union("as_memory_format", argument.integer + kFirstMemoryFormat);
    case Argument::Kind::kValue:
      return is_size(argument.text) ? Union("as_sym_int", EncodeSymInt(argument))
                                    : Union("as_tensor", Union("name", argument.text));
    case Argument::Kind::kList:
      return EncodeList(argument, is_size);
    default:
      return WithValues(Json::parse(argument.text), argument.items);
  }
}

std::vector<std::string> NamesIn(const Json& json) {
  std::vector<std::string> names;
  ForEachMention(json,
                 [&](const Json& mention, const char* key) { names.push_back(mention.at(key)); });
  return names;
}

Json WithValues(Json json, const std::vector<Argument>& values) {
  size_t next = 0;
  ForEachMention(json, [&](Json& mention, const char* key) {
    if (next == values.size()) return;
    const Argument& value = values[next++];
    if (value.kind == Argument::Kind::kValue) {
      mention[key] = value.text;
    } else {
      mention = EncodeSymInt(value);
    }
  });
  return json;
}

std::string ModuleOf(const Json& node) {
  // Each entry is "key,qualified name,class", and they are joined by semicolons.
  const std::string stack = node.value("metadata", Json::object()).value("nn_module_stack", "");
  const std::vector<std::string> last = absl::StrSplit(stack.substr(stack.rfind(';') + 1), ',');
  return last.size() == 3 ? last[1] : "";
}

bool IsPartOfLinear(const Json& node) {
  const Json metadata = node.value("metadata", Json::object());
  const std::string sources =
      metadata.value("source_fn_stack", metadata.value("nn_module_stack", ""));
  return absl::EndsWith(sources, "nn.modules.linear.Linear") ||
         absl::EndsWith(sources, "nn.linear") || absl::EndsWith(sources, "nn.functional.linear");
}

}  // namespace tautomer::internal::pt2

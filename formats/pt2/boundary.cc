#include "formats/pt2/boundary.h"

#include <algorithm>
#include <utility>

#include "ir/status.h"

namespace tautomer::internal::pt2 {
namespace {

using aten::Argument;

aten::Size SizeProduct(const aten::Size& a, const aten::Size& b) {
  const auto text = [](const aten::Size& size) {
    return size.expression.empty() ? absl::StrCat("Integer(", size.value, ")") : size.expression;
  };
  if (a == aten::Size{1}) return b;
  const bool fixed = a.expression.empty() && b.expression.empty();
  return {a.value < 0 || b.value < 0 ? -1 : a.value * b.value,
          fixed ? "" : absl::StrCat("Mul(", text(a), ", ", text(b), ")")};
}

aten::Value MadeContiguous(aten::Value value) {
  aten::Size stride{1};
  for (size_t axis = value.sizes.size(); axis-- > 0;) {
    value.strides[axis] = std::exchange(stride, SizeProduct(stride, value.sizes[axis]));
  }
  value.storage_offset = {};
  return value;
}

aten::Value PermutedView(const aten::Value& value, const Ints& order) {
  aten::Value result = value;
  for (size_t axis = 0; axis < order.size(); ++axis) {
    result.sizes[axis] = value.sizes[order[axis]];
    result.strides[axis] = value.strides[order[axis]];
  }
  return result;
}

Json Renamed(const Json& json, const std::string& from, const std::string& to) {
  std::vector<Argument> values;
  for (const std::string& name : NamesIn(json))
    values.push_back(Argument::Named(name == from ? to : name));
  return WithValues(json, values);
}

class BoundaryEditor {
 public:
  BoundaryEditor(const BoundaryChange& change, Package& package)
      : change_(change),
        package_(package),
        module_(package.model["graph_module"]),
        graph_(module_["graph"]),
        inner_(DecodeTensor(graph_["tensor_values"].at(change.name), package.devices)) {
    inner_.name = Fresh();
    Declare(inner_);
  }

  absl::Status Run() && {
    RETURN_IF_ERROR(Check());
    Json& nodes = graph_["nodes"];
    for (Json& node : nodes) {
      for (Json& input : node["inputs"]) input["arg"] = WithInnerName(input["arg"]);
      node["outputs"] = WithInnerName(node["outputs"]);
      if (node.value("name", Json()) == change_.name) node["name"] = inner_.name;
    }
    change_.is_input ? ConvertInput() : ConvertOutput();
    nodes.insert(change_.is_input ? nodes.begin() : nodes.end(), added_.begin(), added_.end());
    return absl::OkStatus();
  }

 private:
  Json WithInnerName(const Json& json) const { return Renamed(json, change_.name, inner_.name); }

  absl::Status Check() const {
    const Json& signature = module_.at("signature");
    for (const char* side : {"input_specs", "output_specs"}) {
      for (const Json& spec : signature.at(side)) {
        const bool mutated = spec.contains("user_input_mutation") &&
                             spec.front().at("user_input_name") == change_.name;
        const bool users = spec.contains("user_input") || spec.contains("user_output");
        if (mutated || (!users && std::ranges::count(NamesIn(spec), change_.name) != 0))
          return Invalid("it is state, or the program writes to it");
      }
    }
    const auto hints = [](const aten::Value& value) {
      Ints strides;
      for (size_t i = 0; i < value.sizes.size(); ++i)
        strides.push_back(value.sizes[i].value == 1 ? 0 : value.strides[i].value);
      return strides;
    };
    if (!change_.is_input || hints(inner_) == hints(MadeContiguous(inner_)))
      return absl::OkStatus();
    return Invalid("its example is not contiguous; export the model with one that is");
  }

  std::string Fresh() const {
    std::string name = change_.name + "_";
    while (graph_.at("tensor_values").contains(name)) name += "_";
    return name;
  }

  void Declare(const aten::Value& value) {
    graph_["tensor_values"][value.name] = EncodeTensor(value, package_.devices, false);
  }

  // An empty name stands for a fresh one.
  aten::Value Add(const char* target, const std::vector<aten::NamedArgument>& arguments,
                  aten::Value result, const std::string& name) {
    const auto encode = [](const Argument& argument) {
      return EncodeArgument(argument, [](const std::string&) { return false; });
    };
    result.name = name.empty() ? Fresh() : name;
    Declare(result);
    Json inputs = Json::array();
    for (const auto& [key, argument, keyword] : arguments) {
      inputs.push_back(
          {{"name", key}, {"arg", encode(argument)}, {"kind", keyword ? kByKeyword : kByPosition}});
    }
    added_.push_back({{"target", EncodeTarget(target)},
                      {"name", result.name},
                      {"inputs", inputs},
                      {"outputs", Json::array({encode(Argument::Named(result.name))})},
                      {"metadata", Json::object()}});
    return result;
  }

  aten::Value Convert(const char* target, const aten::Value& from, DType dtype,
                      const std::string& name) {
    const Codes& codes = *change_.codes;
    aten::Value result = MadeContiguous(from);
    result.dtype = dtype;
    return Add(target,
               {{"input", Argument::Named(from.name)},
                {"scale", Argument::Float(codes.grid.scale)},
                {"zero_point", Argument::Int(codes.grid.zero_point)},
                {"quant_min", Argument::Int(codes.range.min)},
                {"quant_max", Argument::Int(codes.range.max)},
                {"dtype", Argument::Of(codes.dtype)}},
               result, name);
  }

  aten::Value Reorder(const aten::Value& from, const Ints& order, const std::string& name) {
    Argument dims = Argument::List({});
    for (int64_t axis : order) dims.items.push_back(Argument::Int(axis));
    const aten::Value view =
        Add("aten.permute.default", {{"self", Argument::Named(from.name)}, {"dims", dims}},
            PermutedView(from, order), "");
    return Add("aten.clone.default",
               {{"self", Argument::Named(view.name)},
                {"memory_format", Argument::Of(aten::MemoryFormat::kContiguous), true}},
               MadeContiguous(view), name);
  }

  void ConvertInput() {
    aten::Value value = MadeContiguous(PermutedView(inner_, change_.order));
    value.name = change_.name;
    if (change_.codes) value.dtype = change_.codes->dtype;
    Declare(value);
    if (change_.codes) {
      value = Convert("quantized_decomposed.dequantize_per_tensor.default", value, inner_.dtype,
                      change_.order.empty() ? inner_.name : "");
    }
    if (!change_.order.empty()) Reorder(value, change_.InverseOrder(), inner_.name);
    // The examples, and the checks that are made from them, are of the old input.
    package_.keeps_examples = false;
    if (package_.model.contains("guards_code")) package_.model["guards_code"] = Json::array();
  }

  void ConvertOutput() {
    aten::Value value = inner_;
    if (!change_.order.empty())
      value = Reorder(value, change_.order, change_.codes ? "" : change_.name);
    if (change_.codes) {
      Convert("quantized_decomposed.quantize_per_tensor.default", value, change_.codes->dtype,
              change_.name);
    }
  }

  const BoundaryChange& change_;
  Package& package_;
  Json& module_;
  Json& graph_;
  // The value as the model has it, under a new name.
  aten::Value inner_;
  Json added_ = Json::array();
};

}  // namespace

absl::Status ChangeBoundary(const BoundaryChange& change, Package& package) {
  return At(absl::StrCat("cannot change `", change.name, "`"),
            BoundaryEditor(change, package).Run());
}

}  // namespace tautomer::internal::pt2

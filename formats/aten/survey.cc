#include "formats/aten/survey.h"

#include <algorithm>
#include <utility>

#include "ir/shape.h"
#include "ir/status.h"

namespace tautomer::internal::aten {
namespace {

bool ReadsSize(const Node& node) {
  return node.target == "aten.sym_size.int" || node.target == "aten.sym_numel.default";
}

class Surveyor {
 public:
  explicit Surveyor(AtenSource& source) : source_(source), sizes_(source.sizes) {}

  absl::Status Run() {
    const Program& program = source_.program;
    for (const Input& input : program.inputs) sizes_.AddInput(input.value);
    for (const Input& input : program.inputs) RETURN_IF_ERROR(AddValue(input.value, std::nullopt));
    for (uint32_t index = 0; index < program.nodes.size(); ++index) {
      const Node& node = program.nodes[index];
      RETURN_IF_ERROR(At(absl::StrCat("node `", node.name, "`"), AddNode(node, index)));
    }
    for (const Argument& output : program.outputs) {
      RETURN_IF_ERROR(At("the output", CheckReads(output)));
      ForEachValue(output, [&](const Argument& value) {
        if (!source_.ValueNamed(value.text).is_size)
          source_.outputs.push_back(source_.ids.at(value.text));
      });
    }
    return absl::OkStatus();
  }

  // After all types, so that the symbols which only strides need come last.
  void AddLayouts() {
    for (OriginalValue& value : source_.values) {
      if (value.type.dtype != DType::kUnknown)
        value.layout = ReadLayout(*value.value, value.type.shape);
    }
  }

 private:
  absl::Status CheckReads(const Argument& argument) const {
    const Argument* missing = nullptr;
    ForEachValue(argument, [&](const Argument& value) {
      if (missing == nullptr && !source_.ids.contains(value.text)) missing = &value;
    });
    if (missing == nullptr) return absl::OkStatus();
    for (const Node& node : source_.program.nodes) {
      if (std::ranges::count(node.results, missing->text, &Value::name) == 0) continue;
      return Invalid("reads `", missing->text,
                     "` before it is computed; the graph has a cycle or is out of order");
    }
    return Invalid("reads `", missing->text, "`, which is not defined");
  }

  absl::Status AddNode(const Node& node, uint32_t index) {
    if (node.target.empty()) return Invalid("has no operator");
    for (const NamedArgument& argument : node.arguments)
      RETURN_IF_ERROR(CheckReads(argument.argument));
    source_.targets.insert(node.target);
    for (const auto& [name, value] : node.attributes) source_.extra_attributes.insert(name);

    LearnFromView(node);
    const bool is_size = ComputesSize(node);
    for (const Value& result : node.results) {
      RETURN_IF_ERROR(AddValue(result, index));
      source_.values.back().is_size = is_size;
    }
    return absl::OkStatus();
  }

  bool ComputesSize(const Node& node) const {
    if (node.results.size() != 1 || node.results[0].kind == Value::Kind::kTensor) return false;
    if (ReadsSize(node))
      return node.results[0].kind == Value::Kind::kSymInt && node.results[0].sizes.size() == 1 &&
             sizes_.IsComputable(node.results[0].sizes[0]);
    bool of_sizes = IsArithmetic(node.target);
    ForEachValue(
        node, [&](const Argument& value) { of_sizes &= source_.ValueNamed(value.text).is_size; });
    return of_sizes;
  }

  // Sympy multiplies sums out. That a view keeps the number of elements shows the product again.
  void LearnFromView(const Node& node) {
    const Overload* spelling = FindSpelling(node.target);
    if (spelling == nullptr || spelling->op != "view" || node.results.size() != 1) return;
    const Argument* self = FindArgument(node, "self");
    if (self == nullptr || self->kind != Argument::Kind::kValue) return;
    const Type& operand = source_.ValueNamed(self->text).type;
    std::optional<Dim> rest = CheckedProduct(operand.shape);
    const Size* unknown = nullptr;
    for (const Size& size : node.results[0].sizes) {
      const std::optional<Dim> dim = sizes_.Find(size);
      if (!rest || (!dim && unknown != nullptr) || dim == Dim(0)) return;
      if (dim) rest = rest->DividedBy(*dim);
      if (!dim) unknown = &size;
    }
    if (unknown != nullptr && rest && !rest->is_static()) sizes_.Define(*unknown, *rest);
  }

  absl::Status AddValue(const Value& value, std::optional<uint32_t> producer) {
    if (value.name.empty()) return Invalid("a value has no name");
    if (!source_.ids.emplace(value.name, source_.values.size()).second) {
      return Invalid("the name `", value.name, "` is defined twice");
    }
    OriginalValue& original = source_.values.emplace_back(OriginalValue{&value, producer});
    original.is_size = value.kind == Value::Kind::kSymInt;
    if (value.kind != Value::Kind::kTensor || value.dtype == DType::kUnknown)
      return absl::OkStatus();
    ASSIGN_OR_RETURN(original.type, ReadType(value));
    return absl::OkStatus();
  }

  absl::StatusOr<Type> ReadType(const Value& value) {
    if (value.sizes.size() > kMaxRank) {
      return Invalid("`", value.name, "` has rank ", value.sizes.size(), "; the limit is ",
                     kMaxRank);
    }
    if (value.strides.size() != value.sizes.size()) {
      return Invalid("`", value.name, "` has ", value.sizes.size(), " sizes and ",
                     value.strides.size(), " strides");
    }
    Type type{value.dtype, {}, value.encoding};
    double elements = 1;
    size_t symbols = 0;
    for (const Size& size : value.sizes) {
      const std::optional<Dim> dim = sizes_.ToDim(size);
      if (!dim) return Type();
      if (dim->factor() < 0) return Invalid("`", value.name, "` has a negative extent");
      elements *= std::max(Magnitude(*dim), 1.0);
      symbols += dim->symbols().size();
      type.shape.push_back(*dim);
    }
    if (elements > static_cast<double>(kMaxElements)) {
      return Invalid("`", value.name, "` has more than ", kMaxElements, " elements");
    }
    return symbols > Dim::kMaxSymbols ? Type() : type;
  }

  double Magnitude(const Dim& dim) const {
    auto magnitude = static_cast<double>(dim.factor());
    for (SymbolId id : dim.symbols())
      magnitude *= static_cast<double>(sizes_.symbols()[static_cast<size_t>(id)].example);
    return magnitude;
  }

  std::optional<Dim> ReadStride(const Size& size) {
    const std::optional<Dim> dim = sizes_.ToStride(size);
    const bool fits =
        dim && dim->factor() >= 0 && Magnitude(*dim) <= static_cast<double>(kMaxElements);
    return fits ? dim : std::nullopt;
  }

  // A symbolic stride is spelt in many ways, so one that is dense on the example is taken to be so.
  Layout ReadLayout(const Value& value, const Shape& shape) {
    Ints examples;
    for (const Size& stride : value.strides) examples.push_back(stride.value);
    const Ints extents = ExampleSizes(shape, sizes_.symbols());
    Layout layout = DenseLayout(shape, OrderOf(extents, examples));
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const Size& stride = value.strides[axis];
      if (!stride.expression.empty() && !layout.strides[axis].is_static() &&
          ExampleSize(layout.strides[axis], sizes_.symbols()) == stride.value) {
        continue;
      }
      const std::optional<Dim> dim = ReadStride(stride);
      layout.strides[axis] = dim.value_or(layout.strides[axis]);
      layout.certain &= dim.has_value();
    }
    if (const std::optional<Dim> offset = ReadStride(value.storage_offset);
        offset && *offset != 0) {
      layout.offset = {*offset};
    }
    return layout;
  }

  AtenSource& source_;
  Sizes& sizes_;
};

}  // namespace

absl::Status Survey(AtenSource& source) {
  Surveyor surveyor(source);
  RETURN_IF_ERROR(surveyor.Run());
  source.symbol_count = source.sizes.symbols().size();
  surveyor.AddLayouts();
  return absl::OkStatus();
}

bool IsAboutTypes(const Node& node, const AtenSource& source) {
  if (node.results.empty()) return node.target == "aten._assert_tensor_metadata.default";
  return source.ValueNamed(node.results[0].name).is_size;
}

}  // namespace tautomer::internal::aten

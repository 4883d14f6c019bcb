#include "formats/onnx/export/listing.h"

#include <algorithm>
#include <utility>

#include "formats/onnx/export/kernels.h"
#include "formats/onnx/literals.h"
#include "ir/shape.h"

namespace tautomer::internal::onnx {
namespace {

constexpr int64_t kLongestLiteral = 16;
constexpr int64_t kLastOpsetOfAttentionFusion = 12;

// Whether a Reshape without `allowzero` gives just the extents of its target, at all sizes.
bool IsReliable(const Reshapes& reshapes, const Reshape& reshape) {
  for (size_t axis = 0; axis < reshape.target.size(); ++axis) {
    if (reshapes.MayCopy(reshape, axis)) return false;
  }
  return !reshapes.MayFail(reshape);
}

// Reshape's target as a constant, if there is one: 0 copies the input's extent, and one -1 takes
// what is left.
std::optional<Ints> ConstantTarget(const Reshapes& reshapes, const Shape& from, const Shape& to) {
  // ONNX Runtime's attention fusion wants all the leading axes that stay copied, if one is
  // symbolic.
  const auto kept = std::ranges::mismatch(from, to).in2 - to.begin();
  const bool copy_kept = !IsStatic(absl::MakeSpan(to).first(kept));
  Ints target;
  for (int64_t axis = 0; axis < std::ssize(to); ++axis) {
    const bool same = axis < std::ssize(from) && from[axis] == to[axis];
    if (axis < kept ? copy_kept : same && !to[axis].is_static()) {
      target.push_back(0);
    } else {
      target.push_back(to[axis].is_static() ? to[axis].factor() : -1);
    }
  }
  Reshape reshape = {from, to};
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (target[axis] == -1) reshape.target[axis] = -1;
  }
  const bool works = std::ranges::count(target, -1) <= 1 && IsReliable(reshapes, reshape);
  return works ? std::optional(target) : std::nullopt;
}

// The unit axes that `longer` has beyond `shorter`, if the two are otherwise the same.
std::optional<Ints> ExtraUnitAxes(const Shape& shorter, const Shape& longer) {
  Ints axes;
  size_t matched = 0;
  for (int64_t axis = 0; axis < std::ssize(longer); ++axis) {
    if (matched < shorter.size() && shorter[matched] == longer[axis]) {
      ++matched;
    } else if (longer[axis] == 1) {
      axes.push_back(axis);
    } else {
      return std::nullopt;
    }
  }
  return matched == shorter.size() ? std::optional(axes) : std::nullopt;
}

}  // namespace

Listing::Listing(const Model& model, const Reshapes& reshapes)
    : model_(model), reshapes_(reshapes) {
  for (const std::string& name : model.inner_names) names_.Take(name);
  for (const Declaration& input : model.inputs) names_.Take(input.name);
  for (const Declaration& output : model.outputs) names_.Take(output.name);
  for (const Operation& node : model.nodes) {
    for (const std::string& name : node.captures) names_.Take(name);
  }
  for (const Initializer& tensor : model.initializers) {
    if (tensor.data == nullptr) names_.Take(tensor.name);
    if (tensor.data == nullptr || Count(tensor.type).factor() > kLongestLiteral) continue;
    const absl::StatusOr<Tensor> data = (*tensor.data)();
    if (data.ok()) former_names_.emplace(ContentOf(*data), tensor.name);
  }
}

void Listing::Add(Operation node, int64_t origin, bool verbatim) {
  if (origin < 0 || origin >= std::ssize(model_.nodes)) origin = -1;
  const std::string& name = origin < 0 ? node.outputs.front() : model_.nodes[origin].name;
  if (!name.empty()) node.name = node_names_.Fresh(name);
  revision_.nodes.push_back({std::move(node), origin, verbatim});
}

Listing::Content Listing::ContentOf(const Tensor& tensor) {
  const absl::Span<const std::byte> bytes = tensor.bytes();
  return {tensor.type().dtype, tensor.type().shape,
          std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size())};
}

std::string Listing::Literal(const Tensor& tensor) {
  const auto [entry, is_new] = literals_.try_emplace(ContentOf(tensor));
  if (!is_new) return entry->second;
  const auto former = former_names_.find(entry->first);
  entry->second = names_.Fresh(former == former_names_.end() ? "literal" : former->second);
  revision_.constants.push_back({entry->second, tensor.type(), LoaderOf(tensor)});
  return entry->second;
}

std::string Listing::Compute(const std::string& op_type, std::vector<std::string> inputs) {
  const auto [entry, is_new] = computed_.try_emplace({op_type, inputs});
  if (!is_new) return entry->second;
  entry->second = names_.Fresh("size");
  Add({.op_type = op_type,
       .inputs = std::move(inputs),
       .outputs = {entry->second},
       .attributes = op_type == "Concat" ? Attributes{{"axis", int64_t{0}}} : Attributes()});
  return entry->second;
}

std::string Listing::Extent(const Dim& extent) {
  const auto number = [&](int64_t value) { return Literal(IntVector({value})); };
  std::string product = extent.is_static() || extent.factor() != 1 ? number(extent.factor()) : "";
  for (SymbolId symbol : extent.symbols()) {
    const auto found = carriers_.find(symbol);
    if (found == carriers_.end()) {
      unseen_ = unseen_.value_or(symbol);
      continue;
    }
    const Carrier& carrier = found->second;
    const std::string value = carrier.packed ? Unpacked(carrier.value) : carrier.value;
    std::string size = Compute("Gather", {Compute("Shape", {value}), number(carrier.axis)});
    if (carrier.factor != 1) size = Compute("Div", {size, number(carrier.factor)});
    product = product.empty() ? size : Compute("Mul", {size, product});
  }
  return product;
}

std::string Listing::Sizes(const Shape& extents) {
  if (IsStatic(extents)) return Literal(IntVector(ExampleSizes(extents)));
  std::vector<std::string> parts;
  for (const Dim& extent : extents) parts.push_back(Extent(extent));
  return parts.size() == 1 ? parts.front() : Compute("Concat", std::move(parts));
}

void Listing::See(const std::string& name, const Type& type) {
  for (int64_t axis = 0; axis < type.rank(); ++axis) {
    const Dim& extent = type.shape[axis];
    if (extent.symbols().size() != 1) continue;
    const Carrier carrier = {name, axis, extent.factor(), IsPacked(type.dtype)};
    Carrier& first = carriers_.try_emplace(extent.symbols().front(), carrier).first->second;
    if (first.packed) first = carrier;
  }
}

std::string Listing::Unpacked(const std::string& name) {
  return Compute("DequantizeLinear", {name, Literal(ScalarTensor(DType::kFloat32, 1.0))});
}

void Listing::AddWithAxes(Operation node, const Ints& axes, int64_t origin) {
  if (model_.opset >= 13) {
    node.inputs.push_back(Literal(IntVector(axes)));
  } else {
    node.attributes.Set("axes", axes);
  }
  Add(std::move(node), origin);
}

void Listing::Unsqueeze(std::string input, Ints axes, const std::string& output, int64_t origin) {
  // The attention fusion wants the two axes of a mask to be added one by one.
  if (model_.opset <= kLastOpsetOfAttentionFusion && axes == Ints{1, 2}) {
    const std::string between = names_.Fresh(input);
    Unsqueeze(std::exchange(input, between), {1}, between, -1);
    axes = {2};
  }
  AddWithAxes({.op_type = "Unsqueeze", .inputs = {input}, .outputs = {output}}, axes, origin);
}

void Listing::View(const std::string& input, const Type& from, const Shape& to,
                   const std::string& output, int64_t origin) {
  if (IsPacked(from.dtype)) {
    const std::string floats = names_.Fresh(output);
    View(Unpacked(input), {DType::kFloat32, from.shape}, to, floats, origin);
    Add({.op_type = "QuantizeLinear",
         .inputs = {floats, Literal(ScalarTensor(DType::kFloat32, 1.0)),
                    Literal(ScalarTensor(from.dtype, 0.0))},
         .outputs = {output}});
  } else if (from.shape == to) {
    Add({.op_type = "Identity", .inputs = {input}, .outputs = {output}}, origin);
  } else {
    WriteReshape(input, from.shape, to, output, origin);
  }
}

void Listing::WriteReshape(const std::string& input, const Shape& from, const Shape& to,
                           const std::string& output, int64_t origin) {
  const std::optional<Ints> target =
      Product(to) == 0 ? std::nullopt : ConstantTarget(reshapes_, from, to);
  const auto suits = [&](absl::string_view op_type) {
    return !target || (origin >= 0 && origin < std::ssize(model_.nodes) &&
                       model_.nodes[origin].op_type == op_type);
  };
  if (const auto axes = ExtraUnitAxes(from, to); axes && suits("Unsqueeze")) {
    return Unsqueeze(input, *axes, output, origin);
  }
  if (const auto axes = ExtraUnitAxes(to, from); axes && suits("Squeeze")) {
    return AddWithAxes({.op_type = "Squeeze", .inputs = {input}, .outputs = {output}}, *axes,
                       origin);
  }
  Operation node = {.op_type = "Reshape", .inputs = {input}, .outputs = {output}};
  for (int64_t axis = 0; !target && to.size() == 2 && axis <= std::ssize(from); ++axis) {
    const absl::Span<const Dim> extents = from;
    if (to != Shape{Product(extents.first(axis)), Product(extents.subspan(axis))}) continue;
    node.op_type = "Flatten";
    node.attributes.Set("axis", axis);
    return Add(std::move(node), origin);
  }
  if (target) {
    node.inputs.push_back(Literal(IntVector(*target)));
  } else if (model_.opset >= 14) {
    node.inputs.push_back(Sizes(to));
    node.attributes.Set("allowzero", int64_t{1});
  } else {
    node.inputs = InputsWithoutAllowZero(input, from, to);
  }
  Add(std::move(node), origin);
}

std::vector<std::string> Listing::InputsWithoutAllowZero(const std::string& input,
                                                         const Shape& from, const Shape& to) {
  for (size_t open = to.size() + 1; open-- > 0;) {
    Shape target = to;
    if (open < to.size()) target[open] = -1;
    if (IsReliable(reshapes_, {from, target})) return {input, Sizes(target)};
  }
  // A 0 must find another to copy. The input gets leading axes of 0 there, and of 1 elsewhere.
  const std::string sizes = Sizes(to);
  const std::string front =
      Compute("Concat", {Compute("Sign", {sizes}), Sizes(Shape(from.size(), 1))});
  return {Compute("Expand", {input, front}), sizes};
}

}  // namespace tautomer::internal::onnx

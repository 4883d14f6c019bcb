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

// Both shapes with unit axes that bring their symbolic extents to the same places, if they have the
// same ones in the same order.
std::optional<std::pair<Shape, Shape>> Aligned(Shape from, Shape to) {
  const auto is_symbolic = [](const Shape& shape, size_t axis) {
    return axis < shape.size() && !shape[axis].is_static();
  };
  for (size_t axis = 0; axis < std::max(from.size(), to.size()); ++axis) {
    const bool left = is_symbolic(from, axis);
    const bool right = is_symbolic(to, axis);
    if (left == right && (!left || from[axis] == to[axis])) continue;
    if (left == right || axis >= std::min(from.size(), to.size())) return std::nullopt;
    Shape& early = left ? from : to;
    early.insert(early.begin() + axis, 1);
  }
  return std::pair(std::move(from), std::move(to));
}

// `to`, or that with a -1, as the computed target of a Reshape without `allowzero`.
std::optional<Shape> ReliableTarget(const Reshapes& reshapes, const Shape& from, const Shape& to) {
  for (size_t open = to.size() + 1; open-- > 0;) {
    Shape target = to;
    if (open < to.size()) target[open] = -1;
    if (IsReliable(reshapes, {from, target})) return target;
  }
  return std::nullopt;
}

}  // namespace

Listing::Listing(const Model& model, const SizeNotes& sizes, std::function<void(SymbolId)> fetch)
    : model_(model),
      notes_(sizes),
      reshapes_(sizes.reshapes[0]),
      shared_(std::make_shared<Shared>()),
      sizes_(*this, sizes.formulas, nullptr, std::move(fetch)) {
  for (const std::string& name : model.inner_names) names().Take(name);
  for (const Declaration& input : model.main().inputs) names().Take(input.name);
  for (const Declaration& output : model.main().outputs) names().Take(output.name);
  for (const Operation& node : model.nodes) {
    for (size_t i = 0; node.bodies.empty() && i < node.captures.size(); ++i)
      names().Take(node.captures[i]);
  }
  for (const Initializer& tensor : model.main().initializers) {
    if (tensor.data == nullptr) names().Take(tensor.name);
    if (tensor.data == nullptr || Count(tensor.type).factor() > kLongestLiteral) continue;
    const absl::StatusOr<Tensor> data = (*tensor.data)();
    if (data.ok()) shared_->former_names.emplace(ContentOf(*data), tensor.name);
  }
}

Listing::Listing(Listing& outer, int scope, std::function<void(SymbolId)> fetch)
    : model_(outer.model_),
      notes_(outer.notes_),
      scope_(scope),
      reshapes_(notes_.reshapes[scope]),
      shared_(outer.shared_),
      sizes_(*this, notes_.formulas, &outer.sizes_, std::move(fetch)) {}

void Listing::Add(Operation node, int64_t origin, bool verbatim) {
  if (origin < 0 || origin >= std::ssize(model_.nodes)) origin = -1;
  const std::string& name = origin < 0 ? node.outputs.front() : model_.nodes[origin].name;
  if (!name.empty()) node.name = shared_->nodes.Fresh(name);
  part_.nodes.push_back({std::move(node), origin, verbatim});
}

Listing::Content Listing::ContentOf(const Tensor& tensor) {
  const absl::Span<const std::byte> bytes = tensor.bytes();
  return {tensor.type().dtype, tensor.type().shape,
          std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size())};
}

std::string Listing::Literal(const Tensor& tensor) {
  const auto [entry, is_new] = literals_.try_emplace(ContentOf(tensor));
  if (!is_new) return entry->second;
  const auto former = shared_->former_names.find(entry->first);
  entry->second = names().Fresh(former == shared_->former_names.end() ? "literal" : former->second);
  part_.constants.push_back({entry->second, tensor.type(), LoaderOf(tensor)});
  return entry->second;
}

std::string Listing::Compute(const std::string& op_type, std::vector<std::string> inputs,
                             Attributes attributes) {
  if (op_type == "Concat") attributes.Set("axis", int64_t{0});
  const auto [entry, is_new] = computed_.try_emplace({op_type, inputs, attributes});
  if (!is_new) return entry->second;
  entry->second = names().Fresh("size");
  Add({.op_type = op_type,
       .inputs = std::move(inputs),
       .outputs = {entry->second},
       .attributes = std::move(attributes)});
  return entry->second;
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
    const std::string between = names().Fresh(input);
    Unsqueeze(std::exchange(input, between), {1}, between, -1);
    axes = {2};
  }
  AddWithAxes({.op_type = "Unsqueeze", .inputs = {input}, .outputs = {output}}, axes, origin);
}

void Listing::View(const std::string& input, const Type& from, const Shape& to,
                   const std::string& output, int64_t origin) {
  if (IsPacked(from.dtype)) {
    const std::string floats = names().Fresh(output);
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
    node.inputs.push_back(sizes_.Write(to));
    node.attributes.Set("allowzero", int64_t{1});
  } else if (const std::optional<Shape> computed = ReliableTarget(reshapes_, from, to)) {
    node.inputs.push_back(sizes_.Write(*computed));
  } else if (const auto aligned = Product(to) == 0 ? std::nullopt : Aligned(from, to);
             aligned && *aligned != std::pair(from, to)) {
    // Between these a Reshape copies each symbolic extent, and computes none.
    const auto& [first, second] = *aligned;
    const std::string before = first == from ? input : names().Fresh(output);
    const std::string after = second == to ? output : names().Fresh(output);
    if (first != from) WriteReshape(input, from, first, before, -1);
    WriteReshape(before, first, second, after, origin);
    if (second != to) WriteReshape(after, second, to, output, -1);
    return;
  } else {
    // A 0 must find another to copy. The input gets leading axes of 0 there, and of 1 elsewhere.
    const std::string sizes = sizes_.Write(to);
    const std::string front =
        Compute("Concat", {Compute("Sign", {sizes}), sizes_.Write(Shape(from.size(), 1))});
    node.inputs = {Compute("Expand", {input, front}), sizes};
  }
  Add(std::move(node), origin);
}

}  // namespace tautomer::internal::onnx

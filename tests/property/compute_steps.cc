#include <algorithm>
#include <utility>

#include "ir/shape.h"
#include "ir/window.h"
#include "property/steps.h"

namespace tautomer::testing {
namespace {

using internal::WithShape;

ValueId AsFloats(Draft& draft, ValueId x) { return draft.is_float(x) ? x : ConvertStep(draft, x); }

// More often than not, this undoes the quantize or dequantize that `x` came from.
ValueId Convert(Draft& draft, ValueId x, std::optional<int64_t> channel_axis) {
  const bool quantize = draft.is_float(x);
  Draft::Quantization q = draft.SomeQuantization();
  std::vector<ValueId> operands = {x};
  const Node* source = draft.graph().producer(x);
  if (source != nullptr && source->op == (quantize ? "dequantize" : "quantize") &&
      draft.Chance(65)) {
    q = {draft.type(source->operands[0]).dtype, source->attributes};
    operands.insert(operands.end(), source->operands.begin() + 1, source->operands.end());
  } else if (channel_axis && draft.shape(x)[*channel_axis].is_static()) {
    const Shape channels = {draft.shape(x)[*channel_axis]};
    q.attributes.Erase("scale").Erase("zero_point").Set("axis", *channel_axis);
    operands.push_back(draft.Constant({DType::kFloat32, channels}, 0.01, 0.3));
    if (draft.Chance(70)) {
      operands.push_back(draft.Constant({DType::kInt64, channels}, 0, draft.OneOf({0, 5})));
    }
  }
  if (!quantize) {
    q.dtype = draft.Chance(4) ? draft.OneOf({DType::kFloat16, DType::kBFloat16}) : DType::kFloat32;
    q.attributes.Erase("rounding");
  }
  return draft.Apply(quantize ? "quantize" : "dequantize", operands, q.attributes,
                     Type{q.dtype, draft.shape(x)});
}

// A constant, often stored quantized or permuted.
ValueId Weight(Draft& draft, DType dtype, const Shape& shape) {
  if (dtype == DType::kFloat32 && !shape.empty() && draft.Chance(40)) {
    const ValueId codes = draft.Constant({DType::kInt8, shape}, -9, 9);
    return Convert(draft, codes, draft.Chance(50) ? std::optional(0) : std::nullopt);
  }
  if (shape.size() != 2 || draft.Chance(60)) return draft.Constant({dtype, shape});
  return draft.Apply("permute", {draft.Constant({dtype, {shape[1], shape[0]}})},
                     {{"dims", Ints{1, 0}}});
}

// `shape` with some extents made 1, and some leading axes left out.
Shape Broadcastable(Draft& draft, Shape shape) {
  for (Dim& dim : shape) {
    if (draft.Chance(45)) dim = 1;
  }
  if (draft.Chance(50))
    shape.erase(shape.begin(), shape.begin() + draft.Below(std::ssize(shape) + 1));
  return shape;
}

std::vector<ValueId> WithParameters(Draft& draft, ValueId x, const Shape& shape, int64_t count) {
  std::vector<ValueId> operands = {x};
  while (count-- > 0) operands.push_back(draft.Constant({draft.type(x).dtype, shape}, 0.1, 2));
  return operands;
}

// As exporters decompose matmul: expand, clone, view, bmm, view.
ValueId DecomposedMatmul(Draft& draft, ValueId a, ValueId b) {
  Shape result = draft.shape(a);
  result.back() = draft.shape(b).back();
  const Shape batch(result.begin(), result.end() - 2);
  std::vector<ValueId> operands = {a, b};
  for (ValueId& operand : operands) {
    const Shape own = draft.shape(operand);
    Shape shape = batch;
    shape.insert(shape.end(), own.end() - 2, own.end());
    operand = draft.Apply("expand", {operand}, {}, WithShape(draft.type(operand), shape));
    if (draft.Chance(50)) operand = draft.Apply("clone", {operand});
    operand = draft.View(operand, {internal::Product(batch), own[own.size() - 2], own.back()});
  }
  return draft.View(draft.Apply("bmm", operands), result);
}

ValueId LinearStep(Draft& draft, ValueId x) {
  const Type type = draft.type(x);
  const Dim features = draft.Extent();
  const std::string op = draft.OneOf({"linear", "linear", "addmm", "mm"});
  if (op != "linear") {
    const absl::Span<const Dim> rows = absl::MakeConstSpan(type.shape).first(type.rank() - 1);
    x = draft.View(x, {internal::Product(rows), type.shape.back()});
  }
  std::vector<ValueId> operands = {x, Weight(draft, type.dtype,
                                             op == "linear" ? Shape{features, type.shape.back()}
                                                            : Shape{type.shape.back(), features})};
  if (op == "addmm" || (op == "linear" && draft.Chance(60))) {
    const bool vector = op == "linear" || draft.Chance(70);
    operands.push_back(
        draft.Constant({type.dtype, vector ? Shape{features}
                                           : Broadcastable(draft, {draft.shape(x)[0], features})}));
  }
  Shape result = type.shape;
  result.back() = features;
  const ValueId y = draft.Apply(op, operands);
  return op != "linear" && draft.Chance(70) ? draft.View(y, result) : y;
}

Ints PerAxis(Draft& draft, size_t count, std::initializer_list<int64_t> choices) {
  Ints values(count);
  for (int64_t& value : values) value = draft.OneOf(choices);
  return values;
}

ValueId ConvStep(Draft& draft, ValueId x, const Shape& shape, Attributes attributes) {
  const size_t spatial = shape.size() - 2;
  const int64_t channels = shape[1].factor();
  const int64_t groups = draft.Chance(25) ? channels : 1;
  const int64_t outputs = groups > 1 ? groups : draft.Extent();
  const bool transposed = draft.Chance(10);
  Shape weight = transposed ? Shape{channels, outputs / groups} : Shape{outputs, channels / groups};
  Ints pads;
  for (int64_t kernel : PerAxis(draft, spatial, {1, 1, 2, 3})) {
    weight.push_back(kernel);
    pads.insert(pads.end(), 2, kernel / 2);
  }
  if (attributes.GetBool("channels_last")) weight = internal::ToChannelsLast(weight);
  attributes.Set("groups", groups)
      .Set("pads", pads)
      .Set("stride", PerAxis(draft, spatial, {1, 1, 1, 2}));
  if (transposed) attributes.Set("transposed", true);
  std::vector<ValueId> operands = {x, Weight(draft, draft.type(x).dtype, weight)};
  if (draft.Chance(60)) operands.push_back(draft.Constant({draft.type(x).dtype, {outputs}}));
  return draft.Apply("conv", operands, attributes);
}

}  // namespace

ValueId ConvertStep(Draft& draft, ValueId x) {
  const Type type = draft.type(x);
  if (type.dtype == DType::kBool || type.dtype == DType::kInt64 || draft.Chance(4)) {
    const DType dtype = type.dtype == DType::kFloat32 ? DType::kFloat16 : DType::kFloat32;
    return draft.Apply("cast", {x}, {}, Type{dtype, type.shape});
  }
  if (draft.inside() && ByteWidth(type.dtype) == 1 && draft.Chance(10)) {
    if (draft.Chance(30)) {
      return draft.Apply("lookup", {x, draft.Constant({type.dtype, {256}})}, {}, type);
    }
    const Attributes from = draft.SomeQuantization().attributes;
    Draft::Quantization to = draft.SomeQuantization();
    to.attributes.Set("input_scale", from.GetFloat("scale"))
        .Set("input_zero_point", from.GetInt("zero_point"));
    return draft.Apply("requantize", {x}, to.attributes, Type{to.dtype, type.shape});
  }
  const bool per_channel = type.rank() > 0 && draft.Chance(15);
  return Convert(draft, x, per_channel ? std::optional(draft.Axis(x)) : std::nullopt);
}

ValueId UnaryStep(Draft& draft, ValueId x) {
  if (draft.Chance(40)) return draft.Apply(draft.OneOf({"abs", "abs", "neg", "sign"}), {x});
  x = AsFloats(draft, x);
  if (draft.Chance(12)) {
    x = draft.Apply("sigmoid", {x});
    return draft.Apply(draft.OneOf({"sqrt", "rsqrt", "reciprocal", "log", "exp"}), {x});
  }
  return draft.Apply(draft.OneOf({"sigmoid", "tanh", "gelu", "silu", "hardswish", "hardsigmoid",
                                  "leaky_relu", "leaky_relu", "elu", "mish", "softplus", "floor",
                                  "ceil", "round", "sin", "cos", "erf"}),
                     {x});
}

ValueId ClampStep(Draft& draft, ValueId x) {
  const std::string op = draft.OneOf({"relu", "relu", "clamp", "clamp", "hardtanh"});
  Attributes bounds;
  if (op != "relu" && !draft.is_float(x)) {
    bounds = {{"min", draft.OneOf<int64_t>({0, 3})}, {"max", draft.OneOf<int64_t>({2, 7})}};
  } else if (op != "relu") {
    if (draft.Chance(80)) bounds.Set("min", draft.OneOf({0.0, 0.0, -0.0, -1.0, -0.37, 0.5, -1e3}));
    if (bounds.empty() || draft.Chance(70)) bounds.Set("max", draft.OneOf({6.0, 1.0, 0.37, 1e3}));
  }
  return draft.Apply(op, {x}, bounds);
}

ValueId BinaryStep(Draft& draft, ValueId x) {
  if (draft.Chance(85) || draft.type(x).dtype == DType::kBool) x = AsFloats(draft, x);
  const Type type = draft.type(x);
  if (draft.is_float(x) && draft.Chance(25)) {
    const std::string op =
        draft.OneOf({"mul", "mul", "mul", "mul", "div", "div", "add", "rsub", "fmod", "remainder"});
    if (draft.Chance(8)) return draft.Apply("pow", {x}, {{"other", int64_t{2}}});
    return draft.Apply(op, {x}, {{"other", draft.OneOf({2.0, 0.5, 4.0, -2.0, 0.3})}});
  }
  const Type smaller = WithShape(type, Broadcastable(draft, type.shape));
  ValueId y = x;
  switch (draft.Below(10)) {
    case 0:
      y = draft.Input(smaller);
      break;
    case 1:
      y = draft.Apply("expand", {draft.Input(smaller)}, {}, type);
      break;
    case 2:
      y = Weight(draft, type.dtype, smaller.shape);
      break;
    case 3:
      y = draft.Constant(smaller, 2, draft.OneOf({2, 3}));
      break;
    case 4:
      for (ValueId full : draft.ApplyNode({"full", {}, {{"value", int64_t{2}}}}, {smaller}))
        y = full;
      break;
    case 5:
      if (draft.is_float(x) && type.rank() > 0 && type.shape.back().is_static()) {
        const int64_t stop = type.shape.back().factor() - 2;
        const Node range = {"arange", {}, {{"start", int64_t{-2}}, {"stop", stop}}};
        for (ValueId counts : draft.ApplyNode(range, {WithShape(type, {type.shape.back()})}))
          y = counts;
        break;
      }
      [[fallthrough]];
    default:
      y = Branch(draft, x);
  }
  if (draft.Chance(40)) std::swap(x, y);
  if (draft.Chance(88)) {
    return draft.Apply(draft.OneOf({"add", "add", "sub", "mul", "mul", "maximum", "minimum"}),
                       {x, y});
  }
  ValueId mask = draft.Apply(draft.OneOf({"eq", "ne", "lt", "le", "gt", "ge"}), {x, y});
  if (draft.Chance(20)) mask = draft.Apply("logical_not", {mask});
  if (draft.Chance(30)) {
    const ValueId special = draft.Apply(draft.OneOf({"isnan", "isinf"}), {y});
    mask = draft.Apply(draft.OneOf({"logical_and", "logical_or"}), {mask, special});
  }
  if (draft.Chance(60)) return draft.Apply("where", {mask, x, y});
  return draft.Apply("masked_fill", {x, mask}, {{"value", int64_t{1}}});
}

ValueId ChannelStep(Draft& draft, ValueId x) {
  if (draft.rank(x) < 2) return x;
  x = AsFloats(draft, x);
  const int64_t axis = draft.inside() ? draft.Axis(x) : 1;
  const Shape channels = {draft.shape(x)[axis]};
  if (draft.Chance(30)) {
    return draft.Apply("batch_norm", WithParameters(draft, x, channels, draft.Between(2, 4)),
                       {{"axis", axis}, {"eps", 1e-5}});
  }
  const Type slope{draft.type(x).dtype, draft.Chance(60) ? Shape{1} : channels};
  return draft.Apply("prelu", {x, draft.Chance(85) ? draft.Constant(slope) : draft.Input(slope)},
                     {{"axis", axis}});
}

ValueId ReduceStep(Draft& draft, ValueId x) {
  Ints axes = RandomPermutation(draft, draft.rank(x));
  axes.erase(axes.begin(), axes.end() - std::min<int64_t>(draft.rank(x), draft.OneOf({1, 1, 2})));
  std::ranges::sort(axes);
  const std::string op = draft.OneOf(
      {"amax", "amax", "amin", "sum", "sum", "mean", "mean", "var", "norm", "any", "all"});
  Attributes attributes{{"axes", axes}, {"keepdim", draft.Chance(60)}};
  if (op == "var") attributes.Set("correction", int64_t{0});
  return draft.Apply(op, {op == "mean" || op == "var" || op == "norm" ? AsFloats(draft, x) : x},
                     attributes);
}

ValueId AxisStep(Draft& draft, ValueId x) {
  if (draft.rank(x) == 0) return x;
  const std::string op = draft.OneOf({"softmax", "softmax", "log_softmax", "cumsum", "glu", "sort",
                                      "argmax", "argmin", "layer_norm", "layer_norm", "rms_norm"});
  if (op != "sort") x = AsFloats(draft, x);
  if (op.ends_with("norm")) {
    const Shape shape = draft.shape(x);
    const int64_t rank = std::min(draft.rank(x), draft.OneOf({1, 1, 2}));
    const int64_t parameters = draft.Below(op == "layer_norm" ? 3 : 2);
    return draft.Apply(op,
                       WithParameters(draft, x, Shape(shape.end() - rank, shape.end()), parameters),
                       {{"rank", rank}, {"eps", 1e-5}});
  }
  Attributes attributes{{"axis", draft.Axis(x)}};
  if (op == "sort") attributes.Set("descending", draft.Chance(50));
  if (op.starts_with("arg")) attributes.Set("keepdim", draft.Chance(50));
  return draft.Apply(op, {x}, attributes);
}

ValueId MatmulStep(Draft& draft, ValueId x) {
  if (draft.rank(x) == 0) return x;
  x = AsFloats(draft, x);
  const int rank = draft.rank(x);
  if (rank < 2 || draft.Chance(45)) return LinearStep(draft, x);
  const Type type = draft.type(x);
  ValueId other = x;
  if (draft.Chance(50)) {
    other = Branch(draft, x);
    if (draft.inside() && draft.Chance(40)) {
      return draft.Apply("matmul", {x, other},
                         {{draft.OneOf({"transpose_a", "transpose_b"}), true}});
    }
    Ints dims;
    for (int axis = 0; axis < rank; ++axis) dims.push_back(axis);
    std::swap(dims[rank - 2], dims[rank - 1]);
    other = draft.Apply("permute", {other}, {{"dims", dims}});
  } else {
    Shape shape = Broadcastable(draft, Shape(type.shape.begin(), type.shape.end() - 2));
    shape.insert(shape.end(), {type.shape.back(), draft.Extent()});
    other =
        draft.Chance(50) ? Weight(draft, type.dtype, shape) : draft.Input(WithShape(type, shape));
  }
  if (rank > 2 && draft.Chance(50)) return DecomposedMatmul(draft, x, other);
  return draft.Apply("matmul", {x, other});
}

ValueId WindowStep(Draft& draft, ValueId x) {
  if (draft.rank(x) < 3) return x;
  const std::string op = draft.OneOf(
      {"conv", "conv", "conv", "conv", "conv", "max_pool", "max_pool", "max_pool", "avg_pool",
       "adaptive_avg_pool", "resize_nearest", "resize", "pad_edge", "group_norm", "instance_norm"});
  if (op != "max_pool" && op != "resize_nearest" && op != "pad_edge") x = AsFloats(draft, x);
  const bool last = draft.inside() && draft.Chance(35);
  Attributes attributes;
  if (last) attributes.Set("channels_last", true);
  Shape shape = last ? internal::ToChannelsFirst(draft.shape(x)) : draft.shape(x);
  const size_t spatial = shape.size() - 2;
  if (op == "conv") return ConvStep(draft, x, shape, attributes);
  if (op.ends_with("norm")) {
    if (op == "group_norm") attributes.Set("groups", draft.Between(1, 2));
    return draft.Apply(op, WithParameters(draft, x, {shape[1]}, draft.Below(3)), attributes);
  }
  if (op == "pad_edge") {
    attributes.Set("pads", PerAxis(draft, 2 * spatial, {0, 1}));
    return draft.Apply(op, {x},
                       attributes.Set("mode", std::string(draft.OneOf({"reflect", "replicate"}))));
  }
  if (op == "max_pool" || op == "avg_pool") {
    const Ints kernel = PerAxis(draft, spatial, {1, 2, 2, 3});
    Ints pads;
    for (int64_t size : kernel) pads.insert(pads.end(), 2, draft.Below(size / 2 + 1));
    attributes.Set("kernel", kernel)
        .Set("pads", pads)
        .Set("stride", PerAxis(draft, spatial, {1, 2}));
    return draft.Apply(op, {x}, attributes.Set("ceil_mode", draft.Chance(20)));
  }
  if (op == "resize") attributes.Set("mode", std::string("linear"));
  for (size_t axis = 2; axis < shape.size(); ++axis) shape[axis] = draft.Extent();
  return draft.Apply(op, {x}, attributes,
                     WithShape(draft.type(x), last ? internal::ToChannelsLast(shape) : shape));
}

ValueId OpaqueStep(Draft& draft, ValueId x) {
  Node node{"mystery", {x}};
  std::vector<Type> results = {draft.type(x)};
  switch (draft.Below(6)) {
    case 0:
      node = {"blend", {x, Branch(draft, x)}, {{"axis_signature", std::string("(),()->()")}}};
      break;
    case 1:
      if (draft.rank(x) == 0) break;
      node = {"project",
              {x, draft.Constant({DType::kFloat32, {2, 2}})},
              {{"axis_signature", std::string("(k),*->(n)")}}};
      results[0].shape.back() = draft.Extent();
      break;
    case 2:
      node.effect = true;
      results.resize(draft.Below(2));
      break;
    case 3:
      results.push_back({DType::kFloat32, {2, 3}});
      break;
    case 4:
      if (!draft.is_float(x)) break;
      node = {"choose_qparams", {x}};
      node.results = draft.ApplyNode(node, {{DType::kFloat32}, {DType::kInt64}});
      x = draft.Apply("quantize_dynamic", {x, node.results[0], node.results[1]}, {},
                      Type{DType::kInt8, results[0].shape});
      node = {"dequantize_dynamic", {x, node.results[0], node.results[1]}};
      break;
    default:
      break;
  }
  const std::vector<ValueId> added = draft.ApplyNode(node, results);
  return added.empty() ? x : added[0];
}

}  // namespace tautomer::testing

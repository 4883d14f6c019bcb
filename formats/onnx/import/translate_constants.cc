// Operators that are understood where they give constants or sizes.
#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "formats/onnx/export/kernels.h"
#include "formats/onnx/import/fold_sizes.h"
#include "formats/onnx/import/operator_table.h"
#include "formats/onnx/literals.h"
#include "ir/elements.h"
#include "ir/shape.h"
#include "ir/status.h"

namespace tautomer::internal::onnx {
namespace {

// The extents that a Shape or a Size reads.
Shape ExtentsRead(const Site& site) {
  const Shape shape = site.shape();
  const auto bound = [&](absl::string_view name, int64_t fallback) {
    const int64_t axis = site.attributes().GetInt(name, fallback);
    return std::clamp<int64_t>(axis < 0 ? axis + site.rank() : axis, 0, site.rank());
  };
  const int64_t start = bound("start", 0);
  return {shape.begin() + start, shape.begin() + std::max(start, bound("end", site.rank()))};
}

Type VectorType(DType dtype, size_t length) { return {dtype, {static_cast<int64_t>(length)}}; }

// The start and step of a Range of whole numbers, and its length.
struct Progression {
  int64_t start;
  int64_t step;
  int64_t length;
};

// Fractions are left alone: runtimes round their sums in different ways.
std::optional<Progression> WholeProgression(const Site& site) {
  constexpr double kLargestExact = 1 << 24;
  Ints numbers;
  for (size_t i = 0; i < 3; ++i) {
    const std::optional<Floats> number = site.FloatsAt(i);
    if (!number || number->size() != 1 || std::trunc(number->front()) != number->front() ||
        std::abs(number->front()) > kLargestExact) {
      return std::nullopt;
    }
    numbers.push_back(static_cast<int64_t>(number->front()));
  }
  const int64_t step = numbers[2];
  if (step == 0 || (IsFloat(site.dtype()) && ByteWidth(site.dtype()) < 4)) return std::nullopt;
  const int64_t length = (numbers[1] - numbers[0] + step - (step > 0 ? 1 : -1)) / step;
  return Progression{numbers[0], step, std::max<int64_t>(length, 0)};
}

}  // namespace

Outlines OutlineShape(const Site& site) {
  return {{DType::kInt64, Extents(site.op_type() == "Size" ? 0 : 1)}};
}

absl::StatusOr<ValueId> TranslateShape(const Site& site) {
  const Shape extents = ExtentsRead(site);
  const bool counts = site.op_type() == "Size";
  Sizes sizes;
  for (const Dim& extent : counts ? Shape{Product(extents)} : extents) {
    sizes.push_back(site.draft().algebra().ToSize(extent));
  }
  if (!AllKnown(sizes)) return Opaque();
  return site.draft().AddSizes(
      counts ? Type{DType::kInt64} : VectorType(DType::kInt64, sizes.size()), sizes);
}

Outlines OutlineConstant(const Site& site) {
  if (!site.node().value) return {};
  const Type& type = site.node().value->type;
  return {{type.dtype, Extents(type.shape.begin(), type.shape.end())}};
}

absl::StatusOr<ValueId> TranslateConstant(const Site& site) {
  if (const std::optional<Initializer>& value = site.node().value) {
    if (value->data == nullptr) return Opaque();
    return site.draft().Add(
        {.dtype = value->type.dtype, .shape = value->type.shape, .data = value->data});
  }
  const Attributes& attributes = site.attributes();
  const absl::Span<const int64_t> ints = attributes.GetInts("value_ints");
  const absl::Span<const double> floats = attributes.GetFloats("value_floats");
  const auto add = [&](Tensor tensor) { return site.draft().AddConstant(std::move(tensor)); };
  if (attributes.Has("value_int"))
    return add(ScalarTensor(DType::kInt64, *attributes.Find("value_int")));
  if (attributes.Has("value_float")) {
    return add(ScalarTensor(DType::kFloat32, *attributes.Find("value_float")));
  }
  if (attributes.Has("value_ints")) return add(IntVector(ints));
  if (attributes.Has("value_floats")) {
    return add(FromDoubles(VectorType(DType::kFloat32, floats.size()), floats));
  }
  return Invalid("it has no value");
}

Outlines OutlineFilled(const Site& site) {
  const std::optional<Initializer>& value = site.node().value;
  return {{value ? value->type.dtype : DType::kFloat32, site.ExtentsAt(0)}};
}

absl::StatusOr<ValueId> TranslateFilled(const Site& site) {
  const std::optional<Initializer>& value = site.node().value;
  const std::optional<Extents> extents = site.ExtentsAt(0);
  const std::optional<Shape> shape = extents ? AllKnown(*extents) : std::nullopt;
  if (!shape || (value && (value->data == nullptr || Count(value->type) != 1))) return Opaque();
  ASSIGN_OR_RETURN(const Tensor element,
                   value ? (*value->data)() : ScalarTensor(DType::kFloat32, 0.0));
  const Type type = {element.type().dtype, *shape};
  if (!HasKernel("Expand", type.dtype, site.opset())) return Opaque();
  return site.Emit("expand", {site.draft().AddConstant(*element.Reshaped({}))}, {}, type);
}

Outlines OutlineRange(const Site& site) {
  if (const std::optional<Progression> range = WholeProgression(site)) {
    return {{site.dtype(), Extents{range->length}}};
  }
  const auto scalar = [&](size_t input) {
    const std::optional<Sizes> sizes = site.SizesAt(input);
    return sizes && sizes->size() == 1 ? sizes->front() : Size();
  };
  SizeAlgebra& algebra = site.draft().algebra();
  const Size length =
      algebra.Quotient(algebra.Max(scalar(1) - scalar(0), 0) + scalar(2) - 1, scalar(2));
  return {{site.dtype(), Extents{algebra.ToDim(length)}}};
}

absl::StatusOr<ValueId> TranslateRange(const Site& site) {
  const std::optional<Progression> range = WholeProgression(site);
  if (!range) return Opaque();
  return site.Emit("arange", {}, {{"start", range->start}, {"step", range->step}},
                   Type{site.dtype(), {range->length}});
}

absl::StatusOr<ValueId> TranslateScatter(const Site& site) {
  const auto is_constant = [&](ValueId id) { return site.draft()[id].data != nullptr; };
  if (!std::ranges::all_of(site.Present(), is_constant) || site.rank(1) == 0 ||
      site.attributes().GetString("reduction", "none") != "none") {
    return Opaque();
  }
  const std::optional<Tensor> data = site.ConstantAt(0);
  const std::optional<Ints> indices = site.IntsAt(1);
  const std::optional<Tensor> updates = site.ConstantAt(2);
  const Ints shape = ExampleSizes(site.shape());
  const auto depth = static_cast<size_t>(site.shape(1).back().factor());
  if (!data || !indices || !updates || depth == 0 || depth > shape.size() ||
      site.dtype(2) != site.dtype()) {
    return Opaque();
  }
  size_t row_bytes = ByteWidth(site.dtype());
  for (size_t axis = depth; axis < shape.size(); ++axis) row_bytes *= shape[axis];
  const size_t rows = indices->size() / depth;
  if (updates->bytes().size() != rows * row_bytes)
    return Invalid("its updates do not fit its indices");

  std::vector<std::byte> bytes(data->bytes().begin(), data->bytes().end());
  for (size_t row = 0; row < rows; ++row) {
    size_t target = 0;
    for (size_t axis = 0; axis < depth; ++axis) {
      const int64_t index = (*indices)[row * depth + axis];
      if (index < -shape[axis] || index >= shape[axis]) return Opaque();
      target = target * shape[axis] + (index < 0 ? index + shape[axis] : index);
    }
    std::copy_n(updates->bytes().begin() + row * row_bytes, row_bytes,
                bytes.begin() + target * row_bytes);
  }
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::FromBytes(data->type(), std::move(bytes)));
  return site.draft().AddConstant(std::move(tensor));
}

// The product of a vector of sizes.
absl::StatusOr<ValueId> TranslateProduct(const Site& site) {
  const std::optional<Sizes> sizes = site.SizesAt(0);
  const Size product =
      sizes ? std::accumulate(sizes->begin(), sizes->end(), Size(1), std::multiplies()) : Size();
  if (!HoldsSize(site.draft().algebra(), site.dtype(), product) ||
      !Range{-kMaxElements, kMaxElements}.Contains({product.constant(), product.constant()}) ||
      site.rank() != 1 || !site.IntsOf("axes", 1) ||
      site.attributes().GetBool("noop_with_empty_axes")) {
    return Opaque();
  }
  const bool keep = site.attributes().GetBool("keepdims", true);
  return site.draft().AddSizes({site.dtype(), keep ? Shape{1} : Shape{}}, {product});
}

}  // namespace tautomer::internal::onnx

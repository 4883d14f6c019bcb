#include <utility>

#include "formats/onnx/export/speller.h"
#include "formats/onnx/literals.h"
#include "formats/onnx/markers.h"
#include "formats/onnx/synonyms.h"
#include "ir/shape.h"
#include "ir/window.h"

namespace tautomer::internal::onnx {
namespace {

std::string OpTypeOf(const Speller& s) { return std::string(SynonymOfOp(s.op())->op_type); }

Attributes EpsilonOf(const Speller& s) {
  return {{"epsilon", s.attributes().GetFloat("eps", 1e-5)}};
}

absl::Status SpellVariance(Speller& s, const Ints& axes, bool keep) {
  Dim count = 1;
  for (int64_t axis : axes) count = count * s.shape()[axis];
  if (!count.is_static()) return s.Unwritable();
  const Speller::Input centred =
      s.Add("Sub", {s.Operand(), s.Reduce("ReduceMean", s.Operand(), axes, /*keep=*/true)});
  const double divisor =
      static_cast<double>(count.factor()) - s.attributes().GetFloat("correction", 1);
  s.Add("Div",
        {s.Reduce("ReduceSumSquare", centred, axes, keep), s.Scalar(std::max(divisor, 0.0))});
  return absl::OkStatus();
}

// The operand with its last two axes swapped, if `flag` says so.
Speller::Input Transposed(Speller& s, size_t operand, bool flag) {
  if (!flag) return s.Operand(operand);
  Ints axes = Ascending(s.rank(operand));
  std::swap(axes[axes.size() - 2], axes.back());
  return s.Add("Transpose", {s.Operand(operand)}, {{"perm", std::move(axes)}});
}

absl::Status SpellSlidingWindow(Speller& s) {
  const Attributes& given = s.attributes();
  Ints kernel, strides, dilations, pads, output_padding;
  for (int i = 0; i < s.rank() - 2; ++i) {
    const WindowAxis axis = WindowAlong(s.call(), i);
    kernel.push_back(axis.kernel);
    strides.push_back(axis.stride);
    dilations.push_back(axis.dilation);
    pads.insert(pads.end(), {axis.pad_before, axis.pad_after});
    output_padding.push_back(axis.output_padding);
  }
  Attributes attributes = {
      {"kernel_shape", kernel}, {"strides", strides}, {"pads", FrontsThenBacks(pads)}};
  if (s.op() != "avg_pool") attributes.Set("dilations", dilations);
  if (s.op() == "conv") {
    const bool transposed = given.GetBool("transposed");
    if (transposed) attributes.Set("output_padding", output_padding);
    s.Add(transposed ? "ConvTranspose" : "Conv", s.Operands(),
          attributes.Set("group", given.GetInt("groups", 1)));
    return absl::OkStatus();
  }
  if (given.Has("divisor")) return s.Unwritable();
  attributes.Set("ceil_mode", int64_t{given.GetBool("ceil_mode")});
  if (s.op() == "avg_pool") {
    attributes.Set("count_include_pad", int64_t{given.GetBool("count_include_pad", true)});
  }
  s.Add(s.op() == "avg_pool" ? "AveragePool" : "MaxPool", s.Operands(), std::move(attributes));
  return absl::OkStatus();
}

// The whole numbers by which each extent of `small` goes into that of `large`.
std::optional<Ints> Ratios(const Shape& large, const Shape& small) {
  Ints ratios;
  for (size_t axis = 0; axis < large.size(); ++axis) {
    const std::optional<Dim> ratio = large[axis].DividedBy(small[axis]);
    if (!ratio || !ratio->is_static()) return std::nullopt;
    ratios.push_back(ratio->factor());
  }
  return ratios;
}

absl::Status SpellAdaptivePool(Speller& s) {
  const Shape& result = s.call().result().shape;
  if (Product(absl::MakeSpan(result).subspan(2)) == 1) {
    s.Add("GlobalAveragePool", s.Operands());
    return absl::OkStatus();
  }
  const std::optional<Ints> ratios = Ratios(s.shape(), result);
  if (!ratios) return s.Unwritable();
  const Ints kernel(ratios->begin() + 2, ratios->end());
  s.Add("AveragePool", s.Operands(), {{"kernel_shape", kernel}, {"strides", kernel}});
  return absl::OkStatus();
}

absl::Status SpellResize(Speller& s) {
  const Attributes& given = s.attributes();
  const std::optional<Ints> ratios = Ratios(s.call().result().shape, s.shape());
  if (!ratios || given.GetString("mode") == "cubic") return s.Unwritable();
  const Floats scales(ratios->begin(), ratios->end());
  const absl::Span<const double> stated = given.GetFloats("scales");
  if (!stated.empty() && stated != absl::MakeSpan(scales).subspan(2)) return s.Unwritable();
  const bool nearest = s.op() == "resize_nearest";
  const std::string grid = nearest                          ? "asymmetric"
                           : given.GetBool("align_corners") ? "align_corners"
                                                            : "half_pixel";
  // The region of interest became optional in opset 13.
  const Speller::Input region =
      s.opset() < 13 ? FromDoubles({DType::kFloat32, {0}}, {}) : Speller::Input();
  s.Add("Resize", {s.Operand(), region, FromDoubles({DType::kFloat32, {s.rank()}}, scales)},
        {{"mode", std::string(nearest ? "nearest" : "linear")},
         {"nearest_mode", std::string("floor")},
         {"coordinate_transformation_mode", grid}});
  return absl::OkStatus();
}

absl::Status SpellSpatialNorm(Speller& s) {
  const Shape channels = {s.shape()[1]};
  const bool groups = s.op() == "group_norm";
  if (!IsStatic(channels) || (groups && s.opset() < 21)) return s.Unwritable();
  Attributes attributes = EpsilonOf(s);
  if (groups) attributes.Set("num_groups", s.attributes().GetInt("groups", 1));
  s.Add(groups ? "GroupNormalization" : "InstanceNormalization",
        {s.Operand(), s.OperandOr(1, 1, channels), s.OperandOr(2, 0, channels)},
        std::move(attributes));
  return absl::OkStatus();
}

}  // namespace

absl::Status SpellReduce(Speller& s) {
  const absl::Span<const int64_t> given = s.attributes().GetInts("axes");
  const Ints axes(given.begin(), given.end());
  const bool keep = s.attributes().GetBool("keepdim");
  if (s.op() == "var") return SpellVariance(s, axes, keep);
  if (s.op() == "any" || s.op() == "all") {
    const Speller::Input bits = s.Cast(s.Converted(0, DType::kBool), DType::kInt32);
    s.Cast(s.Reduce(s.op() == "any" ? "ReduceMax" : "ReduceMin", bits, axes, keep), DType::kBool);
    return absl::OkStatus();
  }
  if (SynonymOfOp(s.op()) == nullptr) return s.Unwritable();
  const char* pool = s.op() == "mean" ? "GlobalAveragePool" : "GlobalMaxPool";
  if (s.Prefers(pool) && IsFloat(s.dtype()) && s.rank() > 2 && axes == Ascending(s.rank() - 2, 2)) {
    s.Add(pool, s.Operands());
    Shape pooled(s.rank(), 1);
    std::copy_n(s.shape().begin(), 2, pooled.begin());
    s.Gives(std::move(pooled));
  } else {
    s.Reduce(OpTypeOf(s), s.Converted(0, s.dtype()), axes, keep);
  }
  return absl::OkStatus();
}

absl::Status SpellAlongAxis(Speller& s) {
  Attributes attributes = {{"axis", s.axis()}};
  const Dim& extent = s.call().operands[0].shape[s.axis()];
  if (s.op() == "cumsum") {
    s.Add("CumSum", {s.Converted(0, s.dtype()), ScalarTensor(DType::kInt64, s.axis())});
  } else if (s.op() == "sort") {
    s.Add("TopK", {s.Operand(), Shape{extent}},
          attributes.Set("largest", int64_t{s.attributes().GetBool("descending")}), 2);
  } else if (s.op() == "glu") {
    const auto half = [&](const Dim& start, const Dim& stop) {
      return s.Add("Slice", {s.Operand(), Shape{start}, Shape{stop}, IntVector({s.axis()})});
    };
    const Dim middle = s.call().result().shape[s.axis()];
    s.Add("Mul", {half(0, middle), s.Add("Sigmoid", {half(middle, extent)})});
  } else if (s.op().starts_with("arg")) {
    s.Add(OpTypeOf(s), s.Operands(),
          attributes.Set("keepdims", int64_t{s.attributes().GetBool("keepdim")}));
  } else {
    // Before opset 13 a softmax spans all axes from `axis` on.
    const bool last = Product(absl::MakeSpan(s.shape()).subspan(s.axis() + 1)) == 1;
    if (s.opset() < 13 && !last) return s.Unwritable();
    s.Add(OpTypeOf(s), s.Operands(), std::move(attributes));
  }
  return absl::OkStatus();
}

absl::Status SpellRows(Speller& s) {
  const int64_t rank = s.attributes().GetInt("rank", 1);
  const Shape row(s.shape().end() - rank, s.shape().end());
  if (!s.Has(1) && s.op() == "layer_norm" && rank == 1 && s.rank() == 3 &&
      s.shape()[1].is_static()) {
    return SpellSpatialNorm(s);
  }
  if (s.opset() < SynonymOfOp(s.op())->since) return SpellAsFused(s);
  if (!s.Has(1) && !IsStatic(row)) return s.Unwritable();
  s.Add(OpTypeOf(s),
        {s.Operand(), s.OperandOr(1, 1, row), s.Has(2) ? s.Operand(2) : Speller::Input()},
        EpsilonOf(s).Set("axis", -rank));
  return absl::OkStatus();
}

absl::Status SpellMatmul(Speller& s) {
  const bool transpose_a = ReadsTransposed(s.call(), 0);
  const bool transpose_b = ReadsTransposed(s.call(), 1);
  const bool needs_gemm =
      transpose_a || transpose_b || s.Prefers("Gemm") || (s.Has(2) && !s.Prefers("MatMul"));
  const bool integers = !IsFloat(s.dtype()) && !s.Prefers("Gemm");
  if (needs_gemm && !integers && s.rank() == 2 && s.rank(1) == 2) {
    Attributes attributes;
    if (transpose_a) attributes.Set("transA", int64_t{1});
    if (transpose_b) attributes.Set("transB", int64_t{1});
    s.Add("Gemm", s.Operands(), std::move(attributes));
    return absl::OkStatus();
  }
  const Speller::Input product =
      s.Add("MatMul", {Transposed(s, 0, transpose_a), Transposed(s, 1, transpose_b)});
  const int64_t transposed = (transpose_a ? 1 : 0) | (transpose_b ? 2 : 0);
  if ((transposed & ~s.attributes().GetInt(kTransposeAttribute)) == 0) s.RunsAsOne();
  if (!s.Has(2)) return absl::OkStatus();
  // Runtimes fuse a bias only if it is a vector.
  const Dim count = Product(s.shape(2));
  const bool vector = s.rank(2) > 1 && s.shape(2).back() == count;
  s.Add("Add", {product, vector ? NodeSequence::Operand{2, Shape{count}} : s.Operand(2)});
  return absl::OkStatus();
}

absl::Status SpellWindow(Speller& s) {
  if (IsChannelsLast(s.call())) return s.Unwritable();
  if (s.op() == "adaptive_avg_pool") return SpellAdaptivePool(s);
  if (s.op().starts_with("resize")) return SpellResize(s);
  if (s.op().ends_with("norm")) return SpellSpatialNorm(s);
  if (s.op() != "pad_edge") return SpellSlidingWindow(s);
  Ints pads(2 * s.rank());
  for (int i = 2; i < s.rank(); ++i) {
    const WindowAxis axis = WindowAlong(s.call(), i - 2);
    pads[i] = axis.pad_before;
    pads[s.rank() + i] = axis.pad_after;
  }
  const bool reflect = s.attributes().GetString("mode") == "reflect";
  s.Add("Pad", {s.Operand(), IntVector(pads)},
        {{"mode", std::string(reflect ? "reflect" : "edge")}});
  return absl::OkStatus();
}

}  // namespace tautomer::internal::onnx

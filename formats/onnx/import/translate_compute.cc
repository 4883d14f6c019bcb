#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "formats/onnx/import/operator_table.h"
#include "formats/onnx/synonyms.h"
#include "ir/elements.h"
#include "ir/shape.h"
#include "ir/status.h"

namespace tautomer::internal::onnx {
namespace {

std::string TableName(const Site& site) {
  return std::string(SynonymOfOpType(site.op_type())->info->name);
}

// Whether the inputs from `first` on are of one element type.
bool HasOneDType(const Site& site, size_t first = 0) {
  const std::vector<ValueId> inputs = site.Present();
  return std::all_of(inputs.begin() + first, inputs.end(),
                     [&](ValueId id) { return site.draft()[id].dtype == site.dtype(first); });
}

absl::Status CheckOneDType(const Site& site, size_t first = 0) {
  return HasOneDType(site, first) ? absl::OkStatus() : Invalid("its inputs differ in element type");
}

// The table's pow rounds its exponent to the type of its base, and ONNX's does not.
bool BaseHoldsExponents(const Site& site) {
  const std::optional<Floats> exponents = site.FloatsAt(1);
  const auto is_held = [&](double x) {
    return std::abs(x) < 0x1p53 && RoundTo(site.dtype(), x) == x;
  };
  return IsFloat(site.dtype()) && exponents && std::ranges::all_of(*exponents, is_held);
}

double Epsilon(const Site& site) { return site.attributes().GetFloat("epsilon", 1e-5F); }

// Whether the statistics are computed in f32, as they are by default.
bool StashesFloats(const Site& site) {
  return DTypeOfCode(site.attributes().GetInt("stash_type", 1)) == DType::kFloat32;
}

}  // namespace

absl::StatusOr<ValueId> TranslatePointwise(const Site& site) {
  std::string op = TableName(site);
  const std::vector<ValueId> operands = site.Present();
  if (op == "maximum" || op == "minimum") {
    if (operands.size() == 1) return site[0];
    if (operands.size() > 2) return Opaque();
  }
  if (op != "pow") {
    RETURN_IF_ERROR(CheckOneDType(site, op == "where" ? 1 : 0));
  } else if (!HasOneDType(site) && !BaseHoldsExponents(site)) {
    return Opaque();
  }
  const Attributes& given = site.attributes();
  if (site.op_type() == "Mod") op = given.GetBool("fmod") ? "fmod" : "remainder";
  if (op == "silu" && given.GetFloat("alpha", 1) != 1) return Opaque();
  Attributes attributes;
  for (const Synonym::Key& key : SynonymOfOpType(site.op_type())->keys) {
    attributes.Set(key.setting, given.Has(key.name) ? *given.Find(key.name) : key.fallback);
  }
  if (op == "div" && IsInteger(site.dtype())) attributes.Set("rounding_mode", std::string("trunc"));
  return site.Emit(std::move(op), operands, std::move(attributes));
}

absl::StatusOr<ValueId> TranslateCast(const Site& site) {
  const DType dtype = OutlineCast(site).front().dtype;
  if (dtype == site.dtype()) return site[0];
  // ONNX rounds on the way to 4 bits, where the table's cast truncates.
  if (dtype == DType::kInt4 || dtype == DType::kUint4) return Opaque();
  // Some exporters keep shapes in 32 bits. No extent is too large for that, even if it is a
  // product.
  for (const Size& size : dtype == DType::kInt32 ? site.SizesAt(0).value_or(Sizes()) : Sizes()) {
    if (site.draft().HasExtent(size))
      site.draft().algebra().AssumeAtLeast(SizeAlgebra::kMaxExtent, size);
  }
  return site.Emit("cast", {site[0]}, {}, Type{dtype, site.shape()});
}

absl::StatusOr<ValueId> TranslateClip(const Site& site) {
  RETURN_IF_ERROR(CheckOneDType(site));
  Attributes bounds;
  for (const auto& [input, name] : {std::pair{1, "min"}, {2, "max"}}) {
    if (!site.Has(input)) continue;
    const std::optional<Attribute> bound = site.ScalarAt(input);
    if (!bound) return Opaque();
    bounds.Set(name, *bound);
  }
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const bool ordered = bounds.GetFloat("min", -kInfinity) <= bounds.GetFloat("max", kInfinity);
  if (!ordered || bounds.empty()) return Opaque();
  return site.Emit("clamp", {site[0]}, std::move(bounds));
}

// The slope broadcasts from the last axis, whereas the table's is a vector along `axis`.
absl::StatusOr<ValueId> TranslatePrelu(const Site& site) {
  const Shape slope = site.shape(1);
  const Dim count = Product(slope);
  const auto along = std::ranges::find(slope, count);
  if (site.rank() == 0 || site.rank(1) > site.rank() || (count != 1 && along == slope.end())) {
    return Opaque();
  }
  const int64_t axis =
      count == 1 ? std::min(site.rank() - 1, 1) : site.rank() - (slope.end() - along);
  ASSIGN_OR_RETURN(const ValueId vector, site.View(site[1], {count}));
  return site.Emit("prelu", {site[0], vector}, {{"axis", axis}});
}

absl::StatusOr<ValueId> TranslateReduce(const Site& site) {
  const std::optional<Ints> given = site.IntsOf("axes", 1);
  const std::string op = TableName(site);
  const OperatorInfo& info = *FindOperator(op);
  if (!given || (info.kernel.on_integers == nullptr && !IsFloat(site.dtype()))) return Opaque();
  ASSIGN_OR_RETURN(Ints axes, site.Axes(*given, site.rank()));
  if (axes.empty()) {
    // Of one element, these give that element.
    const bool idle = op == "sum" || info.Has(kAverages) || info.Has(kPicksByOrder);
    if (site.rank() == 0 || site.attributes().GetBool("noop_with_empty_axes")) {
      return idle ? absl::StatusOr<ValueId>(site[0]) : Opaque();
    }
    axes = Ascending(site.rank());
  }
  const bool keep = site.attributes().GetBool("keepdims", true);
  return site.Emit(op, {site[0]}, {{"axes", std::move(axes)}, {"keepdim", keep}});
}

absl::StatusOr<ValueId> TranslateArgReduce(const Site& site) {
  if (site.attributes().GetBool("select_last_index") || site.rank() == 0) return Opaque();
  ASSIGN_OR_RETURN(const int64_t axis, site.AxisAttribute(0));
  const bool keep = site.attributes().GetBool("keepdims", true);
  return site.Emit(TableName(site), {site[0]}, {{"axis", axis}, {"keepdim", keep}});
}

// Before opset 13 this spans all axes from `axis` on.
absl::StatusOr<ValueId> TranslateSoftmax(const Site& site) {
  if (site.rank() == 0) return Opaque();
  ASSIGN_OR_RETURN(const int64_t axis, site.AxisAttribute(site.opset() < 13 ? 1 : -1));
  const Shape shape = site.shape();
  if (site.opset() < 13 && Product(absl::MakeSpan(shape).subspan(axis + 1)) != 1) return Opaque();
  return site.Emit(TableName(site), {site[0]}, {{"axis", axis}});
}

absl::StatusOr<ValueId> TranslateCumSum(const Site& site) {
  const std::optional<Ints> given = site.IntsAt(1);
  if (!given || given->size() != 1 || site.attributes().GetBool("exclusive") ||
      site.attributes().GetBool("reverse")) {
    return Opaque();
  }
  ASSIGN_OR_RETURN(const int64_t axis, site.Axis(given->front(), site.rank()));
  return site.Emit("cumsum", {site[0]}, {{"axis", axis}});
}

absl::StatusOr<ValueId> TranslateRowNorm(const Site& site) {
  ASSIGN_OR_RETURN(const int64_t axis, site.AxisAttribute(-1));
  const Shape shape = site.shape();
  const Shape row(shape.begin() + axis, shape.end());
  // The parameters may also broadcast, which the table's do not.
  const bool plain = site.shape(1) == row && (!site.Has(2) || site.shape(2) == row);
  if (!plain || !StashesFloats(site) || !HasOneDType(site)) return Opaque();
  return site.Emit(TableName(site), site.Present(),
                   {{"rank", site.rank() - axis}, {"eps", Epsilon(site)}});
}

absl::StatusOr<ValueId> TranslateChannelNorm(const Site& site) {
  if (site.rank() < 2 || !StashesFloats(site) || !HasOneDType(site)) return Opaque();
  Attributes attributes = {{"eps", Epsilon(site)}};
  if (site.op_type() == "InstanceNormalization") {
    return site.Emit("instance_norm", site.Present(), std::move(attributes));
  }
  if (site.op_type() == "GroupNormalization") {
    // Until opset 21 its parameters were per group.
    if (site.opset() < 21) return Opaque();
    attributes.Set("groups", site.attributes().GetInt("num_groups"));
    return site.Emit("group_norm", site.Present(), std::move(attributes));
  }
  // Until opset 14, further outputs were what asked for training.
  if (site.attributes().GetBool("training_mode") || site.node().outputs.size() > 1) return Opaque();
  attributes.Set("axis", int64_t{1});
  return site.Emit("batch_norm", {site[0], site[3], site[4], site[1], site[2]},
                   std::move(attributes));
}

absl::StatusOr<ValueId> TranslateMatmul(const Site& site) {
  RETURN_IF_ERROR(CheckOneDType(site));
  return site.Emit("matmul", site.Present());
}

absl::StatusOr<ValueId> TranslateGemm(const Site& site) {
  RETURN_IF_ERROR(CheckOneDType(site));
  const Attributes& given = site.attributes();
  if (site.rank() != 2 || site.rank(1) != 2 || given.GetFloat("alpha", 1) != 1 ||
      (site.Has(2) && given.GetFloat("beta", 1) != 1)) {
    return Opaque();
  }
  const bool transpose_a = given.GetBool("transA");
  const bool transpose_b = given.GetBool("transB");
  if (!transpose_a && !transpose_b) return site.Emit(site.Has(2) ? "addmm" : "mm", site.Present());
  if (!transpose_a && (!site.Has(2) || site.shape(2) == Shape{site.shape(1)[0]})) {
    return site.Emit("linear", site.Present());
  }
  Attributes flags;
  if (transpose_a) flags.Set("transpose_a", true);
  if (transpose_b) flags.Set("transpose_b", true);
  return site.Emit("matmul", site.Present(), std::move(flags));
}

}  // namespace tautomer::internal::onnx

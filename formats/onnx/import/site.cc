#include "formats/onnx/import/site.h"

#include <algorithm>
#include <utility>

#include "formats/onnx/export/spelling.h"
#include "formats/onnx/import/fold_sizes.h"
#include "ir/elements.h"
#include "ir/infer.h"
#include "ir/operators.h"
#include "ir/shape.h"
#include "ir/status.h"

namespace tautomer::internal::onnx {
namespace {

bool HasEmptyTensor(absl::Span<const Type> types) {
  return std::ranges::any_of(types, [](const Type& type) { return Count(type) == 0; });
}

}  // namespace

std::vector<ValueId> Site::Present() const {
  std::vector<ValueId> present;
  for (const std::optional<ValueId>& input : inputs_) {
    if (input) present.push_back(*input);
  }
  return present;
}

std::optional<Tensor> Site::ConstantAt(size_t input) const {
  return Has(input) ? draft_.ConstantOf((*this)[input], kMaxTableElements) : std::nullopt;
}

std::optional<Ints> Site::IntsAt(size_t input) const {
  const std::optional<Tensor> tensor = ConstantAt(input);
  return tensor && !IsFloat(dtype(input)) ? std::optional(ToInts(*tensor)) : std::nullopt;
}

std::optional<Floats> Site::FloatsAt(size_t input) const {
  const std::optional<Tensor> tensor = ConstantAt(input);
  return tensor ? std::optional(ToDoubles(*tensor)) : std::nullopt;
}

std::optional<Attribute> Site::ScalarAt(size_t input) const {
  const std::optional<Tensor> tensor = ConstantAt(input);
  // An attribute cannot hold every u64.
  if (!tensor || tensor->size() != 1 || dtype(input) == DType::kUint64) return std::nullopt;
  return IsFloat(dtype(input)) ? Attribute(ToDoubles(*tensor)[0]) : Attribute(ToInts(*tensor)[0]);
}

std::optional<Sizes> Site::SizesAt(size_t input) const {
  return Has(input) ? draft_.SizesOf((*this)[input]) : std::nullopt;
}

std::optional<Extents> Site::ExtentsAt(size_t input) const {
  const std::optional<Sizes> sizes = SizesAt(input);
  if (!sizes) return std::nullopt;
  SizeAlgebra& algebra = draft_.algebra();
  Extents extents;
  for (const Size& size : *sizes) {
    // Only a Reshape makes anything of a negative size.
    if (op_type() != "Reshape") algebra.AssumeAtLeast(size, 0);
    extents.push_back(size.number() || algebra.AtLeast(size, 0) ? algebra.ToDim(size)
                                                                : std::nullopt);
  }
  return extents;
}

std::optional<Ints> Site::IntsOf(absl::string_view attribute, size_t input) const {
  if (Has(input)) return IntsAt(input);
  const absl::Span<const int64_t> values = attributes().GetInts(attribute);
  return Ints(values.begin(), values.end());
}

absl::StatusOr<int64_t> Site::Axis(int64_t axis, int64_t rank) const {
  if (axis < -rank || axis >= rank) {
    return Invalid("the axis ", axis, " is out of range for rank ", rank);
  }
  return axis < 0 ? axis + rank : axis;
}

absl::StatusOr<int64_t> Site::AxisAttribute(int64_t fallback) const {
  return Axis(attributes().GetInt("axis", fallback), rank());
}

absl::StatusOr<Ints> Site::Axes(Ints axes, int64_t rank) const {
  for (int64_t& axis : axes) {
    ASSIGN_OR_RETURN(axis, Axis(axis, rank));
  }
  std::ranges::sort(axes);
  // Runtimes differ on whether an axis may be named twice.
  if (std::ranges::adjacent_find(axes) != axes.end()) return Opaque();
  return axes;
}

absl::StatusOr<ValueId> Site::Emit(std::string op, std::vector<ValueId> operands,
                                   Attributes attributes, std::optional<Type> type) const {
  Node step{std::move(op), std::move(operands), std::move(attributes)};
  step.origin = index_;
  step.spelling = op_type();
  Call call = draft_.CallOf(step);
  if (type) {
    call.results = {*std::move(type)};
  } else {
    ASSIGN_OR_RETURN(call.results, InferResults(call));
  }
  if (!std::ranges::all_of(call.results, [&](const Type& t) { return draft_.Fits(t.shape); })) {
    return Opaque();
  }
  RETURN_IF_ERROR(CheckCall(call));

  if (const std::optional<ValueId> constant = draft_.Fold(call, step.operands)) return *constant;
  std::optional<std::vector<Sizes>> sizes = FoldSizes(draft_, call, step.operands);
  if (sizes && std::ranges::all_of(*sizes, [](const Sizes& s) { return AllKnown(s); })) {
    const auto first = static_cast<ValueId>(draft_.size());
    for (size_t i = 0; i < sizes->size(); ++i) draft_.AddSizes(call.results[i], (*sizes)[i]);
    return first;
  }

  if (HasForm(call.op, Form::kFixed) || HasEmptyTensor(call.operands) ||
      HasEmptyTensor(call.results) || !Spell(call, opset(), op_type()).ok()) {
    return Opaque();
  }
  std::vector<Fact> results;
  for (size_t i = 0; i < call.results.size(); ++i) {
    results.push_back({.dtype = call.results[i].dtype, .shape = call.results[i].shape});
    if (sizes) results.back().sizes = std::move((*sizes)[i]);
  }
  return draft_.AddStep(std::move(step), std::move(results));
}

absl::StatusOr<ValueId> Site::View(ValueId value, Shape shape) const {
  const Type type = draft_[value].type();
  if (type.shape == shape) return value;
  return Emit("view", {value}, {}, WithShape(type, std::move(shape)));
}

}  // namespace tautomer::internal::onnx

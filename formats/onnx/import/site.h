// One ONNX node while it is imported: its inputs as far as they are known, and the means to say
// what it computes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "formats/onnx/import/draft.h"
#include "formats/onnx/model.h"

namespace tautomer::internal::onnx {

// The status for a node that may be right, but that the table's operators cannot express.
inline absl::Status Opaque() { return absl::UnimplementedError("no operator of the table"); }

class Site {
 public:
  Site(Draft& draft, const Model& model, int64_t index, std::vector<std::optional<ValueId>> inputs)
      : draft_(draft), model_(model), index_(index), inputs_(std::move(inputs)) {}

  Draft& draft() const { return draft_; }
  const Model& model() const { return model_; }
  int64_t index() const { return index_; }
  const Operation& node() const { return model_.nodes[index_]; }
  const std::string& op_type() const { return node().op_type; }
  const Attributes& attributes() const { return node().attributes; }
  int64_t opset() const { return model_.opset; }

  size_t size() const { return inputs_.size(); }
  bool Has(size_t input) const { return input < size() && inputs_[input].has_value(); }
  // The inputs that are not left out.
  std::vector<ValueId> Present() const;

  // These need an input that is present. Adding to the draft invalidates a Fact.
  ValueId operator[](size_t input) const { return *inputs_[input]; }
  const Fact& fact(size_t input) const { return draft_[(*this)[input]]; }
  DType dtype(size_t input = 0) const { return fact(input).dtype; }
  // These need its shape to be known as well.
  Shape shape(size_t input = 0) const { return *fact(input).shape; }
  int rank(size_t input = 0) const { return static_cast<int>(fact(input).shape->size()); }

  // Each gives nothing for an input that is left out, or is no small constant.
  std::optional<Tensor> ConstantAt(size_t input) const;
  std::optional<Ints> IntsAt(size_t input) const;
  std::optional<Floats> FloatsAt(size_t input) const;
  // The one element of such a constant, as an integer or a float.
  std::optional<Attribute> ScalarAt(size_t input) const;
  std::optional<Sizes> SizesAt(size_t input) const;
  // Those sizes as extents. One that is no number and may be negative is unknown.
  std::optional<Extents> ExtentsAt(size_t input) const;
  // A list that is an attribute in old opsets and an input in new ones. Empty if left out.
  std::optional<Ints> IntsOf(absl::string_view attribute, size_t input) const;

  // An axis of a tensor of that rank, counted from the front.
  absl::StatusOr<int64_t> Axis(int64_t axis, int64_t rank) const;
  // The attribute `axis`, as an axis of the first input.
  absl::StatusOr<int64_t> AxisAttribute(int64_t fallback) const;
  // The same for distinct axes, in ascending order.
  absl::StatusOr<Ints> Axes(Ints axes, int64_t rank) const;

  // Applies an operator of the table, folding it if possible, and returns the first result; any
  // others follow it. Gives Unimplemented for a call that the model's opset could not spell again.
  absl::StatusOr<ValueId> Emit(std::string op, std::vector<ValueId> operands,
                               Attributes attributes = {}, std::optional<Type> type = {}) const;
  absl::StatusOr<ValueId> View(ValueId value, Shape shape) const;

 private:
  Draft& draft_;
  const Model& model_;
  int64_t index_;
  std::vector<std::optional<ValueId>> inputs_;
};

}  // namespace tautomer::internal::onnx

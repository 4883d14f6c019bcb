// Builds one NodeSequence.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "formats/onnx/export/spelling.h"

namespace tautomer::internal::onnx {

class Speller {
 public:
  using Input = NodeSequence::Input;

  Speller(const Call& call, int64_t opset, absl::string_view preferred)
      : call_(call), opset_(opset), preferred_(preferred) {}

  const Call& call() const { return call_; }
  const std::string& op() const { return call_.op; }
  const Attributes& attributes() const { return call_.attributes; }
  int64_t axis() const { return attributes().GetInt("axis"); }
  int64_t opset() const { return opset_; }
  bool Prefers(absl::string_view op_type) const { return preferred_ == op_type; }
  bool Has(size_t operand) const { return operand < call_.operands.size(); }
  const Shape& shape(size_t operand = 0) const { return call_.operands[operand].shape; }
  int rank(size_t operand = 0) const { return call_.operands[operand].rank(); }
  // Of the result.
  DType dtype() const { return call_.result().dtype; }

  static Input Operand(size_t index = 0) { return NodeSequence::Operand{index}; }
  std::vector<Input> Operands() const;
  Input Viewed(size_t operand, Shape shape);
  // The operand, converted to `dtype` if it is of another type.
  Input Converted(size_t operand, DType dtype);
  // The operand, or `fill` in that shape if it is left out.
  Input OperandOr(size_t operand, double fill, const Shape& shape) const;
  // A scalar of the result's type.
  Input Scalar(const Attribute& number) const;

  Input Add(std::string op_type, std::vector<Input> inputs, Attributes attributes = {},
            size_t outputs = 1);
  Input Cast(Input input, DType dtype);
  Input Reduce(const std::string& op_type, Input input, const Ints& axes, bool keep);
  // Says which shape the last step gives.
  void Gives(Shape shape);
  void RunsAsOne() { spelling_.runs_as_one = true; }

  // The error for a call that cannot be written.
  absl::Status Unwritable() const;
  NodeSequence Take() && { return std::move(spelling_); }

 private:
  const Call& call_;
  int64_t opset_;
  absl::string_view preferred_;
  NodeSequence spelling_;
};

// spell_movement.cc
absl::Status SpellMove(Speller& s);
absl::Status SpellExpand(Speller& s);
absl::Status SpellSlice(Speller& s);
absl::Status SpellSplit(Speller& s);
absl::Status SpellCat(Speller& s);
absl::Status SpellPad(Speller& s);
absl::Status SpellIndexed(Speller& s);

// spell_pointwise.cc
absl::Status SpellPointwise(Speller& s);
absl::Status SpellChannel(Speller& s);
absl::Status SpellQuantization(Speller& s);
absl::Status SpellFormula(Speller& s, absl::string_view formula);
// A GELU or a norm that the opset lacks, in the nodes that ONNX Runtime fuses again.
absl::Status SpellAsFused(Speller& s);

// spell_compute.cc
absl::Status SpellReduce(Speller& s);
absl::Status SpellAlongAxis(Speller& s);
absl::Status SpellRows(Speller& s);
absl::Status SpellMatmul(Speller& s);
absl::Status SpellWindow(Speller& s);

// Pads that come before and after each axis in turn, in ONNX's order: all before, then all after.
Ints FrontsThenBacks(absl::Span<const int64_t> pads);

}  // namespace tautomer::internal::onnx

#include "formats/onnx/export/speller.h"

#include <utility>

#include "formats/onnx/literals.h"
#include "formats/onnx/markers.h"
#include "formats/onnx/model.h"
#include "ir/operators.h"
#include "ir/shape.h"
#include "ir/status.h"

namespace tautomer::internal::onnx {
namespace {

absl::Status SpellRange(Speller& s) {
  const Type& type = s.call().result();
  if (type.rank() != 1 || !IsStatic(type.shape)) return s.Unwritable();
  const Speller::Input counts = s.Add("Range", {ScalarTensor(DType::kInt64, int64_t{0}),
                                                ScalarTensor(DType::kInt64, type.shape[0].factor()),
                                                ScalarTensor(DType::kInt64, int64_t{1})});
  const std::vector<Setting> settings = SettingsOf(*FindOperator(s.op()), s.attributes());
  s.Add("Add", {s.Scalar(settings[0].value),
                s.Add("Mul", {s.Cast(counts, type.dtype), s.Scalar(settings[1].value)})});
  return absl::OkStatus();
}

absl::Status SpellScaledProduct(Speller& s) {
  if (!s.Has(4)) return s.Unwritable();
  const Speller::Input sums =
      s.Add("MatMulInteger", {s.Operand(0), s.Operand(1), s.Operand(2), s.Operand(3)});
  const Speller::Input scaled = s.Add("Mul", {s.Cast(sums, s.dtype()), s.Operand(4)});
  if (s.Has(5)) s.Add("Add", {scaled, s.Operand(5)});
  return absl::OkStatus();
}

absl::Status SpellByForm(Speller& s) {
  const OperatorInfo* info = FindOperator(s.op());
  if (s.attributes().Has(kFormulaAttribute))
    return SpellFormula(s, s.attributes().GetString(kFormulaAttribute));
  if (HasTrait(s.op(), kReadsCodes) || HasTrait(s.op(), kWritesCodes)) return SpellQuantization(s);
  if (s.op() == kScaledProductOp) return SpellScaledProduct(s);
  if (s.op() == "arange") return SpellRange(s);
  switch (info == nullptr ? Form::kFixed : info->form) {
    case Form::kView:
      return absl::OkStatus();
    case Form::kMove:
      return SpellMove(s);
    case Form::kExpand:
      return SpellExpand(s);
    case Form::kSlice:
      return SpellSlice(s);
    case Form::kSplit:
      return SpellSplit(s);
    case Form::kCat:
      return SpellCat(s);
    case Form::kPad:
      return SpellPad(s);
    case Form::kTake:
      return SpellIndexed(s);
    case Form::kPointwise:
      return SpellPointwise(s);
    case Form::kChannel:
      return SpellChannel(s);
    case Form::kReduce:
      return SpellReduce(s);
    case Form::kAlongAxis:
      return info->Has(kOverhead) ? SpellIndexed(s) : SpellAlongAxis(s);
    case Form::kRows:
      return SpellRows(s);
    case Form::kMatmul:
      return SpellMatmul(s);
    case Form::kWindow:
      return SpellWindow(s);
    default:
      return s.Unwritable();
  }
}

}  // namespace

absl::StatusOr<NodeSequence> Spell(const Call& call, int64_t opset, absl::string_view preferred) {
  Speller speller(call, opset, preferred);
  RETURN_IF_ERROR(SpellByForm(speller));
  return std::move(speller).Take();
}

std::vector<Speller::Input> Speller::Operands() const {
  std::vector<Input> inputs;
  inputs.reserve(call_.operands.size());
  for (size_t i = 0; Has(i); ++i) inputs.push_back(Operand(i));
  return inputs;
}

Speller::Input Speller::Viewed(size_t operand, Shape shape) {
  spelling_.reshapes_data |= shape != this->shape(operand);
  return NodeSequence::Operand{operand, std::move(shape)};
}

Speller::Input Speller::Converted(size_t operand, DType dtype) {
  return call_.operands[operand].dtype == dtype ? Operand(operand) : Cast(Operand(operand), dtype);
}

Speller::Input Speller::OperandOr(size_t operand, double fill, const Shape& shape) const {
  if (Has(operand)) return Operand(operand);
  return FromDoubles({dtype(), shape}, Floats(Product(shape).factor(), fill));
}

Speller::Input Speller::Scalar(const Attribute& number) const {
  return ScalarTensor(dtype(), number);
}

Speller::Input Speller::Add(std::string op_type, std::vector<Input> inputs, Attributes attributes,
                            size_t outputs) {
  while (!inputs.empty() && std::holds_alternative<std::monostate>(inputs.back()))
    inputs.pop_back();
  spelling_.steps.push_back(
      {std::move(op_type), std::move(inputs), std::move(attributes), outputs});
  return NodeSequence::Earlier{spelling_.steps.size() - 1};
}

Speller::Input Speller::Cast(Input input, DType dtype) {
  return Add("Cast", {std::move(input)}, {{"to", int64_t{CodeOfDType(dtype)}}});
}

Speller::Input Speller::Reduce(const std::string& op_type, Input input, const Ints& axes,
                               bool keep) {
  Attributes attributes = {{"keepdims", int64_t{keep}}};
  if (opset_ >= (op_type == "ReduceSum" ? 13 : 18)) {
    return Add(op_type, {std::move(input), IntVector(axes)}, std::move(attributes));
  }
  return Add(op_type, {std::move(input)}, attributes.Set("axes", axes));
}

void Speller::Gives(Shape shape) {
  if (shape == call_.result().shape) return;
  spelling_.shape = std::move(shape);
  spelling_.reshapes_data = true;
}

absl::Status Speller::Unwritable() const {
  return absl::UnimplementedError(
      absl::StrCat("this ", op(), " cannot be written in ONNX opset ", opset_));
}

Ints FrontsThenBacks(absl::Span<const int64_t> pads) {
  Ints result(pads.size());
  for (size_t i = 0; i < pads.size(); ++i) result[i / 2 + (i % 2) * pads.size() / 2] = pads[i];
  return result;
}

}  // namespace tautomer::internal::onnx

#include "ir/infer.h"

#include <algorithm>

#include "ir/infer_forms.h"
#include "ir/operators.h"
#include "ir/shape.h"
#include "ir/status.h"

namespace tautomer::internal {
namespace {

absl::Status CheckOperands(const Call& call, const OperatorInfo& info) {
  const auto count = static_cast<int>(call.operands.size());
  if (count < info.min_operands) {
    return Invalid(call.op, " needs at least ", info.min_operands, " operands, got ", count);
  }
  if (count > info.max_operands) {
    return Invalid(call.op, " takes at most ", info.max_operands, " operands, got ", count);
  }
  if (info.form != Form::kFixed &&
      std::ranges::count(call.operands, DType::kUnknown, &Type::dtype)) {
    return absl::UnimplementedError(absl::StrCat(call.op, " of a value of unknown type"));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Shape>> ResultShapes(const Call& call, const OperatorInfo& info) {
  if (info.form == Form::kSplit) return SplitShapes(call);
  const auto infer = [&]() -> absl::StatusOr<Shape> {
    switch (info.form) {
      case Form::kView:
        return ViewShape(call);
      case Form::kMove:
        return MoveShape(call);
      case Form::kExpand:
        return ExpandShape(call);
      case Form::kSlice:
        return SliceShape(call);
      case Form::kCat:
        return CatShape(call);
      case Form::kPad:
        return PadShape(call);
      case Form::kTake:
        return TakeShape(call);
      case Form::kPointwise:
        return PointwiseShape(call);
      case Form::kChannel:
        return ChannelShape(call);
      case Form::kReduce:
        return ReduceShape(call);
      case Form::kAlongAxis:
        return AlongAxisShape(call);
      case Form::kRows:
        return RowsShape(call);
      case Form::kMatmul:
        return MatmulShape(call);
      case Form::kWindow:
        return WindowShape(call);
      default:
        return StatedShape(call);
    }
  };
  ASSIGN_OR_RETURN(Shape shape, infer());
  return std::vector<Shape>{std::move(shape)};
}

absl::Status NeedsStatedType(const Call& call) {
  return absl::FailedPreconditionError(absl::StrCat(call.op, " needs its result type stated"));
}

absl::StatusOr<Type> ResultElements(const Call& call, const OperatorInfo& info) {
  if (info.Has(kPredicate)) return Type{DType::kBool};
  if (info.Has(kRanks)) return Type{DType::kInt64};
  if (call.op == "dequantize") return Type{DType::kFloat32};
  if (call.op == "cast" || call.op == "quantize" || call.operands.empty()) {
    return NeedsStatedType(call);
  }
  return call.operands[call.op == "where" ? 1 : 0];
}

absl::Status CheckElements(const Call& call, const OperatorInfo& info, const Type& result) {
  if (result.dtype == DType::kUnknown) {
    return absl::UnimplementedError(absl::StrCat(call.op, " with a result of unknown type"));
  }
  if (info.form == Form::kCat) {
    const auto same = [&](const Type& operand) { return operand.dtype == result.dtype; };
    if (std::ranges::all_of(call.operands, same)) return absl::OkStatus();
    return absl::UnimplementedError(absl::StrCat(call.op, " of different element types"));
  }
  const bool copies = info.Has(kCopies) || info.Has(kPicksByOrder) || info.form == Form::kPad;
  if (copies && result.dtype != call.operands[0].dtype) {
    return Invalid(call.op, " of ", ToString(call.operands[0].dtype), " cannot give ",
                   ToString(result.dtype));
  }
  const bool reads_codes = info.Has(kReadsCodes);
  const bool writes_codes = info.Has(kWritesCodes);
  if (!reads_codes && !writes_codes) return absl::OkStatus();
  const auto fits = [](DType dtype, bool codes) {
    return codes ? IsInteger(dtype) : IsFloat(dtype);
  };
  if (!fits(call.operands[0].dtype, reads_codes) || !fits(result.dtype, writes_codes)) {
    return absl::UnimplementedError(absl::StrCat(
        call.op, " from ", ToString(call.operands[0].dtype), " to ", ToString(result.dtype)));
  }
  if (call.operands.size() == 1 && !call.attributes.Has("scale")) {
    return Invalid(call.op, " needs the attribute `scale`");
  }
  for (const char* code : {"zero_point", "input_zero_point", "quant_min", "quant_max"}) {
    if (!std::get_if<double>(call.attributes.Find(code))) continue;
    return absl::UnimplementedError(absl::StrCat(call.op, " needs an integer for `", code, "`"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Type>> InferResults(const Call& call) {
  if (!call.results.empty()) return InferResults({call.op, call.attributes, call.operands});
  const OperatorInfo* info = FindOperator(call.op);
  if (info == nullptr) return NeedsStatedType(call);
  RETURN_IF_ERROR(CheckOperands(call, *info));
  ASSIGN_OR_RETURN(std::vector<Shape> shapes, ResultShapes(call, *info));
  ASSIGN_OR_RETURN(const Type elements, ResultElements(call, *info));
  std::vector<Type> types;
  types.reserve(shapes.size());
  for (Shape& shape : shapes) types.push_back(WithShape(elements, std::move(shape)));
  return types;
}

absl::Status CheckCall(const Call& call) {
  const OperatorInfo* info = FindOperator(call.op);
  if (info == nullptr) return absl::OkStatus();
  RETURN_IF_ERROR(CheckOperands(call, *info));
  if (info->form == Form::kFixed) return absl::OkStatus();
  if (call.results.empty()) return Invalid(call.op, " needs a result");
  for (const Type& result : call.results) RETURN_IF_ERROR(CheckElements(call, *info, result));
  ASSIGN_OR_RETURN(const std::vector<Shape> shapes, ResultShapes(call, *info));
  if (shapes.size() != call.results.size()) {
    return Invalid(call.op, " has ", shapes.size(), " results, got ", call.results.size());
  }
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Shape& stated = call.results[i].shape;
    if (shapes[i] == stated) continue;
    return Mismatch(shapes[i], stated, call.op, " gives the shape ", Describe(shapes[i]), ", not ",
                    Describe(stated));
  }
  return absl::OkStatus();
}

absl::StatusOr<Shape> Broadcast(absl::Span<const Shape> shapes) {
  Shape result;
  for (const Shape& shape : shapes) {
    if (shape.size() > result.size())
      result.insert(result.begin(), shape.size() - result.size(), 1);
    for (size_t i = 0; i < shape.size(); ++i) {
      Dim& dim = result[result.size() - shape.size() + i];
      if (dim == 1) dim = shape[i];
      if (shape[i] == 1 || shape[i] == dim) continue;
      return Mismatch({dim}, {shape[i]}, "the shapes ", Describe(result), " and ", Describe(shape),
                      " do not broadcast");
    }
  }
  return result;
}

absl::StatusOr<Shape> StatedShape(const Call& call) {
  if (call.results.empty()) return NeedsStatedType(call);
  return call.result().shape;
}

absl::StatusOr<Dim> SumAlong(const Call& call, size_t axis, absl::Span<const Dim> terms) {
  std::optional<Dim> sum = 0;
  for (const Dim& term : terms) sum = sum ? sum->Plus(term) : sum;
  const bool stated = !call.results.empty() && axis < call.result().shape.size();
  return sum || IsStatic(terms) || !stated ? Provable(call, sum) : call.result().shape[axis];
}

absl::StatusOr<int> AxisOf(const Call& call, int rank) {
  if (!std::get_if<int64_t>(call.attributes.Find("axis"))) {
    return Invalid(call.op, " needs the integer attribute `axis`");
  }
  const int64_t axis = call.attributes.GetInt("axis");
  if (axis < 0 || axis >= rank) {
    return Invalid(call.op, " needs an axis from 0 to ", rank - 1, ", got ", axis);
  }
  return static_cast<int>(axis);
}

absl::StatusOr<Dim> Provable(const Call& call, std::optional<Dim> extent) {
  if (extent) return *extent;
  const auto is_static = [](const Type& type) { return IsStatic(type.shape); };
  if (std::ranges::all_of(call.operands, is_static)) {
    return Invalid(call.op, " does not fit the shape ", Describe(call.operands[0].shape));
  }
  return absl::UnimplementedError(absl::StrCat(call.op, " gives a size that is not a product"));
}

}  // namespace tautomer::internal

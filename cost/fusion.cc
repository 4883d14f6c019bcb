#include "cost/fusion.h"

#include "ir/operators.h"
#include "ir/shape.h"

namespace tautomer::internal {
namespace {

bool HasWeight(const Call& core) { return core.op == "conv" || HasForm(core.op, Form::kMatmul); }

// Whether a kernel takes this operand in floating point, as it does a bias or a norm's weight.
bool IsParameter(const Call& core, size_t operand) {
  if (HasWeight(core)) return operand == 2;
  return operand > 0 && (HasForm(core.op, Form::kRows) || HasForm(core.op, Form::kChannel) ||
                         HasForm(core.op, Form::kWindow));
}

bool IsPerOutputChannel(const Call& core, const Call& dequantize) {
  const Shape& weight = core.operands[1].shape;
  size_t axis = core.attributes.GetBool("transposed") ? 1 : 0;
  if (core.op != "conv") {
    const bool rows = core.op == "linear" || core.attributes.GetBool("transpose_b");
    axis = weight.size() - (rows ? 2 : 1);
  }
  const absl::Span<const Dim> shape = dequantize.operands[0].shape;
  const auto own = static_cast<size_t>(dequantize.attributes.GetInt("axis"));
  return shape[own] == weight[axis] &&
         Product(shape.first(own)) == Product(absl::MakeSpan(weight).first(axis));
}

}  // namespace

bool RoundsOnCodes(absl::string_view op) {
  return !HasTrait(op, kCopies) && !HasTrait(op, kClamps) && !HasTrait(op, kPicksByOrder) &&
         !HasTrait(op, kOverhead);
}

std::optional<Fusion> Fuse(const Call& core, absl::Span<const Call* const> dequantizes,
                           OperandOrigins operands, const Call* activation, const Call& quantize) {
  if (!IsPerTensor(quantize) || core.results.size() != 1 || core.op == "dequantize") {
    return std::nullopt;
  }
  Fusion fusion{.activation = activation == nullptr ? absl::string_view() : activation->op,
                .output = GridOf(quantize)};
  bool reads_codes = false;
  for (size_t i = 0; i < dequantizes.size(); ++i) {
    const Call* dequantize = dequantizes[i];
    const bool parameter = operands.IsConstant(i) && IsParameter(core, i);
    fusion.types.push_back(
        (dequantize == nullptr ? core.operands[i] : dequantize->operands[0]).dtype);
    if (dequantize == nullptr) {
      if (IsFloat(core.operands[i].dtype) && !parameter) return std::nullopt;
    } else if (IsPerTensor(*dequantize)) {
      reads_codes = true;
      fusion.same_parameters &=
          GridOf(*dequantize) == fusion.output && fusion.types.back() == quantize.result().dtype;
    } else if (!parameter && !(i == 1 && operands.IsConstant(i) && HasWeight(core) &&
                               IsPerOutputChannel(core, *dequantize))) {
      return std::nullopt;
    }
  }
  fusion.types.push_back(quantize.result().dtype);
  return reads_codes ? std::optional(fusion) : std::nullopt;
}

}  // namespace tautomer::internal

#include "ir/agreement.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/elements.h"
#include "ir/interpreter.h"
#include "ir/interpreter/arithmetic.h"
#include "ir/operators.h"

namespace tautomer::internal {
namespace {

// A longer sum of floats drifts with the order of its terms.
constexpr int64_t kLongestFoldedSum = int64_t{1} << 16;
// How much smaller than its terms a result may be before their rounding shows in it.
constexpr double kMostCancellation = 64;

// The kinds of element that some tensors hold.
struct Census {
  explicit Census(absl::Span<const Tensor> tensors) {
    for (const Tensor& tensor : tensors) {
      const DType dtype = tensor.type().dtype;
      for (const double value : ToDoubles(tensor)) {
        const double size = std::abs(value);
        nan |= std::isnan(value);
        infinite |= std::isinf(value);
        zero |= value == 0;
        negative_zero |= value == 0 && std::signbit(value);
        subnormal |= value != 0 && size < std::numeric_limits<float>::min();
        huge_integer |= !IsFloat(dtype) && size >= 0x1p53;
        largest = std::max(largest, size);
        smallest = std::min(smallest, size);
      }
    }
  }

  bool nan = false;
  bool infinite = false;
  bool zero = false;
  bool negative_zero = false;
  bool subnormal = false;
  // Some runtimes take integers through doubles.
  bool huge_integer = false;
  double largest = 0;
  double smallest = std::numeric_limits<double>::infinity();
};

bool AgreeOnSpecialValues(const Call& call, const Census& in, const Census& out) {
  if (in.nan || out.nan || (out.infinite && !in.infinite)) return false;
  const bool ieee = HasTrait(call.op, kPredicate) || HasTrait(call.op, kIeee) ||
                    call.op == "cast" || call.op == "full";
  if (!ieee && in.negative_zero && out.zero) return false;
  const bool chooses = call.op == "where" || call.op == "masked_fill";
  if (!ieee && !chooses && (in.infinite || in.subnormal || out.subnormal)) return false;
  const bool keeps_bits = chooses || HasTrait(call.op, kPredicate) ||
                          (call.op == "cast" && !IsFloat(call.result().dtype));
  const bool is_unsigned = std::ranges::count(call.operands, DType::kUint64, &Type::dtype) != 0;
  return !(in.huge_integer || out.huge_integer) || (keeps_bits && !is_unsigned);
}

bool IsStableSum(const Call& call, absl::Span<const Tensor> operands, double largest_result) {
  std::vector<Tensor> magnitudes;
  for (const Tensor& operand : operands) {
    Floats sizes = ToDoubles(operand);
    for (double& size : sizes) size = std::abs(size);
    magnitudes.push_back(FromDoubles(operand.type(), sizes));
  }
  const absl::StatusOr<std::vector<Tensor>> bound = Evaluate(call, magnitudes);
  const double largest = bound.ok() ? Census(*bound).largest : INFINITY;
  // A norm squares its terms.
  return largest < 0x1p60 && largest <= kMostCancellation * largest_result &&
         operands[0].size() <= kLongestFoldedSum * bound->front().size();
}

}  // namespace

bool IsExact(Call call, absl::Span<const Tensor> operands, const Tensor& result) {
  const bool truncates = call.op == "cast" && !IsFloat(call.result().dtype);
  std::vector<Tensor> wide;
  for (Type& type : call.operands) {
    wide.push_back(CastTo(operands[wide.size()], type.dtype = DType::kFloat64));
  }
  call.results[0].dtype = DType::kFloat64;
  const absl::StatusOr<std::vector<Tensor>> exact = Evaluate(call, wide);
  return exact.ok() && std::ranges::equal(ToDoubles(exact->front()), ToDoubles(result), {},
                                          [&](double x) { return truncates ? std::trunc(x) : x; });
}

bool RuntimesAgree(const Call& call, absl::Span<const Tensor> operands, const Tensor& result) {
  if (call.op == "take_nd") return true;
  std::vector<Tensor> given(operands.begin(), operands.end());
  for (const char* name : {"other", "value"}) {
    if (call.attributes.Has(name))
      given.push_back(ScalarAttribute(call.attributes, name, DType::kFloat64));
  }
  const Census in(given);
  const Census out({result});
  if (!AgreeOnSpecialValues(call, in, out)) return false;
  const DType dtype = result.type().dtype;
  // PyTorch may wrap a scalar to the type of the integers that it is compared with.
  if (dtype == DType::kBool) {
    const int64_t other = call.attributes.GetInt("other");
    return other == 0 || call.operands.empty() || IsFloat(call.operands[0].dtype) ||
           WrapTo(call.operands[0].dtype, other) == other;
  }
  // Between integer types, a cast wraps by definition.
  if (call.op == "cast" && IsInteger(dtype) && !IsFloat(call.operands[0].dtype)) return true;
  // A runtime may carry f32 from one operator on 16-bit floats to the next.
  if (!IsFloat(dtype) || ByteWidth(dtype) == 2 || call.op == "cumsum" || call.op == "arange") {
    return IsExact(call, operands, result);
  }
  if (HasTrait(call.op, kSums)) return IsStableSum(call, operands, out.largest);
  return !HasTrait(call.op, kCoarse) || out.smallest * kMostCancellation >= 1;
}

}  // namespace tautomer::internal

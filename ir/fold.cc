#include "ir/fold.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <limits>
#include <utility>

#include "ir/elements.h"
#include "ir/interpreter.h"
#include "ir/interpreter/arithmetic.h"
#include "ir/operators.h"
#include "ir/quantization.h"

namespace tautomer::internal {
namespace {

// A longer sum of floats drifts with the order of its terms.
constexpr int64_t kLongestFoldedSum = int64_t{1} << 14;
// How much smaller than its terms a result may be before their rounding shows in it.
constexpr double kMostCancellation = 64;

bool IsOneOf(const Call& call, std::initializer_list<absl::string_view> ops) {
  return std::ranges::count(ops, call.op) != 0;
}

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
  const bool ieee =
      HasTrait(call.op, kPredicate) || IsOneOf(call, {"add", "sub", "rsub", "mul", "neg", "cast"});
  if (!ieee && in.negative_zero && out.zero) return false;
  const bool chooses = IsOneOf(call, {"where", "masked_fill"});
  if (!ieee && !chooses && (in.infinite || in.subnormal || out.subnormal)) return false;
  const bool keeps_bits = chooses || HasTrait(call.op, kPredicate) ||
                          (call.op == "cast" && !IsFloat(call.result().dtype));
  const bool is_unsigned = std::ranges::count(call.operands, DType::kUint64, &Type::dtype) != 0;
  return !(in.huge_integer || out.huge_integer) || (keeps_bits && !is_unsigned);
}

// Whether the call gives the same in doubles, so that nothing has wrapped or been rounded.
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

bool IsStableSum(const Call& call, const Tensor& terms, double largest_result) {
  Floats sizes = ToDoubles(terms);
  for (double& size : sizes) size = std::abs(size);
  const auto bound = Evaluate(call, {FromDoubles(terms.type(), sizes)});
  return bound.ok() && terms.size() <= kLongestFoldedSum * bound->front().size() &&
         Census(*bound).largest <= kMostCancellation * largest_result;
}

bool RuntimesAgree(const Call& call, absl::Span<const Tensor> operands, const Tensor& result) {
  if (HasTrait(call.op, kCopies) || IsOneOf(call, {"pad", "slice_scatter"})) return true;
  const Census in(operands);
  const Census out({result});
  if (call.op == "quantize") {
    const Floats scales = IsPerTensor(call) ? Floats{GridOf(call).scale} : ToDoubles(operands[1]);
    return !in.nan && std::ranges::all_of(scales, IsPlainScale);
  }
  if (!AgreeOnSpecialValues(call, in, out)) return false;
  const DType dtype = result.type().dtype;
  // Between integer types, a cast wraps by definition.
  if (dtype == DType::kBool ||
      (call.op == "cast" && IsInteger(dtype) && !IsFloat(call.operands[0].dtype))) {
    return true;
  }
  // A runtime may carry f32 from one operator on 16-bit floats to the next.
  if (!IsFloat(dtype) || ByteWidth(dtype) == 2 || call.op == "cumsum") {
    return IsExact(call, operands, result);
  }
  if (IsOneOf(call, {"sum", "mean"})) return IsStableSum(call, operands[0], out.largest);
  // Runtimes compute these to within a share of 1, which says little of a result near 0.
  const bool coarse = IsOneOf(call, {"sigmoid", "hardsigmoid", "hardswish", "elu", "gelu", "silu",
                                     "mish", "softplus", "log_softmax", "glu"});
  return !coarse || out.smallest * kMostCancellation >= 1;
}

}  // namespace

std::optional<std::vector<Tensor>> Fold(const Call& call, absl::Span<const Tensor> operands) {
  absl::StatusOr<std::vector<Tensor>> results = Evaluate(call, operands);
  if (!results.ok() || !RuntimesAgree(call, operands, results->front())) return std::nullopt;
  return *std::move(results);
}

}  // namespace tautomer::internal

#include "ir/interpreter/arithmetic.h"

#include <algorithm>
#include <bit>

namespace tautomer::internal {
namespace {

constexpr int64_t kDigitMask = 0xffffffff;

// Leaves every digit from 0 to kDigitMask. Returns the carry out of the last: -1 if negative.
int64_t PropagateCarries(absl::Span<int64_t> digits) {
  int64_t carry = 0;
  for (int64_t& digit : digits) {
    carry += digit;
    digit = carry & kDigitMask;
    carry >>= 32;
  }
  return carry;
}

}  // namespace

Tensor CastTo(const Tensor& tensor, DType dtype) {
  const DType own = tensor.type().dtype;
  if (own == dtype) return tensor;
  const Type type{dtype, tensor.type().shape};
  const bool as_doubles = IsFloat(own) || (own == DType::kUint64 && IsFloat(dtype));
  return as_doubles ? FromDoubles(type, ToDoubles(tensor)) : FromInts(type, ToInts(tensor));
}

Tensor ScalarAttribute(const Attributes& attributes, absl::string_view name, DType dtype) {
  if (std::get_if<double>(attributes.Find(name)) != nullptr) {
    return FromDoubles({dtype}, {attributes.GetFloat(name)});
  }
  return FromInts({dtype}, {attributes.GetInt(name)});
}

void ExactSum<double>::Add(double term) {
  if (!std::isfinite(term)) {
    special_ += term;
    return;
  }
  const auto bits = std::bit_cast<uint64_t>(term);
  const uint64_t exponent = bits >> 52 & 0x7ff;
  const uint64_t mantissa = (bits << 12 >> 12) | (exponent > 0 ? uint64_t{1} << 52 : 0);
  const uint64_t position = exponent > 0 ? exponent - 1 : 0;
  const __uint128_t shifted = static_cast<__uint128_t>(mantissa) << position % 32;
  const int64_t sign = term < 0 ? -1 : 1;
  for (int i = 0; i < 3; ++i) {
    digits_[position / 32 + i] += sign * (static_cast<int64_t>(shifted >> 32 * i) & kDigitMask);
  }
}

double ExactSum<double>::Total() const {
  if (special_ != 0) return special_;
  auto digits = digits_;
  const bool negative = PropagateCarries(absl::MakeSpan(digits)) < 0;
  if (negative) {
    std::ranges::transform(digits_, digits.begin(), std::negate<>());
    PropagateCarries(absl::MakeSpan(digits));
  }
  int top = static_cast<int>(digits.size()) - 1;
  while (top > 2 && digits[top] == 0) --top;
  __uint128_t leading = 0;
  for (int i = top; i >= top - 2; --i) leading = leading << 32 | static_cast<uint64_t>(digits[i]);
  // Three digits are over 64 bits, so the rest can only break a tie.
  if (std::count(digits.begin(), digits.begin() + top - 2, 0) != top - 2) leading |= 1;
  const double magnitude = std::ldexp(static_cast<double>(leading), 32 * (top - 2) - 1074);
  return negative ? -magnitude : magnitude;
}

double DotProduct(const double* a, const double* b, int64_t count, double bias, DType dtype) {
  // A plain sum is within a known distance of the exact one, which nearly always settles how that
  // rounds. Two chains of additions keep the processor busy.
  double even = bias + 0.0;
  double odd = count % 2 != 0 ? a[count - 1] * b[count - 1] : 0;
  double magnitude = std::abs(even) + std::abs(odd);
  for (int64_t i = 0; i + 1 < count; i += 2) {
    const double first = a[i] * b[i];
    const double second = a[i + 1] * b[i + 1];
    even += first;
    odd += second;
    magnitude += std::abs(first) + std::abs(second);
  }
  const double estimate = even + odd;
  const double error = magnitude * (static_cast<double>(count + 4) * 0x1p-52);
  const auto rounded = [&](double value) { return std::bit_cast<uint64_t>(RoundTo(dtype, value)); };
  if (std::isfinite(error) && rounded(estimate - error) == rounded(estimate + error)) {
    return estimate;
  }
  ExactSum<double> sum;
  sum.Add(bias);
  for (int64_t i = 0; i < count; ++i) sum.Add(a[i] * b[i]);
  return sum.Total();
}

int64_t DotProduct(const int64_t* a, const int64_t* b, int64_t count, int64_t bias,
                   DType /*dtype*/) {
  for (int64_t i = 0; i < count; ++i) bias = WrappingAdd(bias, WrappingMultiply(a[i], b[i]));
  return bias;
}

void NormalizeRows(std::vector<double>& values, int64_t length, bool center, double epsilon,
                   DType dtype) {
  // A kernel overflows where its type does.
  const auto held = [&](double value) {
    const bool beyond = std::abs(value) > 0x1p127 && std::isinf(RoundTo(ComputeType(dtype), value));
    return beyond ? value * INFINITY : value;
  };
  for (size_t start = 0; start < values.size(); start += length) {
    const absl::Span<double> row(&values[start], length);
    const double mean = center ? SumOf<double>(row) / static_cast<double>(length) : 0;
    ExactSum<double> squares;
    for (double& value : row) {
      value = held(value - mean);
      squares.Add(held(value * value));
    }
    const double deviation = std::sqrt(squares.Total() / static_cast<double>(length) + epsilon);
    for (double& value : row) value /= deviation;
  }
}

}  // namespace tautomer::internal

// What the kernels in the operator table are written with.
#pragma once

#include <algorithm>
#include <cmath>
#include <tuple>
#include <type_traits>

#include "ir/interpreter/arithmetic.h"
#include "ir/operators.h"

namespace tautomer::internal::formulas {

using Row = absl::Span<double>;

// Calls the lambda `F` on `given`, and on as many of `rest` as it takes.
template <typename F, typename Number, typename... Given>
Number Invoke(const Number* rest, Given... given) {
  if constexpr (std::is_invocable_v<F, Given...>) {
    return static_cast<Number>(F()(given...));
  } else {
    return Invoke<F>(rest + 1, given..., *rest);
  }
}
template <typename F, typename Number>
Number OnElements(DType /*dtype*/, absl::Span<Number> /*row*/, const Number* arguments) {
  return Invoke<F>(arguments);
}
template <typename F, typename Number>
Number OnRow(DType /*dtype*/, absl::Span<Number> row, const Number* arguments) {
  return Invoke<F>(arguments, row);
}

// A pointwise function of floats, or of integers too.
template <typename F>
constexpr ReferenceKernel Reals(F /*lambda*/) {
  return {OnElements<F, double>};
}
template <typename F>
constexpr ReferenceKernel Numbers(F /*lambda*/) {
  return {OnElements<F, double>, OnElements<F, int64_t>};
}
// One that leaves integers as they are.
template <typename F>
constexpr ReferenceKernel Rounding(F /*lambda*/) {
  return {OnElements<F, double>, [](DType, absl::Span<int64_t>, const int64_t* x) { return *x; }};
}
// The same for reductions.
template <typename F>
constexpr ReferenceKernel OfReals(F /*lambda*/) {
  return {OnRow<F, double>};
}
template <typename F>
constexpr ReferenceKernel OfNumbers(F /*lambda*/) {
  return {OnRow<F, double>, OnRow<F, int64_t>};
}

inline double Plus(double x, double y) { return x + y; }
inline int64_t Plus(int64_t x, int64_t y) { return WrappingAdd(x, y); }
inline double Times(double x, double y) { return x * y; }
inline int64_t Times(int64_t x, int64_t y) { return WrappingMultiply(x, y); }
inline double Negated(double x) { return -x; }
inline int64_t Negated(int64_t x) { return WrappingMultiply(x, -1); }

// With the sign of x, or of y. An integer y must not be 0.
inline double Rest(double x, double y) { return std::fmod(x, y); }
inline int64_t Rest(int64_t x, int64_t y) { return y == -1 ? 0 : x % y; }
template <typename Number>
Number FlooredRest(Number x, Number y) {
  const Number rest = Rest(x, y);
  return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

// A NaN stays one, and a limit that is NaN makes every result one.
template <typename Number>
Number Clamp(Number x, Number low, Number high) {
  return std::isnan(low) || std::isnan(high) ? low + high : std::min(std::max(x, low), high);
}

template <typename Number>
Number Sum(absl::Span<Number> row) {
  return SumOf<Number>(row);
}

inline double SumOfSquares(Row row, double centre) {
  for (double& value : row) value = (value - centre) * (value - centre);
  return Sum(row);
}

enum RoundingMode : uint8_t { kUnrounded, kTruncated, kFloored };

inline double FloatQuotient(DType dtype, Row /*row*/, const double* arguments) {
  const auto [x, y, mode] = std::tuple(arguments[0], arguments[1], static_cast<int>(arguments[2]));
  if (mode == kTruncated) return std::trunc(RoundTo(dtype, x / y));
  if (mode == kUnrounded || y == 0) return x / y;
  const double quotient = std::rint((x - FlooredRest(x, y)) / y);
  return quotient == 0 ? std::copysign(0.0, x / y) : quotient;
}

inline int64_t IntegerQuotient(DType /*dtype*/, absl::Span<int64_t> /*row*/,
                               const int64_t* arguments) {
  const auto [x, y, mode] = std::tuple(arguments[0], arguments[1], arguments[2]);
  if (y == -1) return Negated(x);
  return x / y - (mode == kFloored && FlooredRest(x, y) != x % y ? 1 : 0);
}

// PyTorch multiplies a cube out, and so rounds twice.
inline double FloatPower(DType dtype, Row /*row*/, const double* arguments) {
  const auto [x, y] = std::pair(arguments[0], arguments[1]);
  return y == 3 ? RoundTo(ComputeType(dtype), x * x) * x : std::pow(x, y);
}

inline int64_t IntegerPower(DType /*dtype*/, absl::Span<int64_t> /*row*/,
                            const int64_t* arguments) {
  auto [base, exponent] = std::pair(arguments[0], arguments[1]);
  if (exponent < 0 && base != 1 && base != -1) return 0;
  int64_t power = 1;
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) power = Times(power, base);
    base = Times(base, base);
  }
  return power;
}

}  // namespace tautomer::internal::formulas

// Arithmetic whose result does not depend on the order of the terms. Kernels compute in one of two
// kinds of Number: double for float types, and wrapping int64_t for the others.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <type_traits>
#include <vector>

#include "absl/types/span.h"
#include "ir/elements.h"
#include "tautomer/attributes.h"

namespace tautomer::internal {

template <typename Number>
std::vector<Number> ToNumbers(const Tensor& tensor) {
  if constexpr (std::is_integral_v<Number>) {
    return ToInts(tensor);
  } else {
    return ToDoubles(tensor);
  }
}

inline Tensor FromNumbers(const Type& type, const std::vector<double>& values) {
  return FromDoubles(type, values);
}
inline Tensor FromNumbers(const Type& type, const std::vector<int64_t>& values) {
  return FromInts(type, values);
}

// `tensor` converted to another element type.
Tensor CastTo(const Tensor& tensor, DType dtype);

// An attribute as a tensor of rank 0; zero if it is absent.
Tensor ScalarAttribute(const Attributes& attributes, absl::string_view name, DType dtype);

// The type in which PyTorch computes on floats of type `dtype`.
inline DType ComputeType(DType dtype) { return dtype == DType::kFloat64 ? dtype : DType::kFloat32; }

inline int64_t WrappingAdd(uint64_t a, uint64_t b) { return static_cast<int64_t>(a + b); }
inline int64_t WrappingMultiply(uint64_t a, uint64_t b) { return static_cast<int64_t>(a * b); }

// A total order: -0 comes before +0, and NaN last.
inline bool ComesBefore(int64_t a, int64_t b) { return a < b; }
inline bool ComesBefore(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return !std::isnan(a);
  return a < b || (a == b && std::signbit(a) && !std::signbit(b));
}

// Both give NaN if either argument is.
template <typename Number>
Number Larger(Number a, Number b) {
  return ComesBefore(a, b) ? b : a;
}
template <typename Number>
Number Smaller(Number a, Number b) {
  return std::isnan(a) || (ComesBefore(a, b) && !std::isnan(b)) ? a : b;
}

template <typename Number>
Number Extreme(absl::Span<Number> row, bool largest) {
  return std::accumulate(row.begin(), row.end(), row[0],
                         largest ? Larger<Number> : Smaller<Number>);
}

// A sum of up to 2^30 terms.
template <typename Number>
class ExactSum;

template <>
class ExactSum<int64_t> {
 public:
  void Add(int64_t term) { total_ = WrappingAdd(total_, term); }
  int64_t Total() const { return total_; }

 private:
  int64_t total_ = 0;
};

// A fixed-point number wide enough for any double.
template <>
class ExactSum<double> {
 public:
  void Add(double term);
  // The double nearest to the true sum. A zero is positive.
  double Total() const;

 private:
  // Digit i weighs 2^(32 i - 1074). The upper half of each holds carries until Total.
  std::array<int64_t, 68> digits_{};
  // The sum of the terms that are not finite.
  double special_ = 0;
};

template <typename Number>
Number SumOf(absl::Span<const Number> terms) {
  ExactSum<Number> sum;
  for (Number term : terms) sum.Add(term);
  return sum.Total();
}

// bias + a · b. For floats, a number that rounds to the same `dtype` as their ExactSum does.
double DotProduct(const double* a, const double* b, int64_t count, double bias, DType dtype);
int64_t DotProduct(const int64_t* a, const int64_t* b, int64_t count, int64_t bias, DType dtype);

// Shifts each row of `length` values to mean 0, if `center` is set, and scales it to variance 1.
void NormalizeRows(std::vector<double>& values, int64_t length, bool center, double epsilon,
                   DType dtype);

}  // namespace tautomer::internal

// Comparing the results of two programs, for each grade of accuracy.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>

#include "ir/elements.h"

namespace tautomer::internal {

// Whether two tensors of one element type have the same bits there. Any two NaNs do.
inline bool SameElement(const Tensor& a, const Tensor& b, int64_t index) {
  if (!IsFloat(a.type().dtype)) return IntAt(a, index) == IntAt(b, index);
  const double x = DoubleAt(a, index);
  const double y = DoubleAt(b, index);
  return std::isnan(x) ? std::isnan(y) : x == y && std::signbit(x) == std::signbit(y);
}

inline std::optional<int64_t> FirstDifference(const Tensor& a, const Tensor& b) {
  for (int64_t i = 0, size = a.bytes() == b.bytes() ? 0 : a.size(); i < size; ++i) {
    if (!SameElement(a, b, i)) return i;
  }
  return std::nullopt;
}

// How close two results in f32 are to the one in float64.
struct Accuracy {
  // How many times the original's error the changed result may have.
  static constexpr double kFactor = 8;
  // An error of this part of the largest value passes even where the original has none.
  double slack = 0x1p-19;

  double largest = 0;
  double original_error = 0;
  double changed_error = 0;
  // The element that has that error.
  int64_t worst = 0;

  void Add(const Tensor& reference, const Tensor& original, const Tensor& changed) {
    const auto same = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
    for (int64_t i = 0, size = reference.size(); i < size; ++i) {
      const double before = DoubleAt(original, i);
      const double after = DoubleAt(changed, i);
      double exact = DoubleAt(reference, i);
      double error = std::numeric_limits<double>::infinity();
      if (std::isfinite(before)) {
        if (!std::isfinite(exact)) exact = before;
        largest = std::max(largest, std::abs(exact));
        original_error = std::max(original_error, std::abs(before - exact));
        // Infinity is one step beyond the largest value.
        if (!std::isnan(after)) error = std::abs(std::clamp(after, -0x1p128, 0x1p128) - exact);
      } else if (std::isfinite(exact) || same(after, before) || same(after, exact)) {
        // Where the original overflows, nothing is promised.
        error = 0;
      }
      if (error > changed_error) worst = i;
      changed_error = std::max(changed_error, error);
    }
  }

  bool Holds() const {
    return changed_error <=
           kFactor * original_error + slack * largest + std::numeric_limits<float>::min();
  }
};

}  // namespace tautomer::internal

// Reading and building tensors element by element.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "tautomer/tensor.h"

namespace tautomer::internal {

// Conversions are PyTorch's: to a float type they round to nearest even, through f32 for the 16-bit
// types; to an integer type they truncate and wrap; to bool they test for zero. A u64 travels as
// the i64 of the same bits.

double DoubleAt(const Tensor& tensor, int64_t index);
int64_t IntAt(const Tensor& tensor, int64_t index);
std::vector<double> ToDoubles(const Tensor& tensor);
std::vector<int64_t> ToInts(const Tensor& tensor);

// `type` must be static and of a known element type, with as many elements as there are values.
Tensor FromDoubles(const Type& type, absl::Span<const double> values);
Tensor FromInts(const Type& type, absl::Span<const int64_t> values);

// What an element of type `dtype` makes of `value`.
double RoundTo(DType dtype, double value);
int64_t WrapTo(DType dtype, int64_t value);

// Uniform data that depends on the arguments alone. Floats are from [low, high), and integers from
// [low, high].
Tensor RandomTensor(const Type& type, uint64_t seed, double low, double high);
// Floats are from [-1, 1), and integers from their type's range, cut off at 16 bits.
Tensor RandomTensor(const Type& type, uint64_t seed);

// A hash that is the same in every process and on every platform. Any two arguments give
// unrelated results, so it also serves as a random number generator that can jump ahead.
constexpr uint64_t Mix(uint64_t seed, uint64_t value) {
  uint64_t bits = seed * 0xd1342543de82ef95 + (value + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

}  // namespace tautomer::internal

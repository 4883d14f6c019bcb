// Arithmetic on shapes and element types.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/types/span.h"
#include "tautomer/graph.h"
#include "tautomer/type.h"

namespace tautomer::internal {

inline constexpr int kMaxRank = 32;
// Leaves room to multiply by any element width, and to add up a graph's bytes.
inline constexpr int64_t kMaxElements = int64_t{1} << 48;

// For extents that are factors of a checked type's element count, whose product cannot overflow.
inline Dim operator*(const Dim& a, const Dim& b) { return *a.Times(b); }
Dim Product(absl::Span<const Dim> dims);
inline Dim Count(const Type& type) { return Product(type.shape); }

// Nothing if the product overflows a Dim.
std::optional<Dim> CheckedProduct(absl::Span<const Dim> dims);

bool IsStatic(absl::Span<const Dim> dims);
// `count` consecutive numbers.
Ints Ascending(size_t count, int64_t first = 0);
Shape ToShape(absl::Span<const int64_t> sizes);
Type WithShape(Type type, Shape shape);
// Whether the elements of both are of one kind: same element type, same encoding.
inline bool SameElements(const Type& a, const Type& b) {
  return a.dtype == b.dtype && a.encoding == b.encoding;
}

// With every symbol at its example size.
int64_t ExampleSize(const Dim& dim, absl::Span<const Symbol> symbols);
Ints ExampleSizes(absl::Span<const Dim> dims, absl::Span<const Symbol> symbols = {});
Type ExampleType(const Type& type, absl::Span<const Symbol> symbols);
// As a back end stores it, with 4-bit elements packed.
int64_t ExampleBytes(const Type& type, absl::Span<const Symbol> symbols);

// "96", "4*batch", "[2, 4*batch]". Symbols beyond `symbols` print as "s0", "s1" and so on.
std::string Describe(const Dim& dim, absl::Span<const Symbol> symbols = {});
std::string Describe(const Shape& shape, absl::Span<const Symbol> symbols = {});

// An inclusive range of integers.
struct Range {
  int64_t min;
  int64_t max;

  bool Contains(const Range& other) const { return min <= other.min && other.max <= max; }
  friend bool operator==(const Range&, const Range&) = default;
};

// The values of an integer or bool type; u64's are cut off at the largest i64.
Range RangeOf(DType dtype);

}  // namespace tautomer::internal

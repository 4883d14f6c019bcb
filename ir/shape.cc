#include "ir/shape.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tautomer::internal {

Dim Product(absl::Span<const Dim> dims) {
  uint64_t product = 1;
  for (const Dim& dim : dims) {
    if (!dim.is_static()) return *CheckedProduct(dims);
    product *= dim.factor();
  }
  return static_cast<int64_t>(product);
}

std::optional<Dim> CheckedProduct(absl::Span<const Dim> dims) {
  std::optional<Dim> product = 1;
  for (const Dim& dim : dims) {
    if (product = product->Times(dim); !product) break;
  }
  return product;
}

bool IsStatic(absl::Span<const Dim> dims) { return std::ranges::all_of(dims, &Dim::is_static); }

Ints Ascending(size_t count, int64_t first) {
  Ints numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

Shape ToShape(absl::Span<const int64_t> sizes) { return {sizes.begin(), sizes.end()}; }

Type WithShape(Type type, Shape shape) {
  type.shape = std::move(shape);
  return type;
}

int64_t ExampleSize(const Dim& dim, absl::Span<const Symbol> symbols) {
  int64_t size = dim.factor();
  for (SymbolId symbol : dim.symbols()) size *= symbols[static_cast<size_t>(symbol)].example;
  return size;
}

Ints ExampleSizes(absl::Span<const Dim> dims, absl::Span<const Symbol> symbols) {
  Ints sizes;
  sizes.reserve(dims.size());
  for (const Dim& dim : dims) sizes.push_back(ExampleSize(dim, symbols));
  return sizes;
}

Type ExampleType(const Type& type, absl::Span<const Symbol> symbols) {
  return WithShape(type, ToShape(ExampleSizes(type.shape, symbols)));
}

int64_t ExampleBytes(const Type& type, absl::Span<const Symbol> symbols) {
  const int64_t count = ExampleSize(Count(type), symbols);
  if (type.dtype == DType::kInt4 || type.dtype == DType::kUint4) return (count + 1) / 2;
  return count * ByteWidth(type.dtype);
}

std::string Describe(const Dim& dim, absl::Span<const Symbol> symbols) {
  std::vector<std::string> factors;
  if (dim.is_static() || dim.factor() != 1) factors.push_back(absl::StrCat(dim.factor()));
  for (SymbolId symbol : dim.symbols()) {
    const auto index = static_cast<size_t>(symbol);
    factors.push_back(index < symbols.size() ? symbols[index].name : absl::StrCat("s", index));
  }
  return absl::StrJoin(factors, "*");
}

std::string Describe(const Shape& shape, absl::Span<const Symbol> symbols) {
  const auto append = [&](std::string* out, const Dim& dim) { *out += Describe(dim, symbols); };
  return absl::StrCat("[", absl::StrJoin(shape, ", ", append), "]");
}

namespace {

template <typename T>
constexpr Range kRangeOf = {std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};

}  // namespace

Range RangeOf(DType dtype) {
  switch (dtype) {
    case DType::kBool:
      return {0, 1};
    case DType::kInt4:
      return {-8, 7};
    case DType::kUint4:
      return {0, 15};
    case DType::kInt8:
      return kRangeOf<int8_t>;
    case DType::kUint8:
      return kRangeOf<uint8_t>;
    case DType::kInt16:
      return kRangeOf<int16_t>;
    case DType::kUint16:
      return kRangeOf<uint16_t>;
    case DType::kInt32:
      return kRangeOf<int32_t>;
    case DType::kUint32:
      return kRangeOf<uint32_t>;
    case DType::kUint64:
      return {0, kRangeOf<int64_t>.max};
    default:
      return kRangeOf<int64_t>;
  }
}

}  // namespace tautomer::internal

#include "tautomer/type.h"

#include <algorithm>
#include <iterator>
#include <numeric>

namespace tautomer {
namespace {

struct DTypeRow {
  absl::string_view name;
  int bytes;
};

// In the order of the enumeration.
constexpr DTypeRow kDTypes[] = {
    {"unknown", 0}, {"bool", 1}, {"i4", 1},  {"u4", 1},  {"i8", 1},  {"u8", 1},
    {"i16", 2},     {"u16", 2},  {"i32", 4}, {"u32", 4}, {"i64", 8}, {"u64", 8},
    {"f16", 2},     {"bf16", 2}, {"f32", 4}, {"f64", 8},
};

}  // namespace

absl::string_view ToString(DType dtype) { return kDTypes[static_cast<int>(dtype)].name; }

std::optional<DType> ParseDType(absl::string_view name) {
  const DTypeRow* row = std::ranges::find(kDTypes, name, &DTypeRow::name);
  if (row == std::end(kDTypes)) return std::nullopt;
  return static_cast<DType>(row - kDTypes);
}

int ByteWidth(DType dtype) { return kDTypes[static_cast<int>(dtype)].bytes; }
bool IsFloat(DType dtype) { return DType::kFloat16 <= dtype && dtype <= DType::kFloat64; }
bool IsInteger(DType dtype) { return DType::kInt4 <= dtype && dtype <= DType::kUint64; }

std::optional<Dim> Dim::Times(const Dim& other) const {
  Dim product;
  if (__builtin_mul_overflow(factor_, other.factor_, &product.factor_)) return std::nullopt;
  if (product.factor_ == 0 || (is_static() && other.is_static())) return product;
  product.symbol_count_ = symbol_count_ + other.symbol_count_;
  if (product.symbol_count_ > kMaxSymbols) return std::nullopt;
  std::ranges::merge(symbols(), other.symbols(), product.symbols_.begin());
  return product;
}

std::optional<Dim> Dim::DividedBy(const Dim& divisor) const {
  if (divisor.factor_ <= 0 || factor_ % divisor.factor_ != 0) return std::nullopt;
  if (factor_ == 0) return 0;
  if (!std::ranges::includes(symbols(), divisor.symbols())) return std::nullopt;
  Dim quotient(factor_ / divisor.factor_);
  quotient.symbol_count_ = symbol_count_ - divisor.symbol_count_;
  std::ranges::set_difference(symbols(), divisor.symbols(), quotient.symbols_.begin());
  return quotient;
}

std::optional<Dim> Dim::Plus(const Dim& other) const {
  if (factor_ == 0) return other;
  if (other.factor_ == 0) return *this;
  Dim sum = *this;
  if (symbols() != other.symbols() ||
      __builtin_add_overflow(factor_, other.factor_, &sum.factor_)) {
    return std::nullopt;
  }
  return sum.factor_ == 0 ? Dim(0) : sum;
}

Dim Gcd(const Dim& a, const Dim& b) {
  if (a.factor_ == 0) return b;
  if (b.factor_ == 0) return a;
  Dim gcd(std::gcd(a.factor_, b.factor_));
  const auto common = std::ranges::set_intersection(a.symbols(), b.symbols(), gcd.symbols_.begin());
  gcd.symbol_count_ = common.out - gcd.symbols_.begin();
  return gcd;
}

}  // namespace tautomer

// The types of a graph's values: element types, extents and shapes.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace tautomer {

enum class DType : uint8_t {
  // Anything that the optimizer cannot look into: a value that is no tensor, a tensor of unknown
  // shape, or an element type not listed here. Only opaque nodes read or produce such values.
  kUnknown,
  kBool,
  kInt4,
  kUint4,
  kInt8,
  kUint8,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
};

// "f32", "i8", "u4", "bf16", "bool", "unknown".
absl::string_view ToString(DType dtype);
std::optional<DType> ParseDType(absl::string_view name);

// The bytes that an element takes in a Tensor, where 4-bit elements take one each.
int ByteWidth(DType dtype);
bool IsFloat(DType dtype);
bool IsInteger(DType dtype);

// An index into Graph::symbols().
enum class SymbolId : uint16_t {};

// An extent: a number times a product of symbols, such as 96 or 4 * batch * length.
class Dim {
 public:
  static constexpr int kMaxSymbols = 7;

  // NOLINTNEXTLINE(google-explicit-constructor): a number is an extent.
  constexpr Dim(int64_t factor = 1) : factor_(factor) {}
  explicit constexpr Dim(SymbolId symbol) : factor_(1), symbols_{symbol}, symbol_count_(1) {}

  int64_t factor() const { return factor_; }
  // In ascending order; a symbol appears once per power.
  absl::Span<const SymbolId> symbols() const { return {symbols_.data(), symbol_count_}; }
  bool is_static() const { return symbol_count_ == 0; }

  // Each returns nothing where the result is not provably a Dim, or would overflow.
  std::optional<Dim> Times(const Dim& other) const;
  std::optional<Dim> DividedBy(const Dim& divisor) const;
  std::optional<Dim> Plus(const Dim& other) const;

  // The largest extent that provably divides both.
  friend Dim Gcd(const Dim& a, const Dim& b);

  friend bool operator==(const Dim& a, const Dim& b) {
    return a.factor_ == b.factor_ && a.symbol_count_ == b.symbol_count_ &&
           (a.is_static() || a.symbols_ == b.symbols_);
  }
  template <typename H>
  friend H AbslHashValue(H hash, const Dim& dim) {
    return H::combine(std::move(hash), dim.factor_, dim.symbols_[0]);
  }

 private:
  int64_t factor_;
  std::array<SymbolId, kMaxSymbols> symbols_{};
  uint16_t symbol_count_ = 0;
};

using Shape = absl::InlinedVector<Dim, 4>;

// Every tensor is contiguous, in row-major order.
struct Type {
  DType dtype = DType::kUnknown;
  Shape shape;
  // A number of the caller's choice for an annotation that changes what the elements mean, such as
  // a back end's quantization parameters; 0 for none. It follows the elements wherever they are
  // moved, and values of different encodings are never taken for equal.
  int32_t encoding = 0;

  int rank() const { return static_cast<int>(shape.size()); }

  friend bool operator==(const Type&, const Type&) = default;
  template <typename H>
  friend H AbslHashValue(H hash, const Type& type) {
    return H::combine(std::move(hash), type.dtype, type.shape, type.encoding);
  }
};

}  // namespace tautomer

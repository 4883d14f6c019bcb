// A size as shape code computes it: a polynomial in symbols, such as past + new or 2*n*n - n.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "tautomer/graph.h"
#include "tautomer/type.h"

namespace tautomer::internal {

// Like a NaN, an unknown size equals nothing, and all that is made of it is unknown. Arithmetic
// that would overflow gives one.
class Size {
 public:
  // Unknown.
  Size() = default;
  // NOLINTBEGIN(google-explicit-constructor): numbers and extents are sizes.
  Size(const Dim& term);
  Size(int64_t number) : Size(Dim(number)) {}
  // NOLINTEND(google-explicit-constructor)

  bool known() const { return known_; }
  // By falling degree. Zero has none.
  absl::Span<const Dim> terms() const { return terms_; }
  std::optional<int64_t> number() const;
  // The term without symbols.
  int64_t constant() const;
  // The largest extent that divides every term.
  Dim Content() const;

  // Unknown unless the division of the polynomials leaves no rest.
  Size DividedBy(const Size& divisor) const;
  Size Substituted(absl::FunctionRef<Size(SymbolId)> value) const;

  friend Size operator+(Size a, const Size& b);
  friend Size operator*(const Size& a, const Size& b);
  friend Size operator-(const Size& a) { return a * -1; }
  friend Size operator-(const Size& a, const Size& b) { return a + -b; }
  friend bool operator==(const Size& a, const Size& b) {
    return a.known_ && b.known_ && a.terms_ == b.terms_;
  }

 private:
  absl::InlinedVector<Dim, 2> terms_;
  bool known_ = false;
};

// "2*n - 1", or "?".
std::string Describe(const Size& size, absl::Span<const Symbol> symbols = {});

}  // namespace tautomer::internal

#include "ir/size.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_cat.h"
#include "ir/shape.h"

namespace tautomer::internal {
namespace {

constexpr size_t kMaxTerms = 24;

// An order that multiplying both by one term keeps.
bool TermPrecedes(const Dim& a, const Dim& b) {
  if (a.symbols().size() != b.symbols().size()) return a.symbols().size() > b.symbols().size();
  return a.symbols() < b.symbols();
}

}  // namespace

Size::Size(const Dim& term) : known_(true) {
  if (term != 0) terms_.push_back(term);
}

std::optional<int64_t> Size::number() const {
  return known_ && IsStatic(terms_) ? std::optional(constant()) : std::nullopt;
}

int64_t Size::constant() const {
  return terms_.empty() || !terms_.back().is_static() ? 0 : terms_.back().factor();
}

Dim Size::Content() const {
  Dim content = 0;
  for (const Dim& term : terms_) {
    if (term.factor() == std::numeric_limits<int64_t>::min()) return 1;
    content = Gcd(content, term.factor() < 0 ? term * -1 : term);
  }
  return content;
}

Size operator+(Size a, const Size& b) {
  if (!a.known_ || !b.known_) return {};
  for (const Dim& term : b.terms_) {
    auto* place = std::ranges::lower_bound(a.terms_, term, TermPrecedes);
    if (place == a.terms_.end() || place->symbols() != term.symbols()) {
      a.terms_.insert(place, term);
    } else if (const std::optional<Dim> sum = place->Plus(term); !sum) {
      return {};
    } else if (*place = *sum; *sum == 0) {
      a.terms_.erase(place);
    }
  }
  return a.terms_.size() <= kMaxTerms ? a : Size();
}

Size operator*(const Size& a, const Size& b) {
  Size product = a.known_ && b.known_ ? 0 : Size();
  for (const Dim& left : a.terms_) {
    for (const Dim& right : b.terms_) {
      const std::optional<Dim> term = left.Times(right);
      product = term ? std::move(product) + *term : Size();
    }
  }
  return product;
}

Size Size::DividedBy(const Size& divisor) const {
  if (!known_ || divisor.terms_.empty()) return {};
  if (divisor.terms_[0].factor() < 0) return (-*this).DividedBy(-divisor);
  Size quotient = 0;
  for (Size rest = *this; rest != 0;) {
    const std::optional<Dim> term =
        rest.known_ && quotient.known_ ? rest.terms_[0].DividedBy(divisor.terms_[0]) : std::nullopt;
    if (!term) return {};
    quotient = quotient + *term;
    rest = rest - divisor * *term;
  }
  return quotient;
}

Size Size::Substituted(absl::FunctionRef<Size(SymbolId)> value) const {
  if (IsStatic(terms_)) return *this;
  Size sum = 0;
  for (const Dim& term : terms_) {
    Size product = term.factor();
    for (SymbolId symbol : term.symbols()) product = product * value(symbol);
    sum = std::move(sum) + product;
  }
  return sum;
}

std::string Describe(const Size& size, absl::Span<const Symbol> symbols) {
  if (size.terms().empty()) return size.known() ? "0" : "?";
  std::string text = Describe(size.terms()[0], symbols);
  for (const Dim& term : size.terms().subspan(1)) {
    const std::optional<Dim> negated = term.factor() < 0 ? term.Times(-1) : std::nullopt;
    absl::StrAppend(&text, negated ? " - " : " + ", Describe(negated.value_or(term), symbols));
  }
  return text;
}

}  // namespace tautomer::internal

// The symbols of a program, how each follows from the others, and what is known of them.
//
// An extent in a graph is a product (Dim), since that is what layouts can be worked out on. Any
// other size gets a symbol, which is the same wherever that size is:
//
//   const Size past = algebra.Free("past", 64), fresh = algebra.Free("new", 1);
//   algebra.ToDim(2 * past + 2 * fresh)            // 2 * `past + new`
//   algebra.Min(past + fresh, past) == past        // true
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/shape.h"
#include "ir/size.h"

namespace tautomer::internal {

// How a symbol follows from earlier ones. None is ever negative.
struct SizeFormula {
  enum class Kind : uint8_t {
    kFree,       // It does not: it is the extent of an input, or depends on data.
    kSum,        // Its operand. Such a symbol occurs in extents, and never in a Size.
    kExcess,     // max(a, 0), of which minima and maxima are made.
    kQuotient,   // a / b rounded down, where a is not negative and b is positive.
    kBroadcast,  // The operand that is not 1, if any.
  };

  Kind kind = Kind::kFree;
  std::vector<Size> operands;
};

// What holds whenever a part of a program runs without an error.
struct SizeFacts {
  std::map<SymbolId, Range> bounds;
  // In earlier symbols.
  std::map<SymbolId, Size> values;
  std::vector<Size> nonnegative;

  void Merge(const SizeFacts& other);
  friend bool operator==(const SizeFacts&, const SizeFacts&) = default;
};

class SizeAlgebra {
 public:
  // No free symbol is taken to be larger.
  static constexpr int64_t kMaxExtent = (int64_t{1} << 31) - 1;

  absl::Span<const Symbol> symbols() const { return symbols_; }
  const SizeFormula& formula(SymbolId id) const { return formulas_[static_cast<size_t>(id)]; }
  // The free symbols that a size is made of.
  std::set<SymbolId> FreeSymbolsOf(const Size& size) const;
  int64_t Example(const Size& size) const;
  // Brings the examples within the bounds that are known.
  void FitExamples();

  // Each is unknown once there are too many symbols. Calls with one `key` give one symbol, whose
  // name is by default that key.
  Size Free(const std::string& key, int64_t example, std::optional<std::string> name = {});
  Size Max(const Size& a, const Size& b) { return b + Excess(a - b); }
  Size Min(const Size& a, const Size& b) { return a - Excess(a - b); }
  // Rounds down. Unknown unless `b` is positive, and is a number or `a` is not negative.
  Size Quotient(const Size& a, const Size& b);
  // The extent to which two extents broadcast. Assumes that they do.
  Size Broadcast(const Size& a, const Size& b);

  Size ToSize(const Dim& extent);
  // A product that equals `size`, which must not be negative.
  std::optional<Dim> ToDim(const Size& size);
  // In the simplest terms that the facts allow.
  Size Resolved(const Size& size);

  // These are false where there is no proof.
  bool AtLeast(const Size& a, const Size& b);
  bool Differ(const Size& a, const Size& b) { return AtLeast(a, b + 1) || AtLeast(b, a + 1); }

  // Each adds to the facts, as far as they can hold it. Sizes that were made earlier stay right,
  // but only Resolved brings them into the new terms.
  void AssumeAtLeast(const Size& a, const Size& b);
  void AssumeEqual(const Size& a, const Size& b);
  SizeFacts& facts() { return facts_; }
  void set_learning(bool learning) { learning_ = learning; }
  // Whether, since the last call, a new symbol has become a factor of an older one. Extents that
  // were made before it then have another form than later ones.
  bool TakeRefactored() { return std::exchange(refactored_, false); }

 private:
  using Kind = SizeFormula::Kind;
  using Claim = absl::FunctionRef<bool(const Size&, const Size&)>;

  Size Intern(const std::string& key, std::string name, SizeFormula formula, int64_t example);
  Size Define(Kind kind, std::vector<Size> operands);
  int64_t Evaluate(const SizeFormula& formula) const;
  Size ValueOf(SymbolId id);
  Size Excess(const Size& a);
  Size Join(absl::Span<const Size> extents);
  std::optional<SymbolId> LastOf(Kind kind, const Size& size) const;

  Range BoundsOf(SymbolId id) const;
  double Least(const Size& size) const;
  bool IsPlainlyNonNegative(const Size& size) const;
  // Whether `claim` holds of the two whichever way their minima and maxima go.
  bool InEveryCase(const Size& a, const Size& b, Claim claim, int splits);
  // Adds that `size` is not negative. False if it cannot be.
  bool Restrict(const Size& size);

  std::vector<Symbol> symbols_;
  std::vector<SizeFormula> formulas_;
  // Unlike those of the symbols, these may be 0.
  std::vector<int64_t> examples_;
  absl::flat_hash_map<std::string, SymbolId> by_key_;
  SizeFacts facts_;
  std::set<SymbolId> resolving_;
  bool learning_ = true;
  bool refactored_ = false;
};

}  // namespace tautomer::internal

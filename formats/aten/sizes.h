// Symbolic sizes: PyTorch's expressions, and the extents that stand for them in a graph.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "formats/aten/program.h"
#include "tautomer/graph.h"

namespace tautomer::internal::aten {

// Integer arithmetic on symbols, of the kinds that a program can compute again.
struct Expression {
  enum class Kind : uint8_t { kInteger, kSymbol, kAdd, kMul, kFloorDiv, kMod, kMax, kMin };

  Kind kind = Kind::kInteger;
  // As sympy.srepr prints it.
  std::string text;
  int64_t number = 0;
  // A power is a product.
  std::vector<Expression> terms;
};

// Nothing for any other kind of expression.
std::optional<Expression> ParseExpression(absl::string_view text);

// Nothing on overflow or division by zero.
std::optional<int64_t> Apply(Expression::Kind kind, int64_t a, int64_t b);

// How a program's inputs give the value of an expression.
struct SizeSource {
  int64_t example = 0;
  // The expression is this input, or its extent along `axis`.
  std::string input;
  std::optional<int> axis;
  // Or else `whole`, which has a source, is the expression plus, or times, `number`.
  std::string whole;
  Expression::Kind relation = Expression::Kind::kAdd;
  int64_t number = 0;
};

// Maps sizes to extents and back. A size that is a number times symbols is that extent; any other
// expression is given a symbol of its own.
class Sizes {
 public:
  void AddInput(const Value& input);
  const SizeSource* SourceOf(absl::string_view expression) const;
  // Whether `size` follows from the sizes of the inputs.
  bool IsComputable(const Size& size) const;

  // Nothing for a size that is not computable.
  std::optional<Dim> ToDim(const Size& size);
  // As ToDim, for any size. The extent is fit to be compared and printed, not computed.
  std::optional<Dim> ToStride(const Size& size);
  // Nothing where ToDim would have to add a symbol for a sum or the like.
  std::optional<Dim> Find(const Size& size) const;
  // Records that `size`, which Find does not know, equals `dim`.
  void Define(const Size& size, const Dim& dim);

  // The sum of `terms`.
  Size ToSize(absl::Span<const Dim> terms) const;
  Size ToSize(const Dim& dim) const { return ToSize(absl::MakeConstSpan(&dim, 1)); }

  // `symbols` are the first of these, with typical sizes for some.
  void DeriveTypical(absl::Span<Symbol> symbols) const;

  absl::Span<const Symbol> symbols() const { return symbols_; }

 private:
  std::optional<int64_t> Example(const Expression& expression) const;
  std::optional<Dim> Find(const Expression& expression) const;
  std::optional<Dim> NewSymbol(std::string name, const std::string& text, int64_t example);
  std::string Print(const Dim& dim) const;

  absl::flat_hash_map<std::string, SizeSource> sources_;
  std::vector<Symbol> symbols_;
  absl::flat_hash_map<std::string, Dim> dims_;
  absl::flat_hash_map<Dim, std::string> texts_;
};

}  // namespace tautomer::internal::aten

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "tautomer/egraph/term.h"

namespace tautomer::internal {

// The s-expressions of terms and patterns, as written.
struct Syntax {
  enum class Kind {
    kOp,          // f or (f ...)
    kOpVariable,  // (?f ...)
    kVariable,    // ?x
    kSegment,     // ?xs...
  };

  struct Node {
    Kind kind = Kind::kOp;
    egraph::OpId op{};
    std::string variable;
    std::string label;  // The ?x of ?x@(...).
    std::vector<uint32_t> children;
    size_t offset = 0;  // In the text.

    bool has_op() const { return kind == Kind::kOp || kind == Kind::kOpVariable; }
  };

  // Reads one or more expressions.
  static absl::StatusOr<Syntax> Parse(absl::string_view text, egraph::SymbolTable& symbols);

  // "line:column: message"
  absl::Status ErrorAt(size_t offset, absl::string_view message) const;

  std::string text;
  std::vector<Node> nodes;  // Children first.
  std::vector<uint32_t> roots;
};

// The name as Parse reads it back: in quotes, if it needs them.
std::string QuoteSymbol(absl::string_view name);

}  // namespace tautomer::internal

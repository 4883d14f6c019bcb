#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "tautomer/egraph/id.h"

namespace tautomer::egraph {

// The names of a language's operators and literals, for reading and writing text.
class SymbolTable {
 public:
  SymbolTable() = default;
  // Numbers the names in order, so that they can mirror an enum.
  SymbolTable(std::initializer_list<absl::string_view> names);

  // Returns the operator of that name, which gets the next id if it is new.
  OpId Intern(absl::string_view name);
  std::optional<OpId> Find(absl::string_view name) const;

  // An operator that is not in the table is called "#" and its index.
  std::string name(OpId op) const;
  size_t size() const { return names_.size(); }

 private:
  std::vector<std::string> names_;
  std::map<std::string, OpId, std::less<>> ids_;
};

// One expression, as a list of nodes in which children come before their parents and may be shared.
// The last node is the root.
class Term {
 public:
  // Reads an s-expression such as `(+ x (* 2 "a b"))`. An error names the line and column.
  static absl::StatusOr<Term> Parse(absl::string_view text, SymbolTable& symbols);

  // Appends a node whose children are earlier positions, and returns its position.
  uint32_t Add(OpId op, absl::Span<const uint32_t> children);

  size_t size() const { return ops_.size(); }
  OpId op(uint32_t position) const { return ops_[position]; }
  absl::Span<const uint32_t> children(uint32_t position) const {
    return {children_.data() + offsets_[position], offsets_[position + 1] - offsets_[position]};
  }

  // The s-expression, in which a shared node is written out at each use.
  std::string ToString(const SymbolTable& symbols) const;

 private:
  std::vector<OpId> ops_;
  std::vector<size_t> offsets_ = {0};
  std::vector<uint32_t> children_;
};

}  // namespace tautomer::egraph

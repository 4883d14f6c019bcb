#include "tautomer/egraph/term.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "egraph/syntax.h"

namespace tautomer::egraph {

SymbolTable::SymbolTable(std::initializer_list<absl::string_view> names) {
  for (const absl::string_view name : names) Intern(name);
}

OpId SymbolTable::Intern(absl::string_view name) {
  if (const std::optional<OpId> known = Find(name)) return *known;
  const auto op = static_cast<OpId>(names_.size());
  ids_.emplace(names_.emplace_back(name), op);
  return op;
}

std::optional<OpId> SymbolTable::Find(absl::string_view name) const {
  const auto found = ids_.find(name);
  if (found == ids_.end()) return std::nullopt;
  return found->second;
}

std::string SymbolTable::name(OpId op) const {
  return Index(op) < names_.size() ? names_[Index(op)] : absl::StrCat("#", Index(op));
}

absl::StatusOr<Term> Term::Parse(absl::string_view text, SymbolTable& symbols) {
  using internal::Syntax;
  const absl::StatusOr<Syntax> syntax = Syntax::Parse(text, symbols);
  if (!syntax.ok()) return syntax.status();
  if (syntax->roots.size() > 1) {
    return syntax->ErrorAt(syntax->nodes[syntax->roots[1]].offset, "expected only one term");
  }
  Term term;
  for (const Syntax::Node& node : syntax->nodes) {
    if (node.kind != Syntax::Kind::kOp || !node.label.empty()) {
      return syntax->ErrorAt(node.offset, "only a pattern may have variables");
    }
    term.Add(node.op, node.children);
  }
  return term;
}

uint32_t Term::Add(OpId op, absl::Span<const uint32_t> children) {
  ops_.push_back(op);
  children_.insert(children_.end(), children.begin(), children.end());
  offsets_.push_back(children_.size());
  return ops_.size() - 1;
}

std::string Term::ToString(const SymbolTable& symbols) const {
  std::string text;
  std::vector<absl::Span<const uint32_t>> open;  // Of each open list, the children still to write.
  const auto begin = [&](uint32_t position) {
    if (!children(position).empty()) {
      text += '(';
      open.push_back(children(position));
    }
    text += internal::QuoteSymbol(symbols.name(op(position)));
  };
  if (size() > 0) begin(size() - 1);
  while (!open.empty()) {
    if (open.back().empty()) {
      text += ')';
      open.pop_back();
      continue;
    }
    const uint32_t child = open.back().front();
    open.back().remove_prefix(1);
    text += ' ';
    begin(child);
  }
  return text;
}

}  // namespace tautomer::egraph

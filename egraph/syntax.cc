#include "egraph/syntax.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace tautomer::internal {
namespace {

bool EndsWord(char c) { return absl::ascii_isspace(c) || c == '(' || c == ')' || c == '"'; }

class SyntaxParser {
 public:
  SyntaxParser(absl::string_view text, egraph::SymbolTable& symbols)
      : text_(text), symbols_(symbols), syntax_{.text = std::string(text)} {}

  absl::StatusOr<Syntax> Parse() && {
    while (SkipSpace()) {
      if (absl::Status status = Peek() == ')' ? Close() : Open(); !status.ok()) return status;
    }
    if (!open_.empty()) return syntax_.ErrorAt(open_.back().offset, "this '(' is never closed");
    if (syntax_.roots.empty()) return syntax_.ErrorAt(at_, "expected a term");
    return std::move(syntax_);
  }

 private:
  using Kind = Syntax::Kind;

  // The end of the text reads as a space.
  char Peek() const { return at_ < text_.size() ? text_[at_] : ' '; }

  // Returns whether any text is left.
  bool SkipSpace() {
    while (at_ < text_.size() && absl::ascii_isspace(Peek())) ++at_;
    return at_ < text_.size();
  }

  absl::Status Close() {
    if (open_.empty()) return syntax_.ErrorAt(at_, "this ')' closes nothing");
    ++at_;
    Syntax::Node node = std::move(open_.back());
    open_.pop_back();
    Finish(std::move(node));
    return absl::OkStatus();
  }

  // Reads a whole leaf, or a list up to its first child.
  absl::Status Open() {
    Syntax::Node node{.offset = at_};
    if (Peek() == '?') {
      const absl::string_view word = ReadWord();
      if (Peek() == '@') {
        node.label = std::string(word);
        ++at_;
      } else {
        at_ = node.offset;
      }
    }
    const bool is_list = Peek() == '(';
    if (is_list) {
      ++at_;
      SkipSpace();
    }
    const size_t head = at_;
    if (absl::Status status = ReadHead(node); !status.ok()) return status;
    if (node.kind == Kind::kSegment && (is_list || open_.empty())) {
      return syntax_.ErrorAt(head, absl::StrCat(node.variable, "... can only stand for children"));
    }
    if (is_list && node.kind == Kind::kVariable) node.kind = Kind::kOpVariable;
    if (!node.label.empty() && !node.has_op()) {
      return syntax_.ErrorAt(head, "expected an operator after '@', got a variable");
    }
    if (is_list) {
      open_.push_back(std::move(node));
    } else {
      Finish(std::move(node));
    }
    return absl::OkStatus();
  }

  absl::Status ReadHead(Syntax::Node& node) {
    if (Peek() == '"') return ReadQuoted(node);
    const size_t start = at_;
    absl::string_view word = ReadWord();
    if (word.empty()) return syntax_.ErrorAt(start, "expected an operator");
    if (word.front() != '?') {
      node.op = symbols_.Intern(word);
      return absl::OkStatus();
    }
    node.kind = absl::ConsumeSuffix(&word, "...") ? Kind::kSegment : Kind::kVariable;
    node.variable = std::string(word);
    if (word.size() == 1) return syntax_.ErrorAt(start, "expected a name after '?'");
    if (Peek() == '@') return syntax_.ErrorAt(at_, "this '@' belongs before the '('");
    return absl::OkStatus();
  }

  absl::string_view ReadWord() {
    const size_t start = at_;
    const bool is_variable = Peek() == '?';
    while (!EndsWord(Peek()) && !(is_variable && Peek() == '@')) ++at_;
    return text_.substr(start, at_ - start);
  }

  absl::Status ReadQuoted(Syntax::Node& node) {
    const size_t start = at_++;
    std::string name;
    for (; Peek() != '"'; ++at_) {
      if (Peek() == '\\') ++at_;
      if (at_ >= text_.size()) return syntax_.ErrorAt(start, "this '\"' is never closed");
      name += Peek();
    }
    ++at_;
    node.op = symbols_.Intern(name);
    return absl::OkStatus();
  }

  void Finish(Syntax::Node node) {
    (open_.empty() ? syntax_.roots : open_.back().children).push_back(syntax_.nodes.size());
    syntax_.nodes.push_back(std::move(node));
  }

  absl::string_view text_;
  egraph::SymbolTable& symbols_;
  Syntax syntax_;
  size_t at_ = 0;
  std::vector<Syntax::Node> open_;  // The lists that are not closed yet, outermost first.
};

}  // namespace

absl::StatusOr<Syntax> Syntax::Parse(absl::string_view text, egraph::SymbolTable& symbols) {
  return SyntaxParser(text, symbols).Parse();
}

absl::Status Syntax::ErrorAt(size_t offset, absl::string_view message) const {
  const absl::string_view before = absl::string_view(text).substr(0, offset);
  const size_t line_start = before.rfind('\n') + 1;
  return absl::InvalidArgumentError(absl::StrCat(1 + std::ranges::count(before, '\n'), ":",
                                                 1 + offset - line_start, ": ", message));
}

std::string QuoteSymbol(absl::string_view name) {
  if (!name.empty() && name.front() != '?' && std::ranges::none_of(name, EndsWord)) {
    return std::string(name);
  }
  return absl::StrCat("\"", absl::StrReplaceAll(name, {{"\\", "\\\\"}, {"\"", "\\\""}}), "\"");
}

}  // namespace tautomer::internal

#include "ir/text/scanner.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "ir/status.h"
#include "ir/text_file.h"

namespace tautomer::internal {
namespace {

bool IsWordByte(char byte) { return absl::ascii_isalnum(byte) || byte == '_' || byte == '.'; }

bool StartsWord(char byte) { return absl::ascii_isalpha(byte) || byte == '_'; }

// The length of the blank that `text` starts with, or 0. Besides ASCII's there are the invisible
// characters that come along when text is pasted: no-break and zero-width spaces, byte-order marks.
size_t BlankLength(absl::string_view text) {
  if (absl::ascii_isascii(text[0])) return text[0] != '\n' && absl::ascii_isspace(text[0]) ? 1 : 0;
  for (absl::string_view blank : {"\u00a0", "\u200b", "\u202f", "\u3000", "\ufeff"}) {
    if (absl::StartsWith(text, blank)) return blank.size();
  }
  return 0;
}

}  // namespace

bool IsBareName(absl::string_view name) {
  return !name.empty() && StartsWord(name[0]) && std::ranges::all_of(name, IsWordByte);
}

Scanner::Scanner(absl::string_view text, absl::string_view file_name)
    : text_(text), file_name_(file_name) {
  Next();
}

Token Scanner::Next() {
  SkipBlanks();
  const size_t start = offset_;
  const Token::Kind kind = Scan();
  return std::exchange(token_, {kind, text_.substr(start, offset_ - start)});
}

Token Scanner::Peek() const {
  Scanner ahead = *this;
  ahead.Next();
  return ahead.token();
}

void Scanner::SkipBlanks() {
  while (offset_ < text_.size()) {
    if (text_[offset_] == '#') {
      offset_ = std::min(text_.find('\n', offset_), text_.size());
    } else if (text_[offset_] == '\n' && open_brackets_ > 0) {
      ++offset_;
    } else if (const size_t length = BlankLength(text_.substr(offset_)); length > 0) {
      offset_ += length;
    } else {
      return;
    }
  }
}

Token::Kind Scanner::Scan() {
  if (offset_ == text_.size()) return Token::Kind::kEndOfFile;
  const size_t start = offset_;
  const char first = text_[offset_++];
  if (first == '\n' || first == ';') return Token::Kind::kEndOfStatement;
  if (first == '"') {
    for (; offset_ < text_.size() && text_[offset_] != '\n'; ++offset_) {
      if (text_[offset_] == '"') {
        ++offset_;
        return Token::Kind::kString;
      }
      if (text_[offset_] == '\\') ++offset_;
    }
    offset_ = start + 1;
    return Token::Kind::kPunctuation;
  }
  for (absl::string_view sign : {"<=>", "=>", "==", "!=", "<=", ">="}) {
    if (!absl::StartsWith(text_.substr(start), sign)) continue;
    offset_ = start + sign.size();
    return Token::Kind::kPunctuation;
  }
  if (first == '(' || first == '[') ++open_brackets_;
  if (first == ')' || first == ']') --open_brackets_;
  const bool word = StartsWord(first) || !absl::ascii_isascii(first);
  if (!word && !IsWordByte(first) && first != '-') return Token::Kind::kPunctuation;
  for (; offset_ < text_.size(); ++offset_) {
    const char byte = text_[offset_];
    const bool foreign = !absl::ascii_isascii(byte) && BlankLength(text_.substr(offset_)) == 0;
    const bool exponent_sign =
        (byte == '-' || byte == '+') && absl::ascii_tolower(text_[offset_ - 1]) == 'e';
    if (!IsWordByte(byte) && !(word ? foreign : exponent_sign)) break;
  }
  return word ? Token::Kind::kWord : Token::Kind::kNumber;
}

bool Scanner::Accept(absl::string_view text) {
  if (token_.text != text) return false;
  Next();
  return true;
}

absl::Status Scanner::Expect(absl::string_view text) {
  return Accept(text) ? absl::OkStatus() : Expected(absl::StrCat("`", text, "`"));
}

absl::StatusOr<std::string> Scanner::Name(absl::string_view what) {
  if (!token_.is_name()) return Expected(what);
  const Token token = Next();
  if (token.kind == Token::Kind::kWord) return std::string(token.text);
  std::string name;
  std::string error;
  if (absl::CUnescape(token.text.substr(1, token.text.size() - 2), &name, &error)) return name;
  return Locate(token, Invalid("bad escape in a string: ", absl::CHexEscape(error)));
}

absl::StatusOr<int64_t> Scanner::Integer(absl::string_view what) {
  int64_t value = 0;
  if (!absl::SimpleAtoi(token_.text, &value)) return Expected(what);
  Next();
  return value;
}

absl::Status Scanner::List(absl::string_view open, absl::string_view close,
                           absl::FunctionRef<absl::Status()> item) {
  RETURN_IF_ERROR(Expect(open));
  while (!Accept(close)) {
    RETURN_IF_ERROR(item());
    if (!Accept(",") && token_.text != close) return Expected(absl::StrCat("`,` or `", close, "`"));
  }
  return absl::OkStatus();
}

absl::Status Scanner::Locate(const Token& token, const absl::Status& status) const {
  if (status.ok()) return status;
  return Invalid(PlaceIn(text_, token.text.data() - text_.data(), file_name_), ": ",
                 status.message());
}

absl::Status Scanner::Expected(absl::string_view what) const {
  constexpr size_t kLongestQuote = 40;
  size_t length = 0;
  while (length < std::min(kLongestQuote, token_.text.size())) {
    length += Utf8Length(token_.text.substr(length));
  }
  const absl::string_view quote = token_.text.substr(0, length);
  std::string found = absl::StrCat("`", quote, length < token_.text.size() ? "...`" : "`");
  if (length == 1 && absl::ascii_iscntrl(quote[0])) found = absl::CHexEscape(found);
  if (quote == "\"") found = "a string that is not closed";
  if (quote == "\n") found = "the end of the line";
  if (quote.empty()) found = "the end of the file";
  return Locate(token_, Invalid("expected ", what, ", found ", found));
}

}  // namespace tautomer::internal

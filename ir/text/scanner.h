// The tokens of a .tg file or a rule file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace tautomer::internal {

// The newest version of the format, which the printer writes.
inline constexpr int kTextVersion = 1;

// Whether `name` may be written without quotes.
bool IsBareName(absl::string_view name);

struct Token {
  enum class Kind : uint8_t { kWord, kNumber, kString, kPunctuation, kEndOfStatement, kEndOfFile };

  Kind kind = Kind::kEndOfFile;
  // As written, with a string's quotes and escapes.
  absl::string_view text;

  bool is_name() const { return kind == Kind::kWord || kind == Kind::kString; }
};

// A position in decoded text, which must outlive it. Copy it to look ahead.
class Scanner {
 public:
  Scanner(absl::string_view text, absl::string_view file_name);

  const Token& token() const { return token_; }
  Token Next();
  // The token after the current one.
  Token Peek() const;
  bool AtEndOfStatement() const { return token_.kind >= Token::Kind::kEndOfStatement; }

  // Steps over the word or punctuation `text`, if that comes next.
  bool Accept(absl::string_view text);
  absl::Status Expect(absl::string_view text);

  // A word, or the contents of a string. `what` says what it is for.
  absl::StatusOr<std::string> Name(absl::string_view what);
  absl::StatusOr<int64_t> Integer(absl::string_view what);
  // Items between `open` and `close`, separated by commas. A last comma is allowed.
  absl::Status List(absl::string_view open, absl::string_view close,
                    absl::FunctionRef<absl::Status()> item);

  // `status`, placed at `token`.
  absl::Status Locate(const Token& token, const absl::Status& status) const;
  // "expected <what>, found <the current token>".
  absl::Status Expected(absl::string_view what) const;

 private:
  void SkipBlanks();
  Token::Kind Scan();

  absl::string_view text_;
  absl::string_view file_name_;
  size_t offset_ = 0;
  // Within brackets, the end of a line does not end the statement.
  int64_t open_brackets_ = 0;
  Token token_;
};

}  // namespace tautomer::internal

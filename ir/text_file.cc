#include "ir/text_file.h"

#include <unicode/ucnv.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <cstdint>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "ir/file.h"
#include "ir/limits.h"
#include "ir/status.h"

namespace tautomer::internal {
namespace {

// ICU counts in 32 bits, and a character may grow by half.
constexpr size_t kMaxWideBytes = size_t{1} << 30;

absl::StatusOr<std::string> ToUtf8(absl::string_view bytes, const char* encoding) {
  if (bytes.size() > kMaxWideBytes)
    return Invalid(encoding, " is limited to 1 GiB; save the file as UTF-8");
  UErrorCode error = U_ZERO_ERROR;
  const icu::LocalUConverterPointer converter(ucnv_open(encoding, &error));
  ucnv_setToUCallBack(converter.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr,
                      &error);
  std::string text(bytes.size() * 3 / 2, '\0');
  const int32_t length = ucnv_toAlgorithmic(UCNV_UTF8, converter.getAlias(), text.data(),
                                            static_cast<int32_t>(text.size()), bytes.data(),
                                            static_cast<int32_t>(bytes.size()), &error);
  if (U_FAILURE(error) != 0) return Invalid("the ", encoding, " text is damaged or cut short");
  text.resize(length);
  return text;
}

}  // namespace

absl::StatusOr<std::string> DecodeText(absl::string_view bytes, absl::string_view file_name) {
  UErrorCode error = U_ZERO_ERROR;
  const auto head = static_cast<int32_t>(std::min<size_t>(bytes.size(), 8));
  const char* encoding = ucnv_detectUnicodeSignature(bytes.data(), head, nullptr, &error);
  absl::StatusOr<std::string> converted;
  if (encoding != nullptr && encoding != absl::string_view("UTF-8")) {
    converted = ToUtf8(bytes, encoding);
    RETURN_IF_ERROR(At(file_name, converted.status()));
    bytes = *converted;
  }
  while (absl::ConsumePrefix(&bytes, "\xef\xbb\xbf")) {
  }
  std::string text = absl::StrReplaceAll(bytes, {{"\r\n", "\n"}, {"\r", "\n"}});
  // DOS tools end a file with Ctrl-Z.
  if (text.ends_with('\x1a')) text.pop_back();
  for (size_t offset = 0, length = 0; offset < text.size(); offset += length) {
    if (text[offset] == '\0') {
      return Invalid(PlaceIn(text, offset, file_name),
                     ": found a zero byte; this is not text, or is UTF-16 or UTF-32 without a "
                     "byte-order mark. Save it as UTF-8");
    }
    length = Utf8Length(absl::string_view(text).substr(offset));
    if (length == 0) {
      return Invalid(PlaceIn(text, offset, file_name), ": the byte 0x",
                     absl::Hex(static_cast<uint8_t>(text[offset])),
                     " is not UTF-8; save the file in the UTF-8 encoding");
    }
  }
  return text;
}

absl::StatusOr<std::string> ReadTextFile(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadWholeFile(path, kMaxProfileBytes));
  return DecodeText(bytes, path);
}

std::string PlaceIn(absl::string_view text, size_t offset, absl::string_view file_name) {
  const absl::string_view before = text.substr(0, offset);
  const absl::string_view line = before.substr(before.rfind('\n') + 1);
  const auto starts_character = [](char byte) { return (byte & 0xc0) != 0x80; };
  return absl::StrCat(file_name, ":", std::ranges::count(before, '\n') + 1, ":",
                      std::ranges::count_if(line, starts_character) + 1);
}

size_t Utf8Length(absl::string_view text) {
  if (text.empty()) return 0;
  int32_t length = 0;
  UChar32 character = 0;
  // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): the macro is ICU's.
  U8_NEXT(text.data(), length, std::min<int64_t>(std::ssize(text), U8_MAX_LENGTH), character);
  return character < 0 ? 0 : length;
}

}  // namespace tautomer::internal

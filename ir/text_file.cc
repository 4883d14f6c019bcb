#include "ir/text_file.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "ir/file.h"
#include "ir/limits.h"
#include "ir/status.h"

namespace tautomer::internal {
namespace {

constexpr uint32_t kByteOrderMark = 0xfeff;

struct TextEncoding {
  size_t width;
  bool big_endian;

  uint32_t Unit(absl::string_view bytes, size_t offset) const {
    uint32_t unit = 0;
    for (size_t i = 0; i < width; ++i) {
      unit = unit << 8 | static_cast<uint8_t>(bytes[offset + (big_endian ? i : width - 1 - i)]);
    }
    return unit;
  }
};

// All our formats start with an ASCII character, whose zero bytes give a wide encoding away.
TextEncoding DetectEncoding(absl::string_view bytes) {
  for (const TextEncoding wide : {TextEncoding{4, false}, {4, true}, {2, false}, {2, true}}) {
    if (bytes.size() < wide.width) continue;
    const uint32_t first = wide.Unit(bytes, 0);
    if (first == kByteOrderMark || (first >= '\t' && first <= '~')) return wide;
  }
  return {1, false};
}

bool IsScalarValue(uint32_t code) { return code < 0xd800 || (code >= 0xe000 && code <= 0x10ffff); }

int Utf8Continuations(uint32_t code) {
  return static_cast<int>(code >= 0x80) + static_cast<int>(code >= 0x800) +
         static_cast<int>(code >= 0x10000);
}

void AppendUtf8(uint32_t code, std::string& text) {
  int rest = Utf8Continuations(code);
  text += static_cast<char>((rest == 0 ? 0 : 0xff80 >> rest) | code >> 6 * rest);
  while (rest-- > 0) text += static_cast<char>(0x80 | (code >> 6 * rest & 0x3f));
}

absl::StatusOr<std::string> Transcode(absl::string_view bytes, TextEncoding encoding,
                                      absl::string_view file_name) {
  std::string text;
  size_t offset = 0;
  for (; offset + encoding.width <= bytes.size(); offset += encoding.width) {
    uint32_t code = encoding.Unit(bytes, offset);
    if (encoding.width == 2 && code >> 10 == 0x36 && offset + 4 <= bytes.size() &&
        encoding.Unit(bytes, offset + 2) >> 10 == 0x37) {
      offset += 2;
      code = 0x10000 + ((code & 0x3ff) << 10) + (encoding.Unit(bytes, offset) & 0x3ff);
    }
    if (!IsScalarValue(code)) break;
    AppendUtf8(code, text);
  }
  if (offset == bytes.size()) return text;
  return Invalid(PlaceIn(text, text.size(), file_name), ": the UTF-", 8 * encoding.width,
                 " text is damaged or cut short");
}

}  // namespace

absl::StatusOr<std::string> DecodeText(absl::string_view bytes, absl::string_view file_name) {
  std::string text;
  if (const TextEncoding encoding = DetectEncoding(bytes); encoding.width > 1) {
    ASSIGN_OR_RETURN(text, Transcode(bytes, encoding, file_name));
    bytes = text;
  }
  while (absl::ConsumePrefix(&bytes, "\xef\xbb\xbf")) {
  }
  text = absl::StrReplaceAll(bytes, {{"\r\n", "\n"}, {"\r", "\n"}});
  // DOS tools end a file with Ctrl-Z.
  if (text.ends_with('\x1a')) text.pop_back();
  for (size_t offset = 0, length = 0; offset < text.size(); offset += length) {
    if (text[offset] == '\0') {
      return Invalid(PlaceIn(text, offset, file_name), ": found a zero byte; this is not text");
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
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return 1;
  const size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7f >> length);
  for (char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3f);
  }
  return IsScalarValue(code) && Utf8Continuations(code) + size_t{1} == length ? length : 0;
}

}  // namespace tautomer::internal

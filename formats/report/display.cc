#include "formats/report/display.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "ir/text_file.h"

namespace tautomer::internal {
namespace {

// Beyond ASCII: the C1 controls, the line separators, and the marks of writing direction. Each is
// given by its last byte and those before.
bool IsControl(absl::string_view character) {
  const auto within = [&](absl::string_view lead, int first, int last) {
    const int trail = static_cast<unsigned char>(character.back());
    return character.substr(0, character.size() - 1) == lead && first <= trail && trail <= last;
  };
  return absl::ascii_iscntrl(character[0]) || within("\xc2", 0x80, 0x9f) ||
         within("\xe2\x80", 0xa8, 0xae) || within("\xe2\x81", 0xa6, 0xa9);
}

}  // namespace

std::string Printable(absl::string_view text) {
  std::string line;
  while (!text.empty()) {
    const size_t length = Utf8Length(text);
    const absl::string_view character = text.substr(0, std::max<size_t>(length, 1));
    line +=
        length == 0 || IsControl(character) ? absl::CHexEscape(character) : std::string(character);
    text.remove_prefix(character.size());
  }
  return line;
}

std::string Abbreviated(double value) {
  if (value < 999.5) return absl::StrFormat("%.3g", value);
  double scaled = value;
  for (char prefix : {'k', 'M', 'G', 'T'}) {
    scaled /= 1000;
    const int decimals = scaled < 9.995 ? 2 : scaled < 99.95 ? 1 : 0;
    if (scaled < 999.5) return absl::StrFormat("%.*f%c", decimals, scaled, prefix);
  }
  return absl::StrFormat("%.2e", value);
}

std::string WithUnit(double cost, absl::string_view unit) {
  if (unit != "ns") return Abbreviated(cost) + (unit.empty() ? "" : " ") + Printable(unit);
  for (const char* smaller : {"ns", "us", "ms"}) {
    if (cost < 999.5) return absl::StrFormat("%.3g %s", cost, smaller);
    cost /= 1000;
  }
  return absl::StrFormat("%.3g s", cost);
}

}  // namespace tautomer::internal

#include "formats/onnx/synonyms.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace tautomer::internal::onnx {
namespace {

Synonym ParseSynonym(const OperatorInfo& info) {
  using Halves = std::pair<absl::string_view, absl::string_view>;
  const std::vector<absl::string_view> words = absl::StrSplit(info.onnx, ' ');
  const Halves head = absl::StrSplit(words[0], '@');
  Synonym synonym = {&info, head.first};
  if (int64_t since = 0; absl::SimpleAtoi(head.second, &since)) synonym.since = since;
  const std::vector<Setting> defaults = SettingsOf(info, {});
  for (absl::string_view word : absl::MakeSpan(words).subspan(1)) {
    const Halves sides = absl::StrSplit(word, '=');
    const Halves names = absl::StrSplit(sides.first, ':');
    const Setting& own = *std::ranges::find(
        defaults, names.second.empty() ? names.first : names.second, &Setting::name);
    // ONNX's attributes are of f32.
    float number = 0;
    if (!absl::SimpleAtof(sides.second, &number)) number = static_cast<float>(own.number);
    const bool is_text = std::holds_alternative<std::string>(own.value);
    synonym.keys.push_back(
        {names.first, own.name, is_text ? own.value : Attribute(double{number})});
  }
  return synonym;
}

template <typename Column>
const Synonym* FindSynonym(absl::string_view name, Column column) {
  const Synonym* found =
      std::ranges::find(AllSynonyms().begin(), AllSynonyms().end(), name, column);
  return found == AllSynonyms().end() ? nullptr : found;
}

}  // namespace

absl::Span<const Synonym> AllSynonyms() {
  static const auto* const synonyms = [] {
    auto* all = new std::vector<Synonym>();
    for (const OperatorInfo& info : AllOperators()) {
      if (!info.onnx.empty()) all->push_back(ParseSynonym(info));
    }
    return all;
  }();
  return *synonyms;
}

const Synonym* SynonymOfOpType(absl::string_view op_type) {
  return FindSynonym(op_type, &Synonym::op_type);
}

const Synonym* SynonymOfOp(absl::string_view op) {
  return FindSynonym(op, [](const Synonym& synonym) { return synonym.info->name; });
}

}  // namespace tautomer::internal::onnx

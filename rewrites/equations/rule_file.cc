#include "rewrites/equations/rule_file.h"

#include <utility>

#include "ir/status.h"
#include "ir/text_file.h"
#include "rewrites/equations/check.h"
#include "tautomer/rule.h"

namespace tautomer {

const std::map<std::string, std::vector<internal::Equation>>& internal::BuiltInRuleSets() {
  static constexpr std::pair<const char*, const char*> kFiles[] = {
#include "built_in_rules.inc"
  };
  static const auto* const sets = [] {
    auto* map = new std::map<std::string, std::vector<Equation>>();
    for (const auto& [name, text] : kFiles) (*map)[name] = ParseEquations(text, name).value();
    return map;
  }();
  return *sets;
}

absl::StatusOr<RuleFile> RuleFile::Parse(absl::string_view text, absl::string_view file_name) {
  ASSIGN_OR_RETURN(const std::string decoded, internal::DecodeText(text, file_name));
  ASSIGN_OR_RETURN(std::vector<internal::Equation> equations,
                   internal::ParseEquations(decoded, file_name));
  for (internal::Equation& equation : equations) RETURN_IF_ERROR(CheckEquation(equation));
  return RuleFile(std::make_shared<std::vector<internal::Equation>>(std::move(equations)));
}

absl::StatusOr<RuleFile> RuleFile::Load(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, internal::ReadTextFile(path));
  return Parse(text, path);
}

}  // namespace tautomer

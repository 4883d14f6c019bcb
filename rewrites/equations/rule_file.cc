#include "rewrites/equations/rule_file.h"

#include <map>
#include <mutex>
#include <utility>

#include "ir/status.h"
#include "ir/text_file.h"
#include "rewrites/equations/check.h"
#include "tautomer/rule.h"

namespace tautomer {
namespace internal {
namespace {

struct BuiltInRuleSet {
  const char* name;
  const char* text;
};

constexpr BuiltInRuleSet kBuiltInRuleSets[] = {
#include "built_in_rules.inc"
};

}  // namespace

std::vector<std::string> BuiltInRuleSets() {
  std::vector<std::string> names;
  for (const BuiltInRuleSet& set : kBuiltInRuleSets) names.emplace_back(set.name);
  return names;
}

const std::vector<Equation>& BuiltInEquations(const std::string& set) {
  static auto* const parsed = new std::map<std::string, std::vector<Equation>>();
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const auto [entry, fresh] = parsed->try_emplace(set);
  for (const auto& [name, text] : kBuiltInRuleSets) {
    if (fresh && name == set) entry->second = ParseEquations(text, name).value();
  }
  return entry->second;
}

}  // namespace internal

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

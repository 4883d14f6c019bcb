#include "tautomer/egraph/rewrite.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "egraph/match/bindings.h"
#include "egraph/rule_body.h"

namespace tautomer::egraph {

Rule::Rule(internal::RuleBody body)
    : body_(std::make_shared<const internal::RuleBody>(std::move(body))) {}

absl::StatusOr<Rule> Rule::Parse(std::string name, absl::string_view left, absl::string_view right,
                                 SymbolTable& symbols, Condition condition) {
  const auto error = [&](absl::string_view side, const absl::Status& status) {
    return absl::InvalidArgumentError(
        absl::StrCat("rule '", name, "', ", side, " side, ", status.message()));
  };
  const absl::StatusOr<Pattern> pattern = Pattern::Parse(left, symbols);
  if (!pattern.ok()) return error("left", pattern.status());
  const internal::Query& query = internal::PatternBody::QueryOf(*pattern);
  const absl::StatusOr<internal::Syntax> syntax = internal::Syntax::Parse(right, symbols);
  if (!syntax.ok()) return error("right", syntax.status());
  absl::StatusOr<internal::Action> action = internal::Action::Compile(*syntax, query);
  if (!action.ok()) return error("right", action.status());
  return Rule({.name = std::move(name),
               .query = query,
               .condition = std::move(condition),
               .action = *std::move(action)});
}

Rule Rule::FromPattern(std::string name, const Pattern& left, Applier applier, bool local) {
  const internal::Query& query = internal::PatternBody::QueryOf(left);
  return Rule({.name = std::move(name),
               .query = query,
               .applier = std::move(applier),
               .action = {.equations = {{query.root(), query.frame_size}},
                          .frame_size = query.frame_size + 1},
               .local = local});
}

Rule Rule::FromCode(std::string name, Code code) {
  return Rule({.name = std::move(name), .code = std::move(code)});
}

const std::string& Rule::name() const { return body_->name; }

}  // namespace tautomer::egraph

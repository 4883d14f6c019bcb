#include "tautomer/egraph/rewrite.h"

#include <utility>

#include "egraph/rule_body.h"

namespace tautomer::egraph {

Rule::Rule(internal::RuleBody body)
    : body_(std::make_shared<const internal::RuleBody>(std::move(body))) {}

Rule Rule::FromCode(std::string name, Code code) {
  return Rule({.name = std::move(name), .code = std::move(code)});
}

const std::string& Rule::name() const { return body_->name; }

}  // namespace tautomer::egraph

#pragma once

#include <gtest/gtest.h>

#include <string>
#include <utility>
#include <vector>

#include "tautomer/egraph/egraph.h"
#include "tautomer/egraph/pattern.h"
#include "tautomer/egraph/rewrite.h"
#include "tautomer/egraph/run.h"
#include "tautomer/egraph/term.h"

namespace tautomer::egraph {

// An e-graph and rules, written as text. Text that does not parse fails the test.
struct Playground {
  Term TermOf(const std::string& text) { return Term::Parse(text, symbols).value(); }
  Pattern PatternOf(const std::string& text) { return Pattern::Parse(text, symbols).value(); }
  ClassId Add(const std::string& text) { return egraph.Add(TermOf(text)); }

  void AddRule(const std::string& name, const std::string& left, const std::string& right,
               Rule::Condition condition = nullptr) {
    rules.push_back(Rule::Parse(name, left, right, symbols, std::move(condition)).value());
  }

  void AddSumRules() {
    AddRule("commute", "(+ ?a ?b)", "(+ ?b ?a)");
    AddRule("associate", "(+ ?a (+ ?b ?c))", "(+ (+ ?a ?b) ?c)");
  }

  // Adds (+ v1 (+ v2 ...)).
  ClassId AddSum(int variables) {
    ClassId sum = Add("v" + std::to_string(variables));
    for (int i = variables - 1; i > 0; --i) {
      sum = egraph.Add(symbols.Intern("+"), {Add("v" + std::to_string(i)), sum});
    }
    return sum;
  }

  RunReport Run(const Limits& limits = {}, const RunOptions& options = {}) {
    return egraph::Run(egraph, rules, limits, options);
  }

  bool Has(const std::string& text) { return egraph.Lookup(TermOf(text)).has_value(); }
  bool Equal(const std::string& a, const std::string& b) {
    return Has(a) && egraph.Lookup(TermOf(a)) == egraph.Lookup(TermOf(b));
  }

  size_t CountMatches(const std::string& pattern) {
    size_t count = 0;
    EXPECT_TRUE(Search(egraph, PatternOf(pattern), [&](const Match&) { ++count; }).ok());
    return count;
  }

  SymbolTable symbols;
  EGraph egraph;
  std::vector<Rule> rules;
};

}  // namespace tautomer::egraph

#include "tautomer/egraph/pattern.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "egraph/playground.h"

namespace tautomer::egraph {
namespace {

using ::testing::ElementsAre;

TEST(TermTest, PrintsWhatItParses) {
  Playground p;
  for (const char* text : {"x", "(+ x (* 2 -1.5))", R"((f "a b" "" "?x" "\"\\(" a@b))"}) {
    EXPECT_EQ(p.TermOf(text).ToString(p.symbols), text);
  }
  EXPECT_EQ(p.TermOf("\r\n( f\t(x)y )  ").ToString(p.symbols), "(f x y)");
}

TEST(TermTest, MayBeDeep) {
  Playground p;
  std::string text;
  for (int i = 0; i < 50'000; ++i) text += "(f ";
  text += "x" + std::string(50'000, ')');
  EXPECT_EQ(p.TermOf(text).ToString(p.symbols), text);
  p.Add(text);
  EXPECT_EQ(p.egraph.node_count(), 50'001);
  EXPECT_EQ(Pattern::Parse(text, p.symbols).status().message(),
            "1:1: a pattern has at most 1000 nodes");
}

TEST(PatternTest, ErrorsNameThePlace) {
  SymbolTable symbols;
  const std::pair<const char*, const char*> cases[] = {
      {" ", "1:2: expected a term"},
      {"(f\n  (g x)", "1:1: this '(' is never closed"},
      {"(f x)\n )", "2:2: this ')' closes nothing"},
      {"((f) x)", "1:2: expected an operator"},
      {"(f \"x\\", "1:4: this '\"' is never closed"},
      {"(f ?)", "1:4: expected a name after '?'"},
      {"?xs...", "1:1: ?xs... can only stand for children"},
      {"(f (?xs... a))", "1:5: ?xs... can only stand for children"},
      {"?a@?b", "1:4: expected an operator after '@', got a variable"},
      {"(?a@f x)", "1:4: this '@' belongs before the '('"},
      {"(f ?a ?a...)", "1:7: ?a stands for any number of children here, but elsewhere for a class"},
      {"(?a ?a)", "1:1: ?a stands for an operator here, but elsewhere for a class"},
  };
  for (const auto& [text, error] : cases) {
    EXPECT_EQ(Pattern::Parse(text, symbols).status().message(), error);
  }
  EXPECT_EQ(Term::Parse("(f ?a)", symbols).status().message(),
            "1:4: only a pattern may have variables");
  EXPECT_EQ(Term::Parse("a b", symbols).status().message(), "1:3: expected only one term");
  EXPECT_EQ(Rule::Parse("r", "(f ?a)", "(g ?b)", symbols).status().message(),
            "rule 'r', right side, 1:4: ?b is not on the left side");
}

TEST(PatternTest, MatchesModuloEquality) {
  Playground p;
  p.Add("(f a b)");
  p.Add("(f a)");
  p.Add("(g a b)");
  EXPECT_EQ(p.CountMatches("(f ?x ?y)"), 1);
  EXPECT_EQ(p.CountMatches("(f ?x ?x)"), 0);
  EXPECT_EQ(p.CountMatches("(?op a ?y)"), 2);
  EXPECT_EQ(p.CountMatches("?x"), 5);
  p.egraph.Union(p.Add("a"), p.Add("b"));
  p.egraph.Union(p.Add("a"), p.Add("(f a)"));
  p.egraph.Rebuild();
  EXPECT_EQ(p.CountMatches("(f ?x ?x)"), 1);
  EXPECT_EQ(p.CountMatches("(f (f (f b)))"), 1);
  EXPECT_EQ(p.CountMatches("?x@(f ?x)"), 1);
  EXPECT_EQ(p.CountMatches("?x@(f ?x ?x)"), 0);
}

TEST(PatternTest, DealsChildrenOutToSegments) {
  Playground p;
  p.Add("(cat a z b z)");
  p.Add("(cat a b a b)");
  p.Add("cat");
  EXPECT_EQ(p.CountMatches("(cat ?xs...)"), 3);
  EXPECT_EQ(p.CountMatches("(cat ?xs... ?ys...)"), 11);
  EXPECT_EQ(p.CountMatches("(cat ?xs... z ?ys...)"), 2);
  EXPECT_EQ(p.CountMatches("(cat ?xs... ?xs...)"), 2);
  EXPECT_EQ(p.CountMatches("(cat ?l... ?x ?m... ?x ?r...)"), 3);
  EXPECT_EQ(p.CountMatches("(cat ?l... z ?r...) (cat ?l... b ?s...)"), 1);
}

TEST(PatternTest, GivesAccessToWhatMatched) {
  Playground p;
  p.egraph.Union(p.Add("(conv x w)"), p.Add("y"));
  const ClassId root = p.Add("(relu y k l)");
  p.egraph.Rebuild();
  int visits = 0;
  const Pattern pattern = p.PatternOf("(?f ?c@(conv ?x w) ?rest...)");
  EXPECT_TRUE(Search(p.egraph, pattern, [&](const Match& match) {
                ++visits;
                EXPECT_EQ(match.root(), root);
                EXPECT_EQ(match["?c"], p.Add("y"));
                EXPECT_EQ(p.egraph.op(match.node("?c")), p.symbols.Find("conv"));
                EXPECT_EQ(match.op("?f"), p.symbols.Find("relu"));
                EXPECT_THAT(match.classes("?rest"), ElementsAre(p.Add("k"), p.Add("l")));
              }).ok());
  EXPECT_EQ(visits, 1);
  EXPECT_EQ(Search(p.egraph, pattern, [](const Match& match) { match.node("?x"); }).message(),
            "the pattern has no node called '?x'");
}

TEST(RuleTest, RewritesSegmentsAndOperators) {
  Playground p;
  p.AddRule("flatten", "(cat ?l... (cat ?m...) ?r...)", "(cat ?l... ?m... ?r...)");
  p.AddRule("sink", "(?f (t ?x))", "(t (?f ?x))");
  p.Add("(cat a (cat b (cat c d)) e)");
  p.Add("(exp (neg (t a)))");
  EXPECT_EQ(p.Run().stop_reason, StopReason::kSaturated);
  EXPECT_TRUE(p.Equal("(cat a (cat b (cat c d)) e)", "(cat a b c d e)"));
  EXPECT_TRUE(p.Equal("(exp (neg (t a)))", "(t (exp (neg a)))"));
}

TEST(RuleTest, JoinsSeveralTerms) {
  Playground p;
  p.AddRule("expose", "(late ?x)", "(dot ?x c)");
  p.AddRule("batch", "?p@(dot ?x a) ?q@(dot ?x c)", "?p@(fst (dot2 ?x)) ?q@(snd (dot2 ?x))");
  p.Add("(list (dot x a) (late x) (dot y a) (late z))");
  const RunReport report = p.Run();
  EXPECT_TRUE(p.Equal("(dot x a)", "(fst (dot2 x))"));
  EXPECT_TRUE(p.Equal("(late x)", "(snd (dot2 x))"));
  EXPECT_FALSE(p.Equal("(dot x a)", "(late x)"));
  EXPECT_FALSE(p.Has("(dot2 y)"));
  EXPECT_EQ(report.rules[1].matches, 1);
}

TEST(RuleTest, ComputesItsRightSide) {
  Playground p;
  const auto count = [&](EGraph&, const Match& match) -> std::optional<ClassId> {
    if (match.classes("?xs").empty()) return std::nullopt;
    return p.Add(std::to_string(match.classes("?xs").size()));
  };
  p.rules.push_back(Rule::FromPattern("length", p.PatternOf("(len (list ?xs...))"), count));
  p.Add("(pair (len list) (len (list a b c)))");
  p.Run();
  EXPECT_TRUE(p.Equal("(len (list a b c))", "3"));
  EXPECT_EQ(p.egraph.nodes(p.Add("(len list)")).size(), 1);
}

TEST(RuleTest, AskingForAMissingVariableStopsTheRun) {
  Playground p;
  p.AddRule("typo", "(f ?a)", "?a",
            [](const EGraph&, const Match& m) { return m["a"] == m.root(); });
  p.Add("(f x)");
  const RunReport report = p.Run();
  EXPECT_EQ(ToString(report.stop_reason), "rule_error");
  EXPECT_EQ(report.status.message(), "rule 'typo': the pattern has no class called 'a'");
  EXPECT_FALSE(p.Equal("(f x)", "x"));
}

}  // namespace
}  // namespace tautomer::egraph

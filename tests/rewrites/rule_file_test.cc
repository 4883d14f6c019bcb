// The rule language: what loads, what is refused, and where a loaded rule applies.
#include "rewrites/equations/rule_file.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "rewrites/equations/check.h"
#include "support/graphs.h"
#include "tautomer/explain.h"
#include "tautomer/optimize.h"
#include "tautomer/verify.h"

namespace tautomer::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::StartsWith;

std::string Refusal(const std::string& text) { return ErrorOf(RuleFile::Parse(text, "my.rules")); }

// With no built-in equations. The result is checked against the input.
Optimized WithRules(const RuleFile& file, const std::string& graph, bool exact = false) {
  const Graph input = Parse(graph);
  const Profile profile = Must(Profile::Parse("version = 1\nrules = []\n[[kernel]]\nops = ['*']"));
  Optimized result = Must(Optimize(
      input, {.profile = profile, .check_unions = true, .rule_files = {file}, .exact = exact}));
  EXPECT_EQ(Must(Verify(input, result.graph, {.rounded = result.report.rounded})).difference, "");
  return result;
}

bool Fires(const RuleFile& file, const std::string& graph) {
  return WithRules(file, graph + "; output y").report.rules.contains("mine");
}

RuleFile Mine(const std::string& rule) { return Must(RuleFile::Parse("rule mine " + rule)); }

TEST(BuiltInRulesTest, HoldForEveryTypeThatTheyMatch) {
  for (const std::string& set : internal::BuiltInRuleSets()) {
    for (const internal::Equation& equation : internal::BuiltInEquations(set)) {
      internal::Equation checked = equation;
      const absl::Status status = CheckEquation(checked);
      EXPECT_TRUE(status.ok()) << status;
      EXPECT_TRUE(!status.ok() || checked.typings == equation.typings) << equation.place;
    }
  }
}

TEST(RuleFileTest, LoadsEquations) {
  const RuleFile file = Must(RuleFile::Parse(R"(
    rules 1  # The version may be left out.
    rule cube        exact     pow(x, other=3)  =>  mul(mul(x, x), x)      if type(x) == f32
    rule silu        rounding  silu(x)         <=>  mul(x, sigmoid(x))
    rule scale_rows  rounding  mul(linear(x, w), c)  =>  linear(x, mul(w, c))  if constant(w), scalar(c)
  )"));
  const Optimized result = WithRules(file, R"(
    input x: f32[2,3,4]; const w: f32[4,4] = random(1); l = linear(x, w); m = mul(l, other=0.3)
    s = sigmoid(m); u = mul(s, m); y = pow(u, other=3); output y)");
  EXPECT_THAT(Print(result.graph), ContainsRegex("linear\\(x, .*\n.*silu.*\n.*pow"));
  EXPECT_TRUE(result.report.rules.contains("cube"));
  EXPECT_TRUE(result.report.rounded);
  EXPECT_THAT(Explain(result.report), AllOf(HasSubstr("  scale_rows\n"), HasSubstr("  silu\n")));
}

TEST(RuleFileTest, RefusesAFalseRuleWithACounterexample) {
  EXPECT_THAT(Refusal("# Mine.\nrule wishful exact relu(x) => x"),
              AllOf(StartsWith("my.rules:2:6: the rule `wishful` is false: with x: f32["),
                    ContainsRegex("is 0.0 before the rule and -[0-9].* after it")));
  // NOLINTBEGIN(bugprone-suspicious-missing-comma): long rules take two lines.
  for (const char* rule : {
           "exact add(x, 0) => x",
           "exact sub(x, x) => 0",
           "exact mul(mul(x, 2), 0.5) => x",
           "exact silu(x) => mul(x, sigmoid(x))",
           "exact pow(x, 3) => mul(mul(x, x), x)",
           "exact sub(x, y) => sub(y, x)",
           "exact maximum(x, y) => where(gt(x, y), x, y)",
           "exact mul(x, other=c) => mul(x, c)",
           "exact abs(neg(x)) => abs(x) if type(x) == u8",
           "exact logical_and(a, b) => a",
           "exact softmax(x, axis=a) => softmax(x, axis=-1)",
           "rounding relu(x) => x",
           "rounding mul(x, 0) => 0",
           "rounding add(x, 1e-9) => x",
           "rounding clamp(x, max=1e30) => x",
           "rounding gelu(x) => gelu(x, approximate=\"tanh\")",
           "rounding log(exp(x)) => add(x, 0.001)",
           "rounding neg(x) => sub(1000, add(x, 1000))",
           "rounding softmax(x, axis=-1) => div(exp(x), sum(exp(x), axes=[-1], keepdim=true))",
           "rounding mul(linear(x, w), c) => linear(x, mul(w, c)) if constant(w), constant(c)",
           "rounding mul(conv(x, w), c, axis=1) => conv(x, mul(w, c, axis=1)) if constant(w), "
           "constant(c)",
           "rounding add(conv(add(x, c), w, ...), 0) => conv(x, w, ...) if scalar(c)",
           "rounding where(all(eq(s, -inf), axes=[-1], keepdim=true), 0, softmax(s, axis=-1))"
           " => softmax(s, axis=-1)",
           "rounding var(x, axes=[-1], correction=0)"
           " => sub(mean(mul(x, x), axes=[-1]), pow(mean(x, axes=[-1]), 2))",
       }) {
    EXPECT_THAT(Refusal(absl::StrCat("rule r ", rule)), HasSubstr("`r` is false: with")) << rule;
  }
  // NOLINTEND(bugprone-suspicious-missing-comma)
}

TEST(RuleFileTest, SaysWhatIsWrongAndWhere) {
  const std::pair<const char*, const char*> cases[] = {
      {"rule r exact rellu(x) => x", "1:14: unknown operator `rellu`; did you mean `relu`?"},
      {"rule r exact clamp(x, mini=0) => x", "1:23: unknown attribute `mini`; did you mean `min`?"},
      {"rule r round neg(x) => x", "1:8: unknown grade `round`; did you mean `rounding`?"},
      {"rule r lossy neg(x) => x", "1:8: expected `exact` or `rounding`"},
      {"rule r exact neg(x) => x if scaler(x)",
       "unknown condition `scaler`; did you mean `scalar`?"},
      {"rule r exact neg(x) => x if type(x) == fp32", "`fp32`; did you mean `f32`?"},
      {"rule r exact neg(x) => x if constant(w)", "1:38: expected a tensor of the side"},
      {"rule r exact neg(x) = x", "1:21: expected `=>` or `<=>`, found `=`"},
      {"rule r exact neg(x) => y", "1:6: the rule `r`: `y` does not occur"},
      {"rule r exact neg(neg(x)) <=> x", "the rule `r`: it must start from a call"},
      {"rule r rounding neg(x) => x if type(x) == f16", "is for f32 alone"},
      {"rule r exact view(x) => x", "`r` cannot be checked, as no instance of it runs: view needs"},
      {"rule r exact relu(x, y) => x", "runs: relu takes at most 1 operands"},
      {"rule r exact relu(x) => x if x > 0", "runs: a condition may read only constants"},
      {"rule r exact mul(x, c) => x if scalar(c), c > c", "runs: its conditions do not hold"},
      {"rules 2", "1:7: these rules are of version 2, and this release reads version 1"},
      {"input x: f32[2]", "1:1: expected `rule`, `let` or `rules`, found `input`"},
  };
  for (const auto& [text, message] : cases) EXPECT_THAT(Refusal(text), HasSubstr(message));
  std::string doubling = "let a = x\n";
  for (int i = 0; i < 40; ++i) doubling += "let a = sub(a, a)\n";
  EXPECT_THAT(Refusal(doubling), HasSubstr("at most 400 terms"));
  EXPECT_THAT(
      ErrorOf(Optimize(Parse("input x: f32[2]; output x"),
                       {.profile = Must(Profile::Parse("version = 1\nrules = ['clamp']"))})),
      HasSubstr("unknown rule set `clamp` in `rules`; did you mean `clamps`?"));
}

TEST(EquationTest, MatchesThroughViewsAndLayouts) {
  const RuleFile twice = Mine("exact relu(relu(x)) => relu(x)");
  EXPECT_TRUE(Fires(twice, "input x: i8[2,6]; a = relu(x); v: [3,4] = view(a); y = relu(v)"));
  EXPECT_TRUE(Fires(twice,
                    "symbol n = 3; input x: f16[n,6]; a = relu(x); "
                    "p = permute(a, dims=[1,0]); y = clamp(p, min=0)"));
  EXPECT_FALSE(Fires(twice, "input x: f32[6]; a = relu(x); y = clamp(a, min=0, max=1)"));
  EXPECT_FALSE(Fires(twice, "input x: f32[6]; a = relu(x); y = relu(a, leak=0.5)"));
  EXPECT_FALSE(Fires(twice, "input x: f32[6]; a = relu(x); y: f16 = relu(a)"));
  EXPECT_FALSE(Fires(twice, "input x: f32[6]; a = relu(x); y: f32[6]@2 = relu(a)"));
  EXPECT_FALSE(Fires(twice, "input x: f32[6]; a = relu(x); y = relu(a) effect"));
}

TEST(EquationTest, AppliesOnlyToTypesOnWhichItHeld) {
  const RuleFile file = Mine("exact abs(neg(x)) => abs(x)");
  EXPECT_TRUE(Fires(file, "input x: i8[6]; n = neg(x); y = abs(n)"));
  EXPECT_FALSE(Fires(file, "input x: u8[6]; n = neg(x); y = abs(n)"));
}

TEST(EquationTest, ANumberIsAnAttributeOrAConstant) {
  const RuleFile file = Mine("exact mul(x, 2) => add(x, x)");
  const std::string x = "input x: f32[2,3]; ";
  EXPECT_TRUE(Fires(file, x + "y = mul(x, other=2)"));
  EXPECT_TRUE(Fires(file, x + "const c: f32[] = 2; y = mul(c, x)"));
  EXPECT_TRUE(Fires(file, x + "const c: f32[1,1,3] = 2; y = mul(x, c)"));
  EXPECT_TRUE(Fires(file, x + "c: f32[2,3] = full(value=2); y = mul(x, c)"));
  EXPECT_FALSE(Fires(file, x + "const c: f32[3] = [2, 2, 3]; y = mul(x, c)"));
  EXPECT_FALSE(Fires(file, x + "const c: f32[4,1,1] = 2; y = mul(x, c)"));
  EXPECT_FALSE(Fires(file, x + "const c: f64[] = 2; y = mul(x, c)"));
  EXPECT_FALSE(Fires(file, x + "input c: f32[]; y = mul(x, c)"));
  EXPECT_FALSE(Fires(file, "input x: i32[3]; y: f32 = mul(x, other=2.0)"));
}

TEST(EquationTest, OperandsCommuteOnlyWhereTheyDo) {
  const RuleFile file = Mine("exact add(x, neg(z)) => sub(x, z)");
  const std::string n = "input x: f32[2,3]; input z: f32[3]; n = neg(z); ";
  EXPECT_TRUE(Fires(file, n + "y = add(n, x)"));
  EXPECT_TRUE(Fires(file, n + "y = add(x, n, alpha=1)"));
  EXPECT_FALSE(Fires(file, n + "y = add(n, x, alpha=2)"));
}

TEST(EquationTest, AVariableHasOneShape) {
  const RuleFile file = Mine("exact mul(x, neg(x)) => neg(mul(x, x)) if type(x) == f32");
  EXPECT_TRUE(Fires(file, "input x: f32[3,1]; n = neg(x); y = mul(x, n)"));
  EXPECT_FALSE(Fires(file, "input x: f32[3,1]; n = neg(x); v: [1,3] = view(n); y = mul(x, v)"));
}

TEST(EquationTest, AxesMustBeTheSame) {
  const RuleFile file =
      Mine("exact sort(sort(x, axis=a), axis=a) => sort(x, axis=a) if type(x) == f32");
  const std::string s = "input x: f32[4,4,4]; s = sort(x, axis=1); ";
  EXPECT_TRUE(Fires(file, s + "v: [2,2,4,2,2] = view(s); y = sort(v, axis=2)"));
  EXPECT_FALSE(Fires(file, s + "y = sort(s, axis=0)"));
  EXPECT_FALSE(Fires(file, s + "v: [2,4,8] = view(s); y = sort(v, axis=1)"));
}

TEST(EquationTest, ARuleThatOnlyLedToAnotherIsCreditedToo) {
  const RuleFile file = Must(RuleFile::Parse(R"(
    rule first exact sub(x, neg(y)) => add(neg(neg(y)), x) if type(x) == f32
    rule second exact add(neg(neg(y)), x) => add(y, x) if type(x) == f32)"));
  const Optimized result =
      WithRules(file, "input x: f32[4]; input z: f32[4]; n = neg(z); y = sub(x, n); output y");
  EXPECT_THAT(Explain(result.report), AllOf(HasSubstr("  first\n"), HasSubstr("  second\n")));
}

TEST(EquationTest, ARuleThatNeverEndsIsStopped) {
  const Optimized result = WithRules(Mine("exact abs(x) => abs(neg(x)) if type(x) == f32"),
                                     "input x: f32[4]; y = abs(x); output y");
  EXPECT_TRUE(result.report.proven_optimal);
}

TEST(RoundingTest, IsOffUnderExactAndBeforeAStep) {
  const RuleFile file = Mine("rounding mul(x, sigmoid(x)) => silu(x)");
  const std::string m = "input x: f32[8,8]; s = sigmoid(x); m = mul(x, s); ";
  EXPECT_TRUE(Fires(file, m + "y = argmax(m, axis=1)"));
  EXPECT_FALSE(WithRules(file, m + "output m", /*exact=*/true).report.rules.contains("mine"));
  for (const char* step : {"y: i8 = quantize(t, scale=0.1)", "y = floor(t)", "y = gt(t, other=0)",
                           "y: i64 = cast(t)", "y: f32[8,8]@1 = neg(t)"}) {
    EXPECT_FALSE(Fires(file, m + "t = tanh(m); " + step)) << step;
  }
  EXPECT_FALSE(
      Fires(file, "input q: i8[8]; x = dequantize(q, scale=0.1); s = sigmoid(x); y = mul(x, s)"));
  // The two products turn out to be one only in the e-graph.
  const Optimized merged = WithRules(file, m + R"(
    p = permute(x, dims=[1,0]); z = permute(p, dims=[1,0]); t = sigmoid(z); n = mul(z, t)
    y: i8 = quantize(n, scale=0.1); output m, y)");
  EXPECT_FALSE(merged.report.rounded);
}

}  // namespace
}  // namespace tautomer::testing

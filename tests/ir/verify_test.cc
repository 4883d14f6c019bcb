#include "tautomer/verify.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "absl/strings/str_cat.h"
#include "support/graphs.h"

namespace tautomer::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

Verification Compare(absl::string_view a, absl::string_view b, const VerifyOptions& options = {},
                     absl::string_view inputs = "input x: f32[3, 3]") {
  const auto graph = [&](absl::string_view body) {
    return Parse(absl::StrCat(inputs, "\n", body, "\noutput y"));
  };
  return Must(Verify(graph(a), graph(b), options));
}

TEST(Verify, HoldsARoundedResultToFloat64) {
  const auto compare = [](const char* factor, const char* after) {
    return Compare(absl::StrCat("a = mul(x, other=0.3); b = mul(a, other=0.7); ", after),
                   absl::StrCat("b = mul(x, other=", factor, "); ", after), {.rounded = true});
  };
  for (const char* after : {"y = tanh(b)", "y: f32[5] = my.op(b)"}) {
    const Verification close = compare("0.21", after);
    EXPECT_EQ(close.difference, "");
    EXPECT_TRUE(close.held_to_float64 && !close.identical());
    EXPECT_THAT(compare("0.2101", after).difference, HasSubstr("where float64 gives"));
  }
  EXPECT_NE(Compare("y = log(x)", "a = abs(x); y = log(a)", {.rounded = true}).difference, "");
}

TEST(Verify, AcceptsEqualGraphs) {
  const Verification result =
      Compare("p = permute(x, dims=[1, 0]); y = sum(p, axes=[0])", "y = sum(x, axes=[1])");
  EXPECT_TRUE(result.identical());
  EXPECT_EQ(result.trials, 4);
  EXPECT_THAT(result.unchecked, IsEmpty());
}

TEST(Verify, FindsAWrongAxisAmongEqualExtents) {
  EXPECT_THAT(Compare("y = sum(x, axes=[0])", "y = sum(x, axes=[1])").difference,
              HasSubstr("the output `y` has"));
}

TEST(Verify, MeasuresTheLargestError) {
  const Verification result =
      Compare("q: i16 = quantize(x, scale=0.5); y = dequantize(q, scale=0.5)", "y = clone(x)");
  EXPECT_FALSE(result.identical());
  EXPECT_GT(result.max_error, 0.2);
  EXPECT_LE(result.max_error, 0.25);
}

TEST(Verify, LetsLayoutsThroughAKnownOperatorThatHasNoKernelForItsType) {
  constexpr char kInputs[] = "input x: i8[3, 3]; const s: i8[3] = [1, 2, 3]";
  constexpr char kMoved[] =
      "p = permute(x, dims=[1, 0]); r = prelu(p, s, axis=0); y = permute(r, dims=[1, 0])";
  EXPECT_TRUE(Compare(kMoved, "y = prelu(x, s, axis=1)", {}, kInputs).identical());
  EXPECT_FALSE(Compare(kMoved, "y = prelu(x, s, axis=0)", {}, kInputs).identical());
}

TEST(Verify, TellsTheZerosApart) {
  EXPECT_FALSE(Compare("y = mul(x, other=0)", "y = sub(x, x)").identical());
}

TEST(Verify, RefusesAnotherInterface) {
  const Verification result = Compare("y = clone(x)", "y: [9] = view(x)");
  EXPECT_EQ(result.difference, "the outputs differ in number or type");
  EXPECT_TRUE(std::isinf(result.max_error));
}

TEST(Verify, ChecksAroundOpaqueOperators) {
  const std::string call = "y: f32[2] = mystery(x, k=1)";
  const Verification same = Compare(call, "c = clone(x); y: f32[2] = mystery(c, k=1)");
  EXPECT_TRUE(same.identical());
  EXPECT_THAT(same.unchecked, ElementsAre(HasSubstr("stand-ins: mystery")));
  for (const char* other : {"y: f32[2] = mystery(x, k=2)", "y: f32[2] = enigma(x, k=1)",
                            "v: [9] = view(x); y: f32[2] = mystery(v, k=1)",
                            "p = permute(x, dims=[1, 0]); y: f32[2] = mystery(p, k=1)"}) {
    EXPECT_FALSE(Compare(call, other).identical()) << other;
  }
}

TEST(Verify, StandInsFollowAnAxisSignature) {
  const auto passes = [](absl::string_view dims, const std::string& signature) {
    return Compare("y: f32[2, 2, 2] = f(x)",
                   absl::StrCat("p = permute(x, dims=", dims, "); r: f32[2, 2, 2] = f(p)\n",
                                "y = permute(r, dims=", dims, ")"),
                   {.axis_signatures = {{"f", signature}}}, "input x: f32[2, 2, 2]")
        .identical();
  };
  EXPECT_TRUE(passes("[0, 2, 1]", "()->()"));
  EXPECT_TRUE(passes("[1, 0, 2]", "(k)->(n)"));
  EXPECT_FALSE(passes("[0, 2, 1]", "(k)->(n)"));
  EXPECT_FALSE(passes("[1, 0, 2]", "(h,w)->(y,x)"));
}

TEST(Verify, ComparesEffectsInOrder) {
  const std::string both = "f(x) effect; g(x) effect; y = clone(x)";
  EXPECT_TRUE(Compare(both, "y = clone(x); f(y) effect; g(y) effect").identical());
  EXPECT_FALSE(Compare(both, "g(x) effect; f(x) effect; y = clone(x)").identical());
  EXPECT_FALSE(Compare(both, "f(x) effect; y = clone(x)").identical());
  EXPECT_FALSE(Compare(both, "n = neg(x); f(x) effect; g(n) effect; y = clone(x)").identical());
  const std::string draws = "a: f32[2] = rand() effect; b: f32[2] = rand() effect; y = clone";
  EXPECT_FALSE(Compare(draws + "(a)", draws + "(b)").identical());
}

TEST(Verify, TriesOtherSizes) {
  const char* inputs = "symbol n = 2; input x: f32[n]";
  const Verification result =
      Compare("y = mean(x, axes=[0])", "s = sum(x, axes=[0]); y = div(s, other=2)", {}, inputs);
  EXPECT_FALSE(result.identical());
}

TEST(Verify, TakesAnyIntegersAsIndices) {
  const char* lookup = "const table: f32[5, 2] = random(1); y = take(table, x, axis=0)";
  const Verification result = Compare(lookup, lookup, {}, "input x: i64[20]");
  EXPECT_EQ(result.trials, 4);
  EXPECT_THAT(result.unchecked, IsEmpty());
}

TEST(Verify, SaysWhenAComparisonProvesNothing) {
  const auto unchecked = [](absl::string_view body) { return Compare(body, body).unchecked; };
  EXPECT_THAT(unchecked("y = sub(x, x)"), ElementsAre(HasSubstr("`y` was the same for all")));
  EXPECT_THAT(unchecked("z = sub(x, x); y: f32[2] = f(z)"),
              Contains(HasSubstr("the same for all")));
  EXPECT_THAT(unchecked("z = sub(x, x); y = div(z, z)"), ElementsAre(HasSubstr("always NaN")));
  EXPECT_THAT(unchecked("r = sqrt(x); y: i8 = quantize(r, scale=0.1)"),
              ElementsAre("3 of 4 sets of inputs were not compared: a NaN reaches a quantize"));
  EXPECT_FALSE(
      Compare("y = neg(x)", "y = neg(x)", {.time_limit = absl::ZeroDuration()}).identical());
}

}  // namespace
}  // namespace tautomer::testing

// Report::removed and Report::remaining, as Optimize fills them in.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "support/graphs.h"
#include "tautomer/optimize.h"

namespace tautomer::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::UnorderedElementsAre;

Report ReportOn(absl::string_view text, absl::string_view backend = "portable",
                Options options = {}) {
  options.profile = Must(Profile::Load(backend));
  return Must(Optimize(Parse(text), options)).report;
}

// Each as "<name>: <rules>".
std::vector<std::string> Removals(const Report& report) {
  std::vector<std::string> lines;
  lines.reserve(report.removed.size());
  for (const RemovedNode& node : report.removed) {
    lines.push_back(absl::StrCat(node.name, ": ", absl::StrJoin(node.rules, " ")));
  }
  return lines;
}

// Each as "<name>, <cause>: <reason>".
std::vector<std::string> Obstacles(const Report& report) {
  std::vector<std::string> lines;
  lines.reserve(report.remaining.size());
  for (const RemainingNode& node : report.remaining) {
    lines.push_back(absl::StrCat(node.name, ", ", node.cause, ": ", node.reason));
  }
  return lines;
}

constexpr char kReluBetweenPermutes[] = R"(
  input x: f32[16, 32]
  a = permute(x, dims=[1, 0]); r = relu(a); b = permute(r, dims=[1, 0]); y = sin(b)
  output y)";

constexpr char kQuantizedLinear[] = R"(
  input x: i8[16, 32]; const w: i8[32, 32] = random(1)
  d = dequantize(x, scale=0.1); dw = dequantize(w, scale=0.01); l = linear(d, dw)
  q: i8 = quantize(l, scale=0.2)
  output q)";

TEST(Removed, NamesTheRuleOfEachNodeAndNoOther) {
  const Report report = ReportOn(R"(
    input x: f32[16, 32]; input c: i8[64]; input z: f32[1, 8]
    a = permute(x, dims=[1, 0]); b = permute(a, dims=[1, 0]); y = sin(b)
    d = dequantize(c, scale=0.1); q: i8 = quantize(d, scale=0.1); k: i8[64] = f(q)
    e: [16, 8] = expand(z); s = slice(x, axis=1, start=0, stop=8); m = mul(s, e)
    output y, k, m)");
  EXPECT_THAT(Removals(report), ElementsAre("a: compose_moves", "b: compose_moves",
                                            "e: absorb_expand", "d: round_trip", "q: round_trip"));
  EXPECT_EQ(report.removed[0].bytes, 16 * 32 * 4);
}

TEST(Removed, FollowsALayoutThroughOtherNodes) {
  const Report report = ReportOn(kReluBetweenPermutes);
  EXPECT_THAT(Removals(report), ElementsAre("a: layout", "b: layout"));
  EXPECT_THAT(report.sources, ElementsAre(Pair(::testing::_, "r")));
  EXPECT_THAT(report.remaining, IsEmpty());
}

TEST(Removed, TellsApartWhatNeedsNoRule) {
  EXPECT_THAT(Removals(ReportOn(R"(
    input x: f32[16, 32]
    copy = clone(x); first = flip(copy, axis=0); twin = flip(x, axis=0); dead = flip(x, axis=1)
    y = mul(first, twin)
    output y)")),
              UnorderedElementsAre("copy: no_op", "twin: duplicate", "dead: unused"));
}

TEST(Removed, LeavesOutANodeThatOnlyChangedItsLayout) {
  EXPECT_THAT(Removals(ReportOn(R"(
    input x: f32[16, 32]
    a = permute(x, dims=[1, 0]); f = flip(a, axis=0); b = permute(f, dims=[1, 0]); y = sin(b)
    output y)")),
              ElementsAre("a: layout", "b: layout"));
}

TEST(Removed, CreditsALossyRule) {
  constexpr char kRounded[] = R"(
    input x: f32[64]; q: i8 = quantize(x, scale=0.1); d = dequantize(q, scale=0.1); y = sin(d)
    output y)";
  EXPECT_THAT(Removals(ReportOn(kRounded, "portable", {.allow_lossy = true})),
              ElementsAre("d: drop_round_trip", "q: drop_round_trip"));
}

TEST(Remaining, LooksThroughWhatAPermuteCouldPass) {
  EXPECT_THAT(
      Obstacles(ReportOn(R"(
    input x: f32[1, 8, 8, 4]; const w: f32[4, 4, 3, 3] = random(1)
    s = sin(x); p = permute(s, dims=[0, 3, 1, 2]); r = cos(p); c = conv(r, w)
    back = permute(c, dims=[0, 2, 3, 1]); t = tanh(back); y: f32[2] = mystery(t)
    output y)")),
      ElementsAre("p, graph_input: between the input `x` and the layout of `c` (conv)",
                  "back, opaque: between the layout of `c` (conv) and the opaque `y` (mystery)"));
}

TEST(Remaining, NamesTheKernelThatNeedsFloats) {
  EXPECT_THAT(Obstacles(ReportOn(kQuantizedLinear)),
              ElementsAre("d, kernel_type: before `l` (linear), which runs on floats",
                          "q, kernel_type: after `l` (linear), which runs on floats"));
  EXPECT_THAT(Obstacles(ReportOn(kQuantizedLinear, "xnnpack")), IsEmpty());
}

TEST(Remaining, SaysWhatWouldBeLossy) {
  EXPECT_THAT(
      Obstacles(ReportOn(R"(
    input x: f32[64]; q: i8 = quantize(x, scale=0.1); d = dequantize(q, scale=0.1); y = sin(d)
    output y)")),
      Contains("d, lossy: with `q` (quantize) it rounds the values, so dropping both is lossy"));
}

TEST(Remaining, HasTheConversionsThatTheBackEndWillInsert) {
  EXPECT_THAT(
      Obstacles(ReportOn("input x: f32[1, 4, 8, 8]; const w: f32[4, 4, 3, 3] = random(1); c = "
                         "conv(x, w); output c",
                         "xnnpack")),
      ElementsAre("x, graph_input: an input is channels-first, and `c` (conv) runs channels-last",
                  "c, graph_output: an output must be channels-first"));
}

TEST(Remaining, BlamesALimitThatFired) {
  const Report report =
      ReportOn(kReluBetweenPermutes, "portable", {.time_limit = absl::ZeroDuration()});
  EXPECT_THAT(Obstacles(report),
              ElementsAre("a, limit: the search hit its time limit", EndsWith("time limit")));
  EXPECT_THAT(report.removed, IsEmpty());
}

}  // namespace
}  // namespace tautomer::testing

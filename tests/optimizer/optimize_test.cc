#include "tautomer/optimize.h"

#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "ir/text_file.h"
#include "support/graphs.h"
#include "tautomer/verify.h"

namespace tautomer::testing {
namespace {

using ::testing::HasSubstr;

constexpr char kTwoPermutes[] =
    "input x: f32[8,16]; a = permute(x, dims=[1,0]); r = relu(a); y = permute(r, dims=[1,0]); "
    "output y";

// The operators of the optimized graph, which must give the same results.
std::string OpsOf(absl::string_view text, const Options& options) {
  const Graph input = Parse(text);
  const Graph graph = Must(Optimize(input, options)).graph;
  EXPECT_TRUE(Must(Verify(input, graph, {.axis_signatures = options.profile.axis_signatures()}))
                  .identical());
  std::string ops;
  for (const Node& node : graph.nodes()) absl::StrAppend(&ops, ops.empty() ? "" : " ", node.op);
  return ops;
}

Options For(absl::string_view backend) { return {.profile = Must(Profile::Load(backend))}; }

TEST(OptimizeTest, EachBackEndGetsItsOwnProgram) {
  const char* text = R"(
    input a: f32[2,4,8,16]; input b: f32[2,4,16,8]; input c: i8[64,64]
    u: [8,8,16] = view(a); v: [8,16,8] = view(b); m = bmm(u, v); y: [2,4,8,8] = view(m)
    d: f32 = dequantize(c, scale=0.1); p = permute(d, dims=[1,0]); z: i8 = quantize(p, scale=0.1)
    output y, z)";
  EXPECT_EQ(OpsOf(text, For("qnn")), "matmul dequantize permute quantize");
  EXPECT_EQ(OpsOf(text, For("xnnpack")), "view view bmm view dequantize permute quantize");
  EXPECT_THAT(OpsOf(text, For("portable")), ::testing::Not(HasSubstr("quantize")));
}

TEST(OptimizeTest, TheExampleBackEndRunsChannelsLast) {
  const std::string text = Must(internal::ReadTextFile(TAUTOMER_EXAMPLES "/tosa.tg"));
  const Options options = For(TAUTOMER_EXAMPLES "/tosa.toml");
  EXPECT_EQ(OpsOf(text, options), "conv acme.swish conv add max_pool");
  EXPECT_THAT(Must(Optimize(Parse(text), options)).report.unsupported, ::testing::IsEmpty());
}

TEST(OptimizeTest, ADelegateTransposesMoreBytesOnlyForARealGain) {
  const std::string image = R"(
    stage inside_backend
    input x: f32[1,3,64,64]; q: i8 = quantize(x, scale=0.1); y = permute(q, dims=[0,2,3,1]))";
  EXPECT_EQ(OpsOf(image + "; output y", For("xnnpack")), "permute quantize");
  const std::string more = "; input a: f32[1,128,256]; input b: f32[1,256,128]; z = bmm(a, b)";
  EXPECT_THAT(OpsOf(image + more + "; output y, z", For("xnnpack")), HasSubstr("quantize permute"));
}

TEST(OptimizeTest, ReportsWhatItDid) {
  const Report report = Must(Optimize(Parse(kTwoPermutes))).report;
  EXPECT_LT(report.cost_after, report.cost_before);
  EXPECT_TRUE(report.proven_optimal);
  EXPECT_EQ(report.stop_reason, "saturated");
  EXPECT_EQ(report.before.at("permute").overhead_bytes, 2 * 8 * 16 * 4);
  EXPECT_FALSE(report.after.contains("permute"));
}

TEST(OptimizeTest, ALimitStillGivesAValidGraph) {
  const Graph input = Parse(kTwoPermutes);
  const Optimized timed = Must(Optimize(input, {.time_limit = absl::ZeroDuration()}));
  EXPECT_EQ(Print(timed.graph), Print(input));
  EXPECT_EQ(timed.report.stop_reason, "time_limit");
  const Optimized small = Must(Optimize(input, {.max_enodes = 1}));
  EXPECT_EQ(small.report.stop_reason, "node_limit");
  EXPECT_FALSE(small.report.proven_optimal || timed.report.proven_optimal);
  EXPECT_TRUE(Must(Verify(input, small.graph)).identical());
}

TEST(OptimizeTest, AQuantizeDoesNotSinkRoundACycleWithoutEnd) {
  const Graph input = Parse(R"(
    input x: f32[4, 4, 4]
    q: i8 = quantize(x, scale=0.06); d: f32 = dequantize(q, scale=0.06); v: [4, 4, 1, 4] = view(d)
    e: f32[4, 4, 6, 4] = expand(v); r: i8 = quantize(e, scale=0.06)
    s = select(r, axis=2, index=5); y: f32 = dequantize(s, scale=0.06)
    output y)");
  EXPECT_LT(Must(Optimize(input, {.max_enodes = 200})).report.enodes, 100);
}

TEST(OptimizeTest, RefusesBadOptions) {
  const Graph graph = Parse(kTwoPermutes);
  EXPECT_THAT(ErrorOf(Optimize(graph, {.max_layouts = 0})), HasSubstr("max_layouts"));
  EXPECT_THAT(ErrorOf(Optimize(graph, {.rules = {{"empty"}}})), HasSubstr("`empty` needs"));
}

TEST(CostFunctionTest, DecidesWhatIsCheapest) {
  const char* text =
      "input x: i8[64,64]; d: f32 = dequantize(x, scale=0.1); y = permute(d, dims=[1,0]); output y";
  EXPECT_EQ(OpsOf(text, {}), "permute dequantize");
  const Profile slow_codes = Profile().WithCost([](const CostQuery& node) {
    return node.results[0].dtype == DType::kInt8 ? 100 * node.cost : node.cost;
  });
  EXPECT_EQ(OpsOf(text, {.profile = slow_codes}), "dequantize permute");
}

TEST(CostFunctionTest, MayNotBeNegative) {
  const Profile negative = Profile().WithCost([](const CostQuery&) { return -1.0; });
  EXPECT_THAT(ErrorOf(Optimize(Parse(kTwoPermutes), {.profile = negative})), HasSubstr("negative"));
}

// A rule that gives `op` of the match's only input, or that input itself.
Options WithRule(std::vector<std::string> ops, const std::string& op) {
  const auto rewrite = [op](Graph& match) -> std::optional<ValueId> {
    if (match.inputs().size() != 1) return std::nullopt;
    const ValueId x = match.inputs()[0];
    return op.empty() ? x : Must(match.Add(op, {x}, {}, match.type(x)));
  };
  return {.rules = {{"mine", std::move(ops), rewrite}}, .check_unions = true};
}

TEST(CustomRuleTest, WorksTogetherWithTheBuiltInRules) {
  const char* text = R"(
    input x: f32[4,8]; a = neg(x); p = permute(a, dims=[1,0]); b = neg(p); t = tanh(b)
    y = permute(t, dims=[1,0]); output y)";
  EXPECT_EQ(OpsOf(text, {}), "neg neg tanh");
  EXPECT_EQ(OpsOf(text, WithRule({"neg", "neg"}, "")), "tanh");
}

TEST(CustomRuleTest, SeesOneInputPerValue) {
  const Options options = WithRule({"neg", "maximum"}, "abs");
  const char* same =
      "input x: i32[8]; c = clamp(x, min=-9); n = neg(c); y = maximum(c, n); output y";
  EXPECT_EQ(OpsOf(same, options), "clamp abs");
  const char* other = "input x: i32[8]; input z: i32[8]; n = neg(x); y = maximum(z, n); output y";
  EXPECT_EQ(OpsOf(other, options), "neg maximum");
}

TEST(CustomRuleTest, MayWriteACustomOperator) {
  Options options = WithRule({"sigmoid", "mul"}, "acme.fused");
  options.check_unions = false;
  const Graph graph = Parse("input x: f32[64]; s = sigmoid(x); y = mul(x, s); output y");
  EXPECT_THAT(Print(Must(Optimize(graph, options)).graph), HasSubstr("y: f32[64] = acme.fused(x)"));
}

TEST(CustomRuleTest, AWrongOneIsNamed) {
  const Graph graph = Parse(kTwoPermutes);
  EXPECT_THAT(ErrorOf(Optimize(graph, WithRule({"relu"}, ""))), HasSubstr("mine"));
  const auto shorter = [](Graph& match) -> std::optional<ValueId> {
    return Must(match.Add("sum", {match.inputs()[0]}, {{"axes", Ints{0}}}));
  };
  EXPECT_THAT(ErrorOf(Optimize(graph, {.rules = {{"short", {"relu"}, shorter}}})),
              HasSubstr("the rule `short`: it gave f32[] for f32[128]"));
}

}  // namespace
}  // namespace tautomer::testing

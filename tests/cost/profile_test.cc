#include "tautomer/profile.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "cost/lowering.h"
#include "cost/price_graph.h"
#include "gmock/gmock.h"
#include "support/graphs.h"

namespace tautomer::testing {
namespace {

using internal::GraphPrice;
using ::testing::HasSubstr;

constexpr char kKernels[] = R"(
[cost]
launch = 0
byte = 1
[[kernel]]
ops = ["view"]
byte = 0
[[kernel]]
ops = ["max_pool"]
layout = "channels_last"
[[kernel]]
ops = ["relu"]
layout = "follows"
[[kernel]]
ops = ["add"]
fused = true
activations = ["relu"]
[[kernel]]
ops = ["permute", "add", "tanh", "quantize", "dequantize"]
)";

GraphPrice Price(absl::string_view graph, absl::string_view toml = kKernels) {
  return PriceGraph(Parse(graph),
                    Must(Profile::Parse(absl::StrCat("version = 1\n", toml))).backend());
}

std::string ErrorIn(absl::string_view toml) { return ErrorOf(Profile::Parse(toml, "my.toml")); }

TEST(ProfileTest, BuiltInOnesLoadUnderTheirNames) {
  EXPECT_THAT(Profile::BuiltInNames(),
              ::testing::IsSupersetOf({"cadence", "portable", "qnn", "xnnpack"}));
  for (const std::string& name : Profile::BuiltInNames())
    EXPECT_EQ(Must(Profile::Load(name)).name(), name);
  EXPECT_THAT(ErrorOf(Profile::Load("qnm")), HasSubstr("unknown back end `qnm`"));
}

TEST(ProfileTest, AnErrorNamesTheLineAndTheNearestKnownWord) {
  EXPECT_EQ(ErrorIn("version = 1\n[cost]\nluanch = 1"),
            "my.toml:3:1: unknown key `luanch`; did you mean `launch`?");
  EXPECT_THAT(
      ErrorIn("version = 1\n[[kernel]]\nops = ['conv']\nlayout = 'channel_last'"),
      HasSubstr(
          "my.toml:4:10: unknown value `channel_last` of `layout`; did you mean `channels_last`?"));
  EXPECT_THAT(ErrorIn("version = 1\n[[kernel]]\nops = ['@pointwize']"), HasSubstr("`@pointwise`"));
  EXPECT_THAT(ErrorIn("version = 1\n[[kernel]]\nops = ['conv']\nactivations = ['rellu']"),
              HasSubstr("did you mean `relu`?"));
  EXPECT_THAT(ErrorIn("version = 1\n[cost]\nbyte = -1"),
              HasSubstr("my.toml:3:8: `byte` must be a number"));
  EXPECT_THAT(ErrorIn("version = 1\n[signatures]\nmine = '(k'"), HasSubstr("my.toml:3:"));
  EXPECT_THAT(ErrorIn("version = 1\nname = "), HasSubstr("my.toml:2:"));
  EXPECT_THAT(ErrorIn("version = 3"), HasSubstr("version"));
  EXPECT_THAT(ErrorIn("name = 'a'"), HasSubstr("version"));
}

std::string ErrorInOps(int version, absl::string_view name) {
  return ErrorIn(absl::StrCat("version = ", version, "\n[[kernel]]\nops = ['", name, "']"));
}

TEST(ProfileTest, AMisspeltOperatorIsAnError) {
  for (const char* name : {"premute", "permut", "Permute", "PERMUTE", "prmeute", "permutes"}) {
    EXPECT_THAT(ErrorInOps(1, name), HasSubstr("did you mean `permute`?")) << name;
  }
  EXPECT_THAT(ErrorInOps(1, "conv2d"), HasSubstr("did you mean `conv`?"));
  EXPECT_THAT(ErrorInOps(2, "transpose"), HasSubstr("needs a namespace"));
  for (const char* custom :
       {"version = 1\n[[kernel]]\nops = ['swish', 'acme.premute']",
        "version = 2\n[signatures]\nrelo = '()->()'\n[[kernel]]\nops = ['relo']"}) {
    EXPECT_TRUE(Profile::Parse(custom).ok()) << custom;
  }
}

TEST(ProfileTest, ItsKeysAndNotItsNameSayWhosePassesFollow) {
  const auto lowering = [](absl::string_view toml) {
    const Profile profile = Must(Profile::Parse(toml));
    return profile.backend().lowering_is_certain ? profile.backend().lowering->name : "";
  };
  EXPECT_EQ(lowering("version = 2\nname = 'mine'\nlowering = 'xnnpack'"), "xnnpack");
  EXPECT_EQ(lowering("version = 1\nname = 'xnnpack'"), "");
  // Copies of built-in profiles of version 1.
  EXPECT_EQ(lowering("version = 1\n[[kernel]]\nops = ['xnnpack.Add']"), "xnnpack");
  EXPECT_EQ(lowering("version = 1\n[signatures]\n'cadence.relu' = '()->()'"), "cadence");
}

TEST(PriceTest, ANodeRunsOnTheFirstDeviceThatTakesItAndValuesPayToCross) {
  const Profile profile = Must(Profile::Parse(R"(version = 2
      crossing = { to = "portable", launch = 1e6 }
      [[kernel]]
      ops = ["relu", "pow"]
      where = { other = ["absent", 2] })"));
  const auto price = [&](absl::string_view exponent) {
    return PriceGraph(Parse(absl::StrCat("input x: f32[4]; a = relu(x); b = pow(a, other=",
                                         exponent, "); c = relu(b); output c")),
                      profile.backend());
  };
  EXPECT_NEAR(price("2").total, 2e6, 1e3);
  const GraphPrice split = price("2.0");
  EXPECT_NEAR(split.total, 4e6, 1e3);
  EXPECT_THAT(split.nodes[1].unsupported, HasSubstr("needs another value of `other`"));
  EXPECT_FALSE(split.nodes[1].illegal);
  EXPECT_THAT(ErrorIn("version = 2\n[[kernel]]\nops = ['pow']\nwhere = { othre = 2 }"),
              HasSubstr("did you mean `other`?"));
}

TEST(ProfileTest, ReadsWhatWindowsEditorsSave) {
  const std::string toml = absl::StrCat("\xEF\xBB\xBFversion = 1\t\r\nname = 'größe'",
                                        absl::StrReplaceAll(kKernels, {{"\n", " \r\n"}}));
  EXPECT_EQ(Must(Profile::Parse(toml)).name(), "größe");
}

TEST(ProfileTest, ASignatureHoldsForTheDefaultOverloadUnderEitherName) {
  const Profile profile = Must(
      Profile::Parse("version = 1\n[signatures]\n'my.a' = '()->()'\n'my.b.default' = '(k)->(k)'"));
  EXPECT_EQ(profile.axis_signatures()["my.a.default"], "()->()");
  EXPECT_EQ(profile.axis_signatures()["my.b"], "(k)->(k)");
}

TEST(PriceTest, SumsTheRates) {
  const char* toml =
      "[[kernel]]\nops = ['*']\nlaunch = 1e6\nbyte = 1\nelement = 1e3\nrun = 0.5\nmac = 1e-3";
  EXPECT_DOUBLE_EQ(Price("input x: f32[2,3,4]; y = permute(x, dims=[1,0,2]); output y", toml).total,
                   1e6 + 192 + 24e3 + 6 * 0.5);
  EXPECT_DOUBLE_EQ(
      Price("symbol n = 2; input a: f32[n,3]; input b: f32[3,4]; y = mm(a, b); output y", toml)
          .total,
      1e6 + 104 + 12e3 + 0.5 + 24e-3);
}

TEST(PriceTest, ATransposePaysForEachTileHoweverSmall) {
  const auto tiles = [](absl::string_view shape, absl::string_view dims) {
    return Price(absl::StrCat("input x: f32", shape, "; y = permute(x, dims=", dims, "); output y"),
                 "[[kernel]]\nops = ['*']\nlaunch = 0\nbyte = 0\ntile = 1")
        .total;
  };
  EXPECT_DOUBLE_EQ(tiles("[32,48]", "[1,0]"), 6);
  EXPECT_DOUBLE_EQ(tiles("[5,17,3]", "[0,2,1]"), 10);
  EXPECT_DOUBLE_EQ(tiles("[32,32,3,4,4]", "[0,3,1,4,2]"), 4096);
  EXPECT_DOUBLE_EQ(tiles("[5,17,3]", "[1,0,2]"), 0);
}

TEST(PriceTest, ANodeWithoutAKernelPaysTheFallback) {
  const GraphPrice price = Price("input x: f32[4]; y = exp(x); output y");
  EXPECT_EQ(price.total, 10 * 32);
  EXPECT_THAT(price.nodes[0].unsupported, HasSubstr("no such kernel"));
}

TEST(PriceTest, AQuantizedGroupIsOneKernelOnCodes) {
  const std::string group = R"(
    input x: i8[8]; d: f32 = dequantize(x, scale=0.1); s = add(d, d); r = relu(s); y: i8 = quantize(r, scale=0.2))";
  EXPECT_EQ(Price(group + "; output y").total, 3 * 8);
  EXPECT_EQ(Price(group + "; output y, d").total, 3 * 8 + 40);
  EXPECT_EQ(Price(group + "; output y, s").total, 40 + 96 + 64 + 40);
}

TEST(PriceTest, CountsTheConversionsThatTheBackEndInserts) {
  const auto conversions = [](absl::string_view between,
                              absl::string_view stage = "before_backend") {
    return Price(absl::StrCat("stage ", stage,
                              "; input x: f32[1,2,4,4]; a = max_pool(x, kernel=[1,1]); b = ",
                              between, "(a); y = max_pool(b, kernel=[1,1]); output y"))
        .conversions.size();
  };
  EXPECT_EQ(conversions("relu"), 2);
  EXPECT_EQ(conversions("tanh"), 4);
  EXPECT_EQ(conversions("tanh", "inside_backend"), 0);
}

TEST(PriceTest, APermuteAndItsConversionMayCancel) {
  const std::string graph = R"(
    input x: f32[1,16,2]; p = permute(x, dims=[0,2,1]); v: [1,2,4,4] = view(p); m = max_pool(v, kernel=[1,1])
    y = permute(m, dims=[0,2,3,1]); output y)";
  const std::string merging = absl::StrCat("conversions_merge = true", kKernels);
  EXPECT_EQ(Price(graph).total, 5 * 256);
  EXPECT_EQ(Price(graph, merging).total, 256);
  EXPECT_EQ(Price(graph + ", v", merging).total, 2 * 256);
}

}  // namespace
}  // namespace tautomer::testing

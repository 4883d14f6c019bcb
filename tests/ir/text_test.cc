#include "tautomer/text.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "ir/elements.h"
#include "support/graphs.h"

namespace tautomer::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Tensor DataOf(const Graph& graph, absl::string_view name) {
  return Must((*graph.value(graph.FindValue(name).value()).data)());
}

TEST(Text, PrintsBackEverythingInAGraph) {
  const std::string text = R"tg(tg 1
stage inside_backend
symbol n = 4
symbol "n + 1" = 5
input x: f32[2*n, "n + 1", 4]@7
input "größe\n\"\377": unknown
const w: f32[3] = [0.1, -0.0, -inf]
const one: i4[] = -8
a: f32[2*n, "n + 1", 1]@7, b: f32[2*n, "n + 1", 3]@7 = split(x, axis=2, sizes=[1, 3]) origin 0
const big: u64[1] = [18446744073709551615]
input: bool[] = "my::op"(w, one, a=1, b=1.0, c=true, d="it's", e=[], f=floats[], g=[1e-300, nan])
aten.print(input, x=nan_fff8000000000001) effect spelling "a b" origin 3 notes(tag=true)
output b, input, b
)tg";
  EXPECT_EQ(Print(Parse(text)), text);
}

TEST(Text, InfersWhatIsLeftOut) {
  EXPECT_EQ(Print(Parse(R"(
    input x: f32[2, 3]@1  # a comment
    p = permute(x,
                dims=[1, 0],)
    v: [6] = view(p); q: i8 = quantize(v, scale=0.5)
    d: f16 = dequantize(q, scale=0.5)
    output d)")),
            R"(tg 1
input x: f32[2, 3]@1
p: f32[3, 2]@1 = permute(x, dims=[1, 0])
v: f32[6]@1 = view(p)
q: i8[6] = quantize(v, scale=0.5)
d: f16[6] = dequantize(q, scale=0.5)
output d
)");
}

TEST(Text, GeneratesConstants) {
  const Graph graph = Parse(R"(
    const same: i16[3] = -7
    const a: f32[500] = random(1, 2, 3); const b: f32[500] = random(2, 2, 3)
    const bit: u8[500] = random(1, 4, 5)
    output)");
  EXPECT_THAT(internal::ToInts(DataOf(graph, "same")), ElementsAre(-7, -7, -7));
  EXPECT_NE(internal::ToDoubles(DataOf(graph, "a")), internal::ToDoubles(DataOf(graph, "b")));
  for (double value : internal::ToDoubles(DataOf(graph, "a"))) EXPECT_NEAR(value, 2.5, 0.5);
  const Ints bits = internal::ToInts(DataOf(graph, "bit"));
  EXPECT_EQ(std::ranges::min(bits), 4);
  EXPECT_EQ(std::ranges::max(bits), 5);
}

TEST(Text, KeepsEveryBitOfAConstant) {
  for (int dtype = 1; dtype <= static_cast<int>(DType::kFloat64); ++dtype) {
    for (int64_t seed = 0; seed < 100; ++seed) {
      const Type type{static_cast<DType>(dtype), {seed}};
      const Tensor noise =
          internal::RandomTensor({DType::kUint8, {seed * ByteWidth(type.dtype)}}, seed);
      Graph graph;
      Must(graph.AddConstant("c", Must(Tensor::Borrow(type, noise.bytes(), nullptr))));
      ASSERT_TRUE(DataOf(Parse(Print(graph)), "c").bytes() == noise.bytes()) << Print(graph);
    }
  }
}

TEST(Text, ReadsFilesAsPeopleSaveThem) {
  const std::string clean = "tg 1\ninput \"é😀\": f32[2]\noutput \"é😀\"\n";
  const std::u16string wide = u"\ufefftg 1\r\ninput é😀: f32[2]\r\noutput é😀";
  const std::string little(reinterpret_cast<const char*>(wide.data()), 2 * wide.size());
  std::string big = little;
  for (size_t i = 0; i < big.size(); i += 2) std::swap(big[i], big[i + 1]);
  for (const std::string& text : {little, big, "\xef\xbb\xbf" + clean,
                                  absl::StrReplaceAll(clean, {{"\n", " \t\r\n"}, {" ", "\t"}}),
                                  absl::StrReplaceAll(clean, {{"\n", "\r"}, {" ", "\u00a0"}})}) {
    EXPECT_EQ(Print(Parse(text)), clean);
  }
  EXPECT_THAT(ErrorOf(ParseGraph(little + "x")),
              HasSubstr("UTF-16LE text is damaged or cut short"));
  EXPECT_THAT(ErrorOf(ParseGraph(little.substr(2))), HasSubstr("without a byte-order mark"));
}

TEST(Text, NamesThePlaceAndCauseOfAnError) {
  const std::pair<const char*, const char*> cases[] = {
      {"y = permute(x, dims=[0])", "2:5: permute of a rank-2 tensor needs 2 axes, got [0]"},
      {"é = relu(z)", "2:10: `z` is not defined above this use"},
      {"y = relu(y)", "2:10: `y` is not defined above this use"},
      {"x = relu(x)", "2:5: the name `x` is defined twice"},
      {"y = view(x)", "2:5: view needs its result type stated"},
      {"y: [6] = mystery(x)", "2:10: mystery needs its result type stated"},
      {"y: [3, 2] = relu(x)", "2:13: relu gives the shape [2, 3], not [3, 2]"},
      {"a, b = relu(x)", "2:8: relu has 1 results, got 2 names"},
      {"y = relu(x", "2:11: expected `,` or `)`, found the end of the file"},
      {"y = relu(x, a=1, a=2)", "2:18: the attribute `a` is given twice"},
      {"y = relu(x, a=\"b)", "2:15: expected a number, a list, a string in quotes"},
      {"y = relu(x, a=99999999999999999999)", "2:15: expected an integer of 64 bits"},
      {"input y: float[2]", "2:10: expected an element type such as `f32` or `i8`, found `float`"},
      {"input y: f32", "2:13: expected a full type"},
      {"input y: f32[n]", "2:14: the symbol is not defined"},
      {"input y: f32[-1]", "2:14: expected an extent that is not negative"},
      {"input y: f32[4294967296*4294967296]", "2:25: the extent is too large"},
      {"const c: i8[2] = [1, 128]", "2:22: expected a value of type i8, found `128`"},
      {"const c: i8[2] = [1]", "2:18: the shape [2] needs 2 elements, got 1"},
      {"const c: i8[2] = base64 \"AA==\"", "2:25: 1 bytes do not make a tensor of type i8[2]"},
      {"const c: i8[2] = random(1, 0, 300)", "2:28: random needs finite, ascending bounds"},
      {"const c: f32[1000000, 1000000] = 0", "2:34: a repeated or random constant has at most"},
      {"tg 2", "2:4: this is version 2 of the .tg format; this release reads version 1"},
      {"y = relu(x)", "2:12: expected an `output` line, found the end of the file"},
      {"# caf\xe9", "2:6: the byte 0xe9 is not UTF-8"},
  };
  for (const auto& [line, error] : cases) {
    EXPECT_THAT(ErrorOf(ParseGraph(absl::StrCat("input x: f32[2, 3]\n", line), "m.tg")),
                HasSubstr(absl::StrCat("m.tg:", error)));
  }
}

}  // namespace
}  // namespace tautomer::testing

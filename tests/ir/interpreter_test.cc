// Values worked out by hand. tests/python/interpreter compares every operator with PyTorch's.
#include "ir/interpreter.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "absl/strings/str_cat.h"
#include "ir/elements.h"
#include "ir/interpreter/arithmetic.h"
#include "ir/interpreter/execute.h"
#include "support/graphs.h"

namespace tautomer::testing {
namespace {

using internal::RoundTo;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

absl::StatusOr<internal::Execution> ExecuteY(absl::string_view text) {
  return internal::Execute(Parse(absl::StrCat(text, "\noutput y")), {});
}

Floats Y(absl::string_view text) { return internal::ToDoubles(Must(ExecuteY(text)).outputs[0]); }

TEST(Elements, SixteenBitFloatsSurviveAndRoundToEven) {
  for (DType dtype : {DType::kFloat16, DType::kBFloat16}) {
    std::vector<std::byte> bytes;
    for (int bits = 0; bits < 1 << 16; ++bits) {
      bytes.insert(bytes.end(), {static_cast<std::byte>(bits), static_cast<std::byte>(bits >> 8)});
    }
    const Floats all = internal::ToDoubles(Must(Tensor::FromBytes({dtype, {1 << 16}}, bytes)));
    for (size_t i = 0; std::isfinite(all[i + 1]); ++i) {
      ASSERT_EQ(RoundTo(dtype, all[i]), all[i]);
      ASSERT_EQ(RoundTo(dtype, -(all[i] + all[i + 1]) / 2), -all[i + i % 2]);
    }
  }
  EXPECT_EQ(RoundTo(DType::kFloat16, 65519), 65504);
  EXPECT_TRUE(std::isinf(RoundTo(DType::kFloat16, 65520)));
}

TEST(Elements, IntegersTruncateAndWrap) {
  EXPECT_EQ(RoundTo(DType::kInt8, -2.9), -2);
  EXPECT_EQ(internal::WrapTo(DType::kInt8, 200), -56);
  EXPECT_EQ(internal::WrapTo(DType::kInt4, 9), -7);
  EXPECT_EQ(internal::WrapTo(DType::kUint4, -1), 15);
  EXPECT_EQ(RoundTo(DType::kBool, 0.5), 1);
  EXPECT_EQ(RoundTo(DType::kUint64, 0x1.8p63), 0x1.8p63);
}

TEST(ExactSum, RoundsOnlyTheTotal) {
  const auto sum = [](const Floats& terms) { return internal::SumOf<double>(terms); };
  const double largest = std::numeric_limits<double>::max();
  EXPECT_EQ(sum({1e300, -3, -1e300}), -3);
  EXPECT_EQ(sum({largest, largest, -largest}), largest);
  EXPECT_EQ(sum({1, 0x1p-53}), 1);
  EXPECT_EQ(sum({1, 0x1p-53, 0x1p-1000}), 1 + 0x1p-52);
  EXPECT_EQ(sum({-1, -0x1p-53, -0x1p-1000}), -1 - 0x1p-52);
  EXPECT_EQ(sum({0x1p-1074, 0x1p-1074}), 0x1p-1073);
  EXPECT_TRUE(std::isnan(sum({INFINITY, 1, -INFINITY})));
  EXPECT_FALSE(std::signbit(sum({-0.0, -0.0})));
}

TEST(Interpreter, SumsDoNotDependOnOrder) {
  for (const char* terms : {"[1e30, 1, -1e30]", "[1, 1e30, -1e30]", "[-1e30, 1e30, 1]"}) {
    const std::string data =
        absl::StrCat("const x: f32[1, 1, 3] = ", terms, "; const ones: f32[1, 1, 3] = 1; y = ");
    EXPECT_THAT(Y(data + "sum(x, axes=[2])"), ElementsAre(1));
    EXPECT_THAT(Y(data + "matmul(x, ones, transpose_b=true)"), ElementsAre(1));
    EXPECT_THAT(Y(data + "conv(x, ones)"), ElementsAre(1));
    EXPECT_THAT(Y(data + "avg_pool(x, kernel=[3], divisor=2)"), ElementsAre(0.5));
  }
}

TEST(Interpreter, QuantizesWithTiesToEvenAndSaturation) {
  const std::string x = "const x: f32[5] = [0.25, 0.75, -0.25, 100, -inf]; ";
  EXPECT_THAT(Y(x + "y: i8 = quantize(x, scale=0.5, zero_point=3)"),
              ElementsAre(3, 5, 3, 127, -128));
  EXPECT_THAT(Y(x + "y: u4 = quantize(x, scale=0.5, zero_point=3, quant_min=1)"),
              ElementsAre(3, 5, 3, 15, 1));
  EXPECT_THAT(Y("const x: i8[3] = [-128, -5, 100]\n"
                "y: u8 = requantize(x, input_scale=0.1, input_zero_point=-10, scale=0.5)"),
              ElementsAre(0, 1, 22));
}

TEST(Interpreter, RequantizeIsDequantizeThenQuantize) {
  const std::string x = "const x: u8[2000] = random(1); ";
  const auto both = [&](const std::string& rounding) {
    const std::string rest = "scale=0.14, zero_point=3, rounding=\"" + rounding + "\")";
    Floats fused = Y(x + "y = requantize(x, input_scale=0.07, " + rest);
    EXPECT_EQ(fused, Y(x + "d = dequantize(x, scale=0.07); y: u8 = quantize(d, " + rest));
    return fused;
  };
  EXPECT_NE(both("divide"), both("multiply"));
}

TEST(Interpreter, ChannelsLastIsThePermutedOperator) {
  const std::string data = R"(
    const x: f32[2, 4, 5, 6] = random(1); const w: f32[4, 2, 2, 3] = random(2)
    const b: f32[4] = random(3)
    xl = permute(x, dims=[0, 2, 3, 1]); wl = permute(w, dims=[0, 2, 3, 1])
  )";
  const std::pair<std::string, std::string> calls[] = {
      {"conv", ", b, groups=2, stride=[2, 1], pads=[1, 0, 2, 1]"},
      {"conv", ", b, groups=2, stride=[2, 3], transposed=true"},
      {"max_pool", ", kernel=[2, 3], ceil_mode=true"},
      {"avg_pool", ", kernel=[2, 3], pads=[1, 1, 0, 0]"},
      {"pad_edge", ", pads=[1, 2, 3, 0], mode=\"reflect\""},
      {"group_norm", ", b, b, groups=2"},
  };
  for (const auto& [op, rest] : calls) {
    const bool conv = op == "conv";
    EXPECT_EQ(Y(absl::StrCat(data, "y = ", op, conv ? "(x, w" : "(x", rest, ")")),
              Y(absl::StrCat(data, "l = ", op, conv ? "(xl, wl" : "(xl", rest,
                             ", channels_last=true); y = permute(l, dims=[0, 3, 1, 2])")))
        << op;
  }
}

TEST(Interpreter, KeepsAllBitsOfLargeIntegers) {
  const Tensor y = Must(ExecuteY("const x: i64[2] = [9007199254740993, 9007199254740992]\n"
                                 "m = amax(x, axes=[0]); y = add(m, other=2)"))
                       .outputs[0];
  EXPECT_EQ(internal::IntAt(y, 0), 9007199254740995);
}

TEST(Interpreter, LooksUpFromTheLeastCode) {
  EXPECT_THAT(Y("const x: i4[2] = [-8, -6]; const t: u8[3] = [5, 6, 7]; y: u8[2] = lookup(x, t)"),
              ElementsAre(5, 7));
}

TEST(Interpreter, RejectsBadData) {
  const std::string x = "const x: i32[2] = [0, 2]; ";
  EXPECT_EQ(ErrorOf(ExecuteY(x + "y = take(x, x, axis=0)")),
            "`y`: take got the index 2 for an axis of 2");
  EXPECT_EQ(ErrorOf(ExecuteY(x + "y = remainder(x, x)")), "`y`: remainder of integers by zero");
  EXPECT_THAT(ErrorOf(ExecuteY(x + "y: [1000000000, 2] = expand(x)")), HasSubstr("up to"));
}

}  // namespace
}  // namespace tautomer::testing

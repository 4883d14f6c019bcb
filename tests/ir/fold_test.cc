// Which operators are left once constants are folded. tests/python/onnx compares the values of
// folds with a runtime's.
#include "ir/fold.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "ir/elements.h"
#include "support/graphs.h"

namespace tautomer::testing {
namespace {

using internal::Folded;

// Whether the value `y` would be stored.
bool IsStored(absl::string_view text) {
  const Graph graph = Parse(text);
  const std::vector<internal::FoldLimit> limits = internal::FoldLimitsOf(graph);
  std::vector<std::optional<Folded>> folded(graph.values().size());
  internal::ConstantFolder folder;
  for (size_t i = 0; i < folded.size(); ++i) {
    const Node* node = graph.producer(static_cast<ValueId>(i));
    if (graph.values()[i].data) folded[i] = {graph.values()[i].data, limits[i]};
    if (node == nullptr) continue;
    std::vector<Folded> operands;
    for (ValueId operand : node->operands) {
      if (folded[Index(operand)]) operands.push_back(*folded[Index(operand)]);
    }
    if (operands.size() < node->operands.size()) continue;
    folded[i] = folder.Fold(internal::CallOf(graph, *node), operands,
                            operands.empty() ? limits[i] : internal::FoldLimit::kAnything);
  }
  const std::optional<Folded>& y = folded[Index(*graph.FindValue("y"))];
  return y && y->state == Folded::State::kStored;
}

bool Folds(absl::string_view nodes) { return IsStored(absl::StrCat(nodes, "; output y")); }

TEST(Fold, MasksTablesAndNormalizedWeights) {
  EXPECT_TRUE(Folds(R"(i: i64[512] = arange(stop=512); j: i64[512,1] = view(i); m = gt(i, j)
      z: f32[512,512] = full(value=0); y = masked_fill(z, m, value=-inf))"));
  EXPECT_TRUE(Folds(R"(i: f32[64] = arange(stop=64); p: f32[64,1] = view(i)
      const e: f32[1,8] = random(1); f = exp(e); a = mm(p, f); y = sin(a))"));
  EXPECT_TRUE(Folds(R"(const v: f32[1024,512] = random(1); const g: f32[1024,1] = random(2)
      n = norm(v, axes=[1], keepdim=true); s = div(g, n); y = mul(v, s))"));
  EXPECT_TRUE(Folds("const m: i64[8] = 1; y = cumsum(m, axis=0)"));
}

TEST(Fold, NothingOnWhichRuntimesDiffer) {
  EXPECT_FALSE(Folds("const a: f32[2] = [1, nan]; y = sign(a)"));
  EXPECT_FALSE(Folds("const a: f16[1] = [1000]; y = mul(a, a)"));
  EXPECT_TRUE(Folds("const a: f16[1] = [100]; y = mul(a, a)"));
  EXPECT_FALSE(Folds("const a: f32[1] = [300]; y: u8 = cast(a)"));
  EXPECT_FALSE(Folds("const a: i32[1] = [65536]; y = mul(a, a)"));
  EXPECT_FALSE(Folds(R"(const a: i32[2] = [1, 0]; y = div(a, a, rounding_mode="trunc"))"));
  EXPECT_FALSE(Folds("const a: f32[3] = [1e8, 1, -1e8]; y = sum(a, axes=[0])"));
  EXPECT_FALSE(Folds("const a: f32[3] = random(1); y = exp(a, base=2)"));
}

TEST(Fold, NoOtherRoundingBeforeAStepOrAQuantize) {
  constexpr char kLog[] = "input x: f32[4]; const a: f32[4] = [1, 2, 4, 8]; y = log(a); ";
  EXPECT_TRUE(IsStored(absl::StrCat(kLog, "z = add(x, y); output z")));
  EXPECT_FALSE(IsStored(absl::StrCat(kLog, "b = mul(y, other=2); z = floor(b); output z")));
  EXPECT_TRUE(IsStored("const a: f32[1] = [16]; y = pow(a, other=-0.5); z = floor(y); output z"));
  EXPECT_FALSE(IsStored(absl::StrCat(kLog, "z: i64 = cast(y); output z")));
  EXPECT_FALSE(
      IsStored(absl::StrCat(kLog, "b = add(x, y); z: i8 = quantize(b, scale=1.0); output z")));
}

TEST(Fold, QuantizedWeightsStayAsTheyAre) {
  EXPECT_FALSE(Folds("const c: i8[4] = random(1); d = dequantize(c, scale=0.5); y = neg(d)"));
  EXPECT_FALSE(Folds("const c: i8[4096] = random(1); y: f32 = cast(c)"));
  EXPECT_FALSE(IsStored(R"(input x: f32[2,4]; const w: f32[4,4] = random(1); y = mul(w, w)
      q: i8 = quantize(y, scale=0.1); d = dequantize(q, scale=0.1); z = linear(x, d); output z)"));
}

TEST(Fold, TheFileDoesNotBlowUp) {
  EXPECT_FALSE(Folds("y: f32[512,512] = full(value=1)"));
  EXPECT_FALSE(Folds("const r: f32[512] = random(1); e: f32[512,512] = expand(r); y = neg(e)"));
  EXPECT_FALSE(Folds("const r: f32[1024] = random(1); c: f32[1024,1] = view(r); y = mul(r, c)"));
  EXPECT_FALSE(IsStored(R"(input x: f32[1,1024]; const w: f32[512,1024] = random(1)
      y = mul(w, other=2); a = linear(x, w); b = linear(x, y); output a, b)"));
}

TEST(Fold, MovementAndArithmeticReadNoData) {
  const Type type = {DType::kFloat32, {2, 2}};
  int reads = 0;
  const Folded weight = {std::make_shared<TensorLoader>([&] {
    ++reads;
    return internal::FromDoubles(type, {1, 2, 3, 4});
  })};
  internal::ConstantFolder folder;
  const Folded moved = *folder.Fold({"permute", {{"dims", Ints{1, 0}}}, {type}, {type}}, {weight});
  const Folded product = *folder.Fold({"mul", {}, {type, type}, {type}}, {moved, weight});
  EXPECT_EQ(reads, 0);
  EXPECT_THAT(internal::ToDoubles(Must((*product.data)())), ::testing::ElementsAre(1, 6, 6, 16));
}

}  // namespace
}  // namespace tautomer::testing

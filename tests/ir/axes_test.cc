#include "gmock/gmock.h"
#include "ir/axes/canonical.h"
#include "ir/axes/move.h"
#include "support/graphs.h"

namespace tautomer::internal {
namespace {

// That of the last node of a graph whose result is `y`.
std::optional<Call> CanonicalOf(const std::string& text) {
  const Graph graph = testing::Parse(text + "; output y");
  return Canonical(CallOf(graph, graph.nodes().back()));
}

TEST(MoveTest, HasANormalForm) {
  const Move move({1, 8, 8, 96}, {0, 3, 1, 2});
  EXPECT_EQ(move.factors(), (Shape{64, 96}));
  EXPECT_EQ(move.order(), (AxisOrder{1, 0}));
  EXPECT_TRUE(Move({1, 5, 1}, {2, 1, 0}).IsIdentity());
}

TEST(MoveTest, ComposesThroughACommonRefinement) {
  const Move move({2, 3, 4}, {2, 0, 1});
  EXPECT_TRUE(move.Then(move.Inverse()).value().IsIdentity());
  EXPECT_EQ(move.Then(Move({8, 3}, {1, 0})), Move({2, 12}, {1, 0}));
  EXPECT_EQ(move.Then(Move({6, 4}, {1, 0})), std::nullopt);
}

TEST(CanonicalTest, SpellingsOfOneComputationAreEqual) {
  EXPECT_EQ(CanonicalOf("input x: f32[2,3,4]; y = relu(x)").value(),
            CanonicalOf("input x: f32[24]; y = relu(x)"));
  EXPECT_EQ(CanonicalOf("input a: f32[6,3,4]; input b: f32[6,4,5]; y = bmm(a, b)").value(),
            CanonicalOf("input a: f32[2,3,3,4]; input b: f32[2,3,4,5]; y = matmul(a, b)"));
  EXPECT_EQ(CanonicalOf("input x: f32[3,48]; y = slice(x, axis=1, start=24, stop=48)").value(),
            CanonicalOf("input x: f32[3,2,24]; y = select(x, axis=1, index=1)"));
}

TEST(CanonicalTest, OtherComputationsDiffer) {
  EXPECT_NE(CanonicalOf("input x: f32[4,4]; y = softmax(x, axis=0)"),
            CanonicalOf("input x: f32[4,4]; y = softmax(x, axis=1)"));
  EXPECT_NE(CanonicalOf("input x: f32[4]; input s: f32[]; y = mul(x, s)"),
            CanonicalOf("input x: f32[4]; input s: f32[1]; y = mul(x, s)"));
  EXPECT_EQ(CanonicalOf("input x: f32[0,4]; y = relu(x)"), std::nullopt);
}

}  // namespace
}  // namespace tautomer::internal

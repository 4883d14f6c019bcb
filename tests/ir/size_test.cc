#include <gtest/gtest.h>

#include <random>

#include "ir/size_algebra.h"
#include "tautomer/text.h"
#include "tautomer/verify.h"

namespace tautomer::internal {
namespace {

class Sizes : public ::testing::Test {
 protected:
  SizeAlgebra algebra_;
  const Size n_ = algebra_.Free("n", 64);
  const Size m_ = algebra_.Free("m", 3);
};

TEST_F(Sizes, ASumIsOneSymbolHoweverItIsSpelt) {
  const Dim sum = *algebra_.ToDim(n_ + m_);
  EXPECT_EQ(Describe(sum, algebra_.symbols()), "(n + m)");
  EXPECT_EQ(ExampleSize(sum, algebra_.symbols()), 67);
  EXPECT_EQ(algebra_.ToDim(2 * (m_ + 1) + 2 * (n_ - 1)), sum * 2);
  EXPECT_EQ(algebra_.ToSize(sum) - n_, m_);
}

TEST_F(Sizes, AProductOfSumsHasTheirSymbols) {
  algebra_.AssumeAtLeast(n_, 1);
  const Size area = 2 * n_ * n_ + n_ - 1;
  EXPECT_EQ(algebra_.ToDim(area)->symbols().size(), 1);
  const Dim sides = *algebra_.ToDim(n_ + 1) * *algebra_.ToDim(2 * n_ - 1);
  EXPECT_TRUE(algebra_.TakeRefactored());
  EXPECT_EQ(algebra_.ToDim(area), sides);
}

TEST_F(Sizes, BroadcastingImpliesAnEqualityOnlyIfNeitherCanStretch) {
  EXPECT_NE(algebra_.Broadcast(n_, m_), n_);
  EXPECT_EQ(algebra_.Broadcast(n_, 7), 7);
  EXPECT_EQ(algebra_.Broadcast(algebra_.Min(n_, 1), n_).number(), std::nullopt);
  EXPECT_EQ(algebra_.facts(), SizeFacts());
  EXPECT_EQ(algebra_.Broadcast(algebra_.Min(n_, 512), n_), n_);
  EXPECT_TRUE(algebra_.AtLeast(512, n_));
}

TEST_F(Sizes, AFactorThatMayBeZeroDoesNotCancel) {
  algebra_.AssumeEqual(n_ * m_, n_ * 4);
  EXPECT_EQ(algebra_.Resolved(m_), m_);
  algebra_.AssumeAtLeast(n_, 1);
  algebra_.AssumeEqual(n_ * m_, n_ * 4);
  EXPECT_EQ(algebra_.Resolved(m_), 4);
}

TEST_F(Sizes, OverflowGivesAnUnknownSize) {
  EXPECT_FALSE((n_ * (int64_t{1} << 62) * 4).known());
  EXPECT_FALSE(algebra_.AtLeast(Size(), 0));
}

// The examples are one point at which every simplification and every proof can be checked.
TEST(SizeAlgebra, AgreesWithNumbersOnRandomExpressions) {
  std::mt19937 random(1);
  const auto below = [&](size_t bound) { return static_cast<int64_t>(random() % bound); };
  int proofs = 0;
  for (int trial = 0; trial < 1500; ++trial) {
    SizeAlgebra algebra;
    std::vector<std::pair<Size, int64_t>> pool = {{1, 1}, {5, 5}, {-3, -3}};
    for (const char* name : {"a", "b"}) {
      const int64_t value = below(9);
      pool.emplace_back(algebra.Free(name, value), value);
    }
    for (int step = 0; step < 12; ++step) {
      const auto [a, x] = pool[pool.size() - 1 - below(4)];
      const auto [b, y] = pool[below(pool.size())];
      const int64_t d = 2 + below(3);
      const std::pair<Size, int64_t> choices[] = {
          {a + b, x + y},
          {a - b, x - y},
          {a * b, x * y},
          {algebra.Min(a, b), std::min(x, y)},
          {algebra.Max(a, b), std::max(x, y)},
          {algebra.Quotient(a, d), (x - (x % d + d) % d) / d}};
      const auto& [size, value] = choices[below(6)];
      if (!size.known() || std::abs(value) > 1000) continue;
      if (x == y) algebra.AssumeEqual(a, b);
      if (x >= y && below(4) == 0) algebra.AssumeAtLeast(a, b);
      if (const Size resolved = algebra.Resolved(size); resolved.known()) {
        ASSERT_EQ(algebra.Example(resolved), value) << Describe(size, algebra.symbols());
      }
      if (const std::optional<Dim> extent = value >= 0 ? algebra.ToDim(size) : std::nullopt) {
        ASSERT_EQ(algebra.Example(*extent), value) << Describe(size, algebra.symbols());
      }
      const bool proven = algebra.AtLeast(size, b);
      ASSERT_TRUE(!proven || value >= y) << Describe(size - b, algebra.symbols());
      proofs += proven ? 1 : 0;
      pool.emplace_back(size, value);
    }
  }
  EXPECT_GT(proofs, 4000);
}

TEST(StatedSums, AreVerifiedAtOtherSizesToo) {
  const absl::StatusOr<Graph> graph = ParseGraph(R"(
      symbol past = 3
      symbol new = 2
      symbol all = 5
      input a: f32[past, 4]
      input b: f32[new, 4]
      y: f32[all, 4] = cat(a, b, axis=0)
      output y)");
  ASSERT_TRUE(graph.ok()) << graph.status();
  const absl::StatusOr<Verification> verification = Verify(*graph, *graph);
  EXPECT_TRUE(verification->identical());
  EXPECT_EQ(verification->unchecked, std::vector<std::string>());
}

}  // namespace
}  // namespace tautomer::internal

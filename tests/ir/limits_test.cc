#include "ir/limits.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "ir/file.h"
#include "ir/text_file.h"
#include "support/graphs.h"

namespace tautomer::testing {
namespace {

TEST(Limits, BoundTheNodesOfAGraph) {
  Graph graph;
  for (size_t i = 0; i < internal::kMaxGraphSize; ++i) Must(graph.AddNode({.op = "f"}, {}));
  EXPECT_EQ(ErrorOf(graph.AddNode({.op = "f"}, {})), "a graph has at most 1000000 nodes");
}

TEST(Limits, BoundTheSymbolsOfAGraph) {
  Graph graph;
  for (size_t i = 0; i < internal::kMaxGraphSymbols; ++i) Must(graph.AddSymbol({}));
  EXPECT_EQ(ErrorOf(graph.AddSymbol({})), "a graph has at most 8192 symbolic sizes");
}

TEST(Limits, BoundAFileBeforeItIsRead) {
  const std::string path = ::testing::TempDir() + "tautomer_sparse.tg";
  ASSERT_TRUE(internal::WriteFile(path, "").ok());
  std::filesystem::resize_file(path, internal::kMaxTgBytes + 1);
  EXPECT_EQ(ErrorOf(internal::ReadWholeFile(path, internal::kMaxTgBytes)),
            path + ": the file is over the limit of 4096 MiB");
  std::filesystem::remove(path);
}

TEST(Limits, BoundAFileWithoutAnEnd) {
  EXPECT_EQ(ErrorOf(internal::ReadTextFile("/dev/zero")),
            "/dev/zero: the file is over the limit of 4 MiB");
}

TEST(Limits, BoundTheTextThatShortLinesAskFor) {
  EXPECT_EQ(ErrorOf(PrintGraph(
                Parse("const a: f64[268435456] = 0; const b: f64[268435456] = 0; output"))),
            "the constants make the text larger than the limit of 4096 MiB");
}

}  // namespace
}  // namespace tautomer::testing

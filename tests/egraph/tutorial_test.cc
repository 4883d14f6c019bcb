// Keeps docs/egraph.md true.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdio>
#include <fstream>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "tautomer/egraph/json.h"

namespace tautomer::egraph {
namespace {

using ::testing::HasSubstr;
using ::testing::SizeIs;
using ::testing::StartsWith;

std::string SourceFile(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(SOURCE_DIR "/" + path).rdbuf();
  return text.str();
}

std::vector<std::string> CodeBlocks(const std::string& language) {
  const std::string page = SourceFile("docs/egraph.md");
  std::vector<std::string> blocks;
  for (absl::string_view part : absl::StrSplit(page, "```")) {
    if (absl::ConsumePrefix(&part, language + "\n")) blocks.emplace_back(part);
  }
  return blocks;
}

// The command and the output of a console block.
std::pair<std::string, std::string> Session(size_t index) {
  return absl::StrSplit(CodeBlocks("console").at(index), absl::MaxSplits('\n', 1));
}

std::string Unindented(std::string code) {
  absl::RemoveExtraAsciiWhitespace(&code);
  for (char& c : code) c = c == '\n' ? ' ' : c;
  return code;
}

std::string Simplify(const std::string& arguments) {
  FILE* const pipe = popen(("'" SIMPLIFY_PROGRAM "' " + arguments).c_str(), "r");
  std::string output;
  for (int c = 0; pipe != nullptr && (c = fgetc(pipe)) != EOF;) output += static_cast<char>(c);
  EXPECT_TRUE(pipe != nullptr && pclose(pipe) == 0);
  return output;
}

TEST(TutorialTest, ShowsTheCodeOfTheExample) {
  const std::string example = Unindented(SourceFile("examples/simplify.cc"));
  ASSERT_THAT(CodeBlocks("cpp"), SizeIs(6));
  for (const std::string& block : CodeBlocks("cpp")) {
    EXPECT_THAT(example, HasSubstr(Unindented(block)));
  }
}

TEST(TutorialTest, ShowsWhatTheExamplePrints) {
  const auto [command, output] = Session(0);
  EXPECT_EQ(Simplify(std::string(absl::StripPrefix(command, "$ simplify "))), output);
}

TEST(TutorialTest, TheExampleDoesNotCancelWhatMayBeZero) {
  EXPECT_THAT(Simplify("'(/ (* x y) y)'"), StartsWith("saturated: (/ (* x y) y)\n"));
  EXPECT_THAT(Simplify("'(/ (* x (+ 1 -1)) 0)'"), StartsWith("saturated: (/ (* x 0) 0)\n"));
}

TEST(TutorialTest, ShowsWhatItsJsonExtractsTo) {
  const SerializedEGraph file = SerializedEGraph::FromJson(CodeBlocks("json").at(0)).value();
  EXPECT_EQ(file.ToJson(file.Extract().value()), Session(1).second);
}

}  // namespace
}  // namespace tautomer::egraph

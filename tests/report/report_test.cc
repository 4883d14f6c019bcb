#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "formats/report/display.h"
#include "formats/report/listing.h"
#include "support/graphs.h"
#include "tautomer/explain.h"

namespace tautomer::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

// Each row as "<name before><mark of the change><name after>".
std::vector<std::string> Compared(absl::string_view before, absl::string_view after) {
  const std::vector<internal::ListedLine> left = internal::ListLines(Parse(before));
  const std::vector<internal::ListedLine> right = internal::ListLines(Parse(after));
  std::vector<std::string> rows;
  for (const internal::ComparedRow& row : internal::CompareLines(left, right, {{"d", "c"}})) {
    rows.push_back(absl::StrCat(row.before < 0 ? "" : left[row.before].name,
                                std::string(1, "=~-+"[static_cast<int>(row.change)]),
                                row.after < 0 ? "" : right[row.after].name));
  }
  return rows;
}

TEST(Comparison, MarksRemovedAddedAndChangedNodes) {
  EXPECT_THAT(Compared("input x: f32[2, 3]; p = permute(x, dims=[1, 0]); r = relu(p); output r",
                       "input x: f32[2, 3]; r = relu(x); t = permute(r, dims=[1, 0]); output t"),
              ElementsAre("x=x", "p-", "r~r", "+t", "="));
}

TEST(Comparison, DoesNotMarkANodeThatOnlyMovedOrWasRenamed) {
  EXPECT_THAT(Compared("input x: f32[2]; a = abs(x); b = neg(x); c = sin(x); output",
                       "input x: f32[2]; b = neg(x); d = sin(x); a = abs(x); output"),
              ElementsAre("x=x", "a=", "b=b", "c=d", "=a"));
}

TEST(Display, EscapesWhatCouldSteerATerminal) {
  EXPECT_EQ(internal::Printable("größe\n\x1b\xff\u0085"), R"(größe\n\x1b\xff\xc2\x85)");
  EXPECT_EQ(internal::Printable("a\u202e-\u202c"), R"(a\xe2\x80\xae-\xe2\x80\xac)");
}

TEST(Display, KeepsThreeDigits) {
  EXPECT_EQ(internal::Abbreviated(950), "950");
  EXPECT_EQ(internal::Abbreviated(12'345), "12.3k");
  EXPECT_EQ(internal::Abbreviated(999'999), "1.00M");
  EXPECT_EQ(internal::Abbreviated(2e18), "2.00e+18");
}

TEST(Explain, ListsEachNodeWithItsRulesOrItsReason) {
  Report report;
  EXPECT_EQ(Explain(report), "Removed: no overhead.\n\nLeft: no overhead.\n");
  report.removed = {{"first", "permute", 2048, {"one", "two"}}, {"b\n", "clone", 8, {"three"}}};
  report.sources = {{"last", "old"}};
  report.remaining = {{"last", "permute", 64, "opaque", "`f` is opaque"}};
  EXPECT_EQ(Explain(report),
            "Removed: 2 nodes, 2.06k bytes\n"
            "  2.05k  first  permute  one, two\n"
            "      8  b\\n    clone    three\n"
            "\n"
            "Left: 1 node, 64 bytes\n"
            "     64  last  permute  (from `old`) `f` is opaque\n");
}

TEST(Explain, LeadsWithTheDearestOperatorsAndWhyTheyAreNotDelegated) {
  Report report;
  report.backend = "npu";
  report.unit = "cycles";
  report.cost_before = 900;
  report.cost_after = 400;
  report.dearest = {{.module = "layers.*.norm",
                     .op = "mean",
                     .count = 3,
                     .cost = 100,
                     .reason = "it has no kernel",
                     .advice = "use another"}};
  EXPECT_THAT(
      Explain(report),
      ::testing::StartsWith("Where the time goes, by the npu profile: 400 cycles, from 900 cycles\n"
                            "  25%    100 cycles     3 mean  layers.*.norm\n"
                            "         not delegated: it has no kernel; use another\n\n"));
}

TEST(Dot, DrawsAnEGraphWithACycle) {
  const std::string dot =
      ToDot({{4, "x", {}, true}, {4, "move", {9}}, {9, "move", {4}}, {9, "relu", {9}}});
  EXPECT_THAT(dot,
              HasSubstr("n2 -> n1 [ltail=cluster_9]\n  n0 -> n2 [ltail=cluster_4]\n  n2 -> n3\n"));
  EXPECT_THAT(dot, HasSubstr("n0 [label=\"x\", fillcolor"));
  EXPECT_THAT(dot, HasSubstr("n1 [label=\"move\"]"));
}

TEST(Html, CutsALongAttributeBetweenCharacters) {
  std::string text;
  for (int i = 0; i < 1000; ++i) text += "€";
  const Graph graph = Parse(absl::StrCat("f(a=\"", text, "\") effect; output"));
  const std::string page = ToHtml(graph, graph, {}, "m");
  EXPECT_THAT(page, HasSubstr("€..."));
  EXPECT_THAT(page, Not(HasSubstr(text)));
}

}  // namespace
}  // namespace tautomer::testing

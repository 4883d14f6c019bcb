#include "tautomer/egraph/json.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "egraph/playground.h"

namespace tautomer::egraph {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// The error of reading or else of extracting.
std::string ErrorOf(const std::string& json) {
  const absl::StatusOr<SerializedEGraph> file = SerializedEGraph::FromJson(json);
  return std::string((file.ok() ? file->Extract().status() : file.status()).message());
}

std::string WithNode(const std::string& fields) {
  return R"({"root_eclasses": ["c"], "nodes": {"n": {)" + fields + "}}}";
}

TEST(JsonTest, ExtractsByName) {
  const SerializedEGraph file = SerializedEGraph::FromJson(R"({
    "comment": {"nodes": [1, {"cost": "ignored"}]},
    "nodes": {
      "loop":  {"op": "id", "children": ["f"], "eclass": "top", "cost": 0},
      "f":     {"op": "f", "children": ["x", "x"], "eclass": "top", "extra": [null]},
      "gone":  {"op": "g", "eclass": "top", "cost": 0, "subsumed": true},
      "x":     {"op": "x", "children": [], "eclass": "a \"leaf\"", "cost": 7},
      "y":     {"op": "y", "children": [], "eclass": "a \"leaf\"", "cost": 0.5},
      "never": {"op": "z", "children": [], "eclass": "a \"leaf\"", "cost": null},
      "idle":  {"op": "z", "children": [], "eclass": 3}
    },
    "root_eclasses": ["top"]
  })")
                                    .value();
  EXPECT_THAT(file.class_names, ElementsAre("top", "a \"leaf\"", "3"));
  EXPECT_EQ(file.ToJson(file.Extract().value()), R"({
  "cost": 1.5,
  "lower_bound": 1.5,
  "proven": true,
  "choices": {
    "top": "f",
    "a \"leaf\"": "y"
  }
}
)");
}

TEST(JsonTest, AnEGraphSurvivesTheRoundTrip) {
  Playground p;
  p.AddSumRules();
  p.AddRule("zero", "(+ v1 v2)", "(* 1 (+ v1 v2))");
  const ClassId sum = p.AddSum(4);
  p.Run();
  const auto cost = [](NodeId node) { return 0.1 * Index(node); };
  const std::string json = SerializedEGraph::FromEGraph(p.egraph, p.symbols, {sum}, cost).ToJson();
  const SerializedEGraph file = SerializedEGraph::FromJson(json).value();
  EXPECT_EQ(file.ToJson(), json);

  Playground copy;
  const std::vector<std::optional<ClassId>> classes = file.AddTo(copy.egraph, copy.symbols);
  EXPECT_EQ(copy.egraph.node_count(), p.egraph.node_count());
  EXPECT_EQ(copy.egraph.class_count(), p.egraph.class_count());
  EXPECT_EQ(classes[Index(file.problem.roots()[0])],
            copy.egraph.Lookup(copy.TermOf("(+ (+ v4 v3) (* 1 (+ v2 v1)))")).value());
}

TEST(JsonTest, ErrorsNameTheCause) {
  EXPECT_THAT(ErrorOf(""), HasSubstr("not valid JSON"));
  EXPECT_THAT(ErrorOf("{\"nodes\": {\n?"), HasSubstr("line 2, column 1"));
  EXPECT_THAT(ErrorOf("[]"), HasSubstr("not an e-graph"));
  EXPECT_THAT(ErrorOf("{}"), HasSubstr(R"(it has no "nodes")"));
  EXPECT_EQ(ErrorOf(R"({"nodes": {"n": 1}})"), R"(node "n" must be an object)");
  EXPECT_EQ(ErrorOf(R"({"nodes": {"n": {"eclass": "c"}, "n": {"eclass": "c"}}})"),
            R"(node "n" is defined twice)");
  EXPECT_EQ(ErrorOf(WithNode("")), R"(node "n" has no "eclass")");
  EXPECT_THAT(ErrorOf(WithNode(R"("eclass": "d")")), HasSubstr(R"(root class "c" has no node)"));
  EXPECT_EQ(ErrorOf(WithNode(R"("cost": "1")")), R"(node "n": "cost" must be a number)");
  EXPECT_EQ(ErrorOf(WithNode(R"("children": [[]])")),
            R"(node "n": "children" must be a list of node ids)");
  EXPECT_EQ(ErrorOf(WithNode(R"("eclass": "c", "children": ["m"])")),
            R"(node "n": its child "m" is not a node)");
  EXPECT_EQ(ErrorOf(WithNode(R"("eclass": "c", "cost": -2)")),
            R"(node "n" costs -2, but extraction needs costs of 0 or more)");
  EXPECT_EQ(ErrorOf(WithNode(R"("eclass": "c", "children": ["n"])")),
            R"(root class "c" has no acyclic term of finite cost)");
}

}  // namespace
}  // namespace tautomer::egraph

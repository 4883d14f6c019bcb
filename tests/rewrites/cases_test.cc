// Runs the cases in cases/*.tg. A case starts at `## name`, and comments say what it must show:
//
//   # backend: a b    Built-in profiles or files beside the cases. The default is plain.toml.
//   # gives: ops      The operators of the result, in order; `permute:i8` also says the type.
//   # counts: 2 cat   How many of an operator the result has, for any number of them.
//   # prints: text    The result contains this text. `lacks` is the opposite.
//   # fires: rules    These add an equality.
//   # never: rules    These add none.
//   # refuses: rules  These are tried and add none, and the result is the input.
//   # spurns: rules   These add an equality, and the result is the input all the same.
//   # unchanged:      The result is the input.
//   # lossy: rules    With lossy rules allowed, exactly these are applied.
//   # unsupported: text   The report gives this reason.
//
// Unless a lossy rule was applied, the result must also give the input's bits, or after a rounding
// rule be as close to the float64 result.
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "gmock/gmock.h"
#include "ir/text_file.h"
#include "rewrites/round.h"
#include "support/graphs.h"
#include "tautomer/optimize.h"
#include "tautomer/verify.h"

namespace tautomer::testing {
namespace {

using ::testing::HasSubstr;

constexpr char kFolder[] = TAUTOMER_SOURCE "/tests/rewrites/cases/";
// No lossy case may be further off than one code.
constexpr double kLossyBound = 1;
// A case that needs a larger e-graph shows rules feeding each other.
constexpr int kMostNodes = 500;

struct Case {
  std::string name;
  std::string text;
  std::multimap<std::string, std::string> claims;

  std::vector<std::string> Words(const std::string& key) const {
    std::vector<std::string> words;
    for (const auto& [name, claim] : claims) {
      if (name != key) continue;
      for (absl::string_view word : absl::StrSplit(claim, ' ', absl::SkipEmpty()))
        words.emplace_back(word);
    }
    return words;
  }
};

void PrintTo(const Case& one, std::ostream* out) { *out << one.name; }

std::vector<Case> ReadCases() {
  std::vector<Case> cases;
  const std::set<std::filesystem::path> files(std::filesystem::directory_iterator(kFolder), {});
  for (const std::filesystem::path& file : files) {
    if (file.extension() != ".tg") continue;
    for (absl::string_view line : absl::StrSplit(Must(internal::ReadTextFile(file)), '\n')) {
      if (absl::ConsumePrefix(&line, "## ")) {
        cases.push_back({absl::StrCat(file.stem().string(), "_", line)});
      } else if (absl::StrContains(line, ':') && absl::ConsumePrefix(&line, "# ")) {
        const size_t colon = line.find(':');
        cases.back().claims.emplace(line.substr(0, colon),
                                    absl::StripAsciiWhitespace(line.substr(colon + 1)));
      } else if (!cases.empty()) {
        absl::StrAppend(&cases.back().text, line, "\n");
      }
    }
  }
  return cases;
}

// `word` is an operator, or an operator and the type of its result.
bool Matches(const Graph& graph, const Node& node, const std::string& word) {
  return word == node.op ||
         (!node.results.empty() &&
          word == absl::StrCat(node.op, ":", ToString(graph.type(node.results[0]).dtype)));
}

// How many equalities each rule that is tried adds in the first round.
std::map<std::string, int64_t> Tried(const Graph& input, const Options& options) {
  const internal::RuleBook rules = Must(internal::RuleBook::For(options));
  return Must(internal::RunRound(input, {.backend = options.profile.backend(),
                                         .ancestor = input,
                                         .deadline = absl::InfiniteFuture(),
                                         .max_enodes = options.max_enodes,
                                         .max_layouts = options.max_layouts,
                                         .rules = rules}))
      .equalities;
}

void CheckClaim(const std::string& key, const std::string& claim, const Graph& input,
                const Options& options, const Optimized& result) {
  const std::vector<std::string> words = absl::StrSplit(claim, ' ', absl::SkipEmpty());
  const Graph& graph = result.graph;
  std::vector<std::string> found;
  if (key == "gives") {
    for (const Node& node : graph.nodes()) {
      const bool matches = found.size() < words.size() && Matches(graph, node, words[found.size()]);
      found.push_back(matches ? words[found.size()] : absl::StrCat(node.op, "?"));
    }
    EXPECT_EQ(absl::StrJoin(found, " "), claim);
  } else if (key == "counts") {
    for (size_t i = 0; i < words.size(); i += 2) {
      const auto matches = [&](const Node& node) { return Matches(graph, node, words.at(i + 1)); };
      EXPECT_EQ(std::ranges::count_if(graph.nodes(), matches), std::stoi(words[i])) << words[i + 1];
    }
  } else if (key == "prints") {
    EXPECT_TRUE(absl::StrContains(Print(graph), claim)) << claim;
  } else if (key == "lacks") {
    EXPECT_FALSE(absl::StrContains(Print(graph), claim)) << claim;
  } else if (key == "fires" || key == "never") {
    for (const std::string& rule : words)
      EXPECT_EQ(result.report.rules.contains(rule), key == "fires") << rule;
  } else if (key == "refuses" || key == "spurns" || key == "unchanged") {
    const std::map<std::string, int64_t> tried = Tried(input, options);
    for (const std::string& rule : words) {
      ASSERT_TRUE(tried.contains(rule)) << rule << " was not tried";
      EXPECT_EQ(tried.at(rule) > 0, key == "spurns") << rule;
    }
    EXPECT_TRUE(Print(graph) == Print(input)) << "it changed";
  } else if (key == "lossy") {
    for (const LossyRewrite& rewrite : result.report.lossy) found.push_back(rewrite.rule);
    EXPECT_EQ(found, words);
  } else if (key == "unsupported") {
    for (const UnsupportedNode& node : result.report.unsupported) found.push_back(node.reason);
    EXPECT_THAT(absl::StrJoin(found, "\n"), HasSubstr(claim));
  } else {
    EXPECT_EQ(key, "backend");
  }
}

class CaseTest : public ::testing::TestWithParam<Case> {};

TEST_P(CaseTest, Holds) {
  const Case& one = GetParam();
  const Graph input = Parse(one.text);
  std::vector<std::string> backends = one.Words("backend");
  if (backends.empty()) backends = {"plain.toml"};
  for (const std::string& backend : backends) {
    const Profile profile =
        Must(Profile::Load(absl::EndsWith(backend, ".toml") ? kFolder + backend : backend));
    const Options options = {
        .profile = profile, .allow_lossy = one.claims.contains("lossy"), .check_unions = true};
    const Optimized result = Must(Optimize(input, options));
    SCOPED_TRACE(absl::StrCat(backend, " gave\n", Print(result.graph)));
    for (const auto& [key, claim] : one.claims) CheckClaim(key, claim, input, options, result);
    EXPECT_LT(result.report.enodes, kMostNodes);
    EXPECT_LE(result.report.cost_after, result.report.cost_before);
    const Verification verification = Must(
        Verify(input, result.graph,
               {.axis_signatures = profile.axis_signatures(), .rounded = result.report.rounded}));
    EXPECT_GT(verification.trials, 0);
    if (result.report.lossy.empty()) {
      EXPECT_EQ(verification.difference, "");
    } else {
      EXPECT_LE(verification.max_error, kLossyBound);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, CaseTest, ::testing::ValuesIn(ReadCases()),
                         [](const auto& info) { return info.param.name; });

TEST(RulesTest, EachIsDocumentedFiresAndHasATwin) {
  std::set<std::string> fired;
  std::set<std::string> held_back;
  for (const Case& one : ReadCases()) {
    for (const std::string& rule : one.Words("fires")) fired.insert(rule);
    for (const char* key : {"never", "refuses", "spurns"}) {
      for (const std::string& rule : one.Words(key)) held_back.insert(rule);
    }
  }
  const std::string manual = Must(internal::ReadTextFile(TAUTOMER_SOURCE "/docs/rewrites.md"));
  std::set<std::string> rules = {std::string(internal::kComposeRule),
                                 std::string(internal::kLayoutRule),
                                 std::string(internal::kUnreadRule)};
  for (const std::string& set : internal::RuleBook::Sets()) {
    EXPECT_TRUE(absl::StrContains(manual, "`" + set + "`")) << set;
    const Options options = {
        .profile = Must(
            Profile::Parse(absl::StrCat("version = 2\nname = 'one'\nrules = ['", set, "']"), set))};
    const internal::RuleBook book = Must(internal::RuleBook::For(options));
    for (const internal::Rule& rule : book.rules()) rules.insert(rule.name);
  }
  for (const std::string& rule : rules)
    EXPECT_TRUE(absl::StrContains(manual, "`" + rule + "`")) << rule;
  EXPECT_THAT(fired, ::testing::UnorderedElementsAreArray(rules));
  EXPECT_THAT(held_back, ::testing::UnorderedElementsAreArray(rules));
}

}  // namespace
}  // namespace tautomer::testing

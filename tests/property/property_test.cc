// Optimizes random graphs under every profile. `make soak` runs many more of them, by setting
// TAUTOMER_GRAPHS and TAUTOMER_FIRST_SEED.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <map>
#include <set>

#include "ir/operators.h"
#include "property/properties.h"
#include "property/random_graph.h"
#include "property/shrink.h"
#include "support/graphs.h"

namespace tautomer::testing {
namespace {

// For each property; further failures are only counted.
constexpr int kMaxShownFailures = 4;
// How many seeds share a process.
constexpr int64_t kBatch = 20;

// Has a kernel for everything, so that no rewrite is held back by a real back end's limits.
constexpr char kPermissiveProfile[] = R"(
version = 1
name = "permissive"
rules = ["clamps", "neutral", "scales", "scalar_attributes", "powers", "silu", "gelu", "arithmetic", "linears", "convolutions"]

[cost]
launch = 10
byte = 1
run = 1

[[kernel]]
ops = ["view"]
launch = 0
byte = 0
run = 0

[[kernel]]
ops = ["conv", "linear", "add", "mul"]
fused = true
activations = ["relu", "hardtanh"]

[[kernel]]
ops = ["@window"]
layout = "any"

[[kernel]]
ops = ["matmul"]
transposes = ["a", "b"]

[[kernel]]
ops = ["requantize", "lookup", "*"]
)";

int64_t Setting(const char* variable, int64_t fallback) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::stoll(text) : fallback;
}

// Shows a failure of this seed on the smallest graph that has it.
void CheckAlone(int64_t seed, absl::Span<const Profile> profiles,
                std::map<std::string, int64_t>& tally) {
  const Graph graph = RandomGraph(seed);
  for (size_t i = 0; i < profiles.size(); ++i) {
    const auto check = [&](const Graph& candidate) {
      return CheckProperties(candidate, profiles[i], Repeats(seed, i, profiles.size()));
    };
    const Verdict verdict = check(graph);
    for (const std::string& event : verdict.events) ++tally[event];
    if (verdict.broken.empty()) continue;
    if (++tally["broken: " + verdict.broken] > kMaxShownFailures) return;
    const Graph small = Shrink(
        graph, [&](const Graph& candidate) { return check(candidate).broken == verdict.broken; });
    ADD_FAILURE() << "Seed " << seed << " on " << profiles[i].name() << " breaks \""
                  << verdict.broken << "\". Shrunk:\n"
                  << Print(small) << check(small).details;
    return;
  }
}

TEST(Properties, HoldForRandomGraphs) {
  std::vector<Profile> profiles = {Must(Profile::Parse(kPermissiveProfile))};
  for (const std::string& name : Profile::BuiltInNames())
    profiles.push_back(Must(Profile::Load(name)));
  const int64_t first = Setting("TAUTOMER_FIRST_SEED", 0);
  const int64_t count = Setting("TAUTOMER_GRAPHS", 200);
  std::map<std::string, int64_t> tally;
  for (int64_t start = first; start < first + count; start += kBatch) {
    const int64_t end = std::min(start + kBatch, first + count);
    const Verdict verdict = CheckSeeds(start, end, profiles);
    for (const std::string& event : verdict.events) ++tally[event];
    if (verdict.broken.empty()) continue;
    ADD_FAILURE() << "Seeds from " << start << " break \"" << verdict.broken << "\"";
    for (int64_t seed = start; seed < end; ++seed) CheckAlone(seed, profiles, tally);
  }
  const int64_t runs = count * std::ssize(profiles);
  std::cout << "Of " << runs << " runs:\n";
  for (const auto& [event, times] : tally) std::cout << "  " << event << ": " << times << "\n";
  if (count < 100) return;
  EXPECT_GT(tally["improved"], runs / 2);
  EXPECT_GT(tally["compared"], runs * 9 / 10);
}

TEST(RandomGraphs, UseEveryOperator) {
  std::set<std::string> missing;
  for (const internal::OperatorInfo& info : internal::AllOperators()) missing.emplace(info.name);
  for (uint64_t seed = 0; seed < 5000 && !missing.empty(); ++seed) {
    const Graph graph = RandomGraph(seed);
    for (const Node& node : graph.nodes()) missing.erase(node.op);
  }
  EXPECT_THAT(missing, ::testing::IsEmpty());
}

TEST(RandomGraphs, ShrinkToWhatFails) {
  const auto has_cat = [](const Graph& graph) {
    return std::ranges::count(graph.nodes(), "cat", &Node::op) > 0;
  };
  int shrunk = 0;
  for (uint64_t seed = 0; seed < 30; ++seed) {
    const Graph graph = RandomGraph(seed);
    if (!has_cat(graph)) continue;
    EXPECT_EQ(Shrink(graph, has_cat).nodes().size(), 1) << seed;
    ++shrunk;
  }
  EXPECT_GT(shrunk, 0);
}

}  // namespace
}  // namespace tautomer::testing

#include "property/properties.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <map>
#include <stdexcept>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "property/random_graph.h"
#include "support/graphs.h"
#include "tautomer/optimize.h"
#include "tautomer/verify.h"

namespace tautomer::testing {
namespace {

constexpr int kHangSeconds = 60;
// Costs are sums of doubles, taken in different orders.
constexpr double kCostSlack = 1e-9;

bool SameNames(const Graph& a, absl::Span<const ValueId> in_a, const Graph& b,
               absl::Span<const ValueId> in_b) {
  return std::ranges::equal(in_a, in_b, [&](ValueId x, ValueId y) {
    // A name cannot be kept for both an input and an output, or for two outputs, that become
    // distinct.
    const bool shared = in_a.data() == a.outputs().data() &&
                        (a.producer(x) == nullptr || std::ranges::count(in_a, x) > 1);
    return shared || a.value(x).name == b.value(y).name;
  });
}

// By the text of an optimized graph, and whether it may round. Profiles often agree on it.
using Verifications = std::map<std::pair<std::string, bool>, Verification>;

Verdict CheckInProcess(const Graph& graph, const Profile& profile, bool repeat,
                       Verifications& known) {
  const absl::StatusOr<Optimized> first =
      Optimize(graph, {.profile = profile, .check_unions = true});
  if (!first.ok()) return {"Optimize succeeds", ErrorOf(first)};
  const Report& report = first->report;
  const std::string text = Print(first->graph);
  const auto broken = [&](const char* property, const auto&... details) {
    return Verdict{property, absl::StrCat(details..., "\nOptimized:\n", text)};
  };

  const auto [entry, fresh] = known.try_emplace({text, report.rounded});
  if (fresh) entry->second = Must(Verify(graph, first->graph, {.rounded = report.rounded}));
  const Verification& verification = entry->second;
  if (!verification.difference.empty())
    return broken("results are the same", verification.difference);
  if (!SameNames(graph, graph.inputs(), first->graph, first->graph.inputs()) ||
      !SameNames(graph, graph.outputs(), first->graph, first->graph.outputs())) {
    return broken("names are kept");
  }
  if (report.cost_after > report.cost_before) {
    return broken("the cost never rises", report.cost_before, " to ", report.cost_after);
  }

  Verdict verdict;
  if (report.cost_after < report.cost_before) verdict.events.emplace_back("improved");
  if (verification.trials > 0) verdict.events.emplace_back("compared");
  for (const auto& [rule, count] : report.rules) {
    if (count > 0) verdict.events.push_back(rule);
  }
  if (!repeat) return verdict;

  const std::string again = Print(Must(Optimize(Parse(Print(graph)), {.profile = profile})).graph);
  if (again != text) return broken("the output is the same every time", again);
  const Optimized second = Must(Optimize(Parse(text), {.profile = profile}));
  if (std::abs(second.report.cost_before - report.cost_after) > kCostSlack * report.cost_after) {
    return broken("the reported cost is the output's", report.cost_after, " against ",
                  second.report.cost_before);
  }
  if (second.report.cost_after < report.cost_after * (1 - kCostSlack)) {
    return broken("a second run gains nothing", report.cost_after, " to ", second.report.cost_after,
                  " with\n", Print(second.graph));
  }
  return verdict;
}

[[noreturn]] void RunChild(absl::FunctionRef<Verdict()> check, int pipe_end) {
  alarm(kHangSeconds);
  dup2(pipe_end, STDERR_FILENO);
  Verdict verdict;
  try {
    verdict = check();
  } catch (const std::exception& error) {
    verdict = {"nothing throws", error.what()};
  }
  verdict.events.insert(verdict.events.begin(), {verdict.broken, verdict.details});
  std::fputs(absl::StrJoin(verdict.events, "\t").c_str(), stderr);
  _exit(0);
}

Verdict InChild(absl::FunctionRef<Verdict()> check) {
  std::array<int, 2> ends{};
  const pid_t child = pipe(ends.data()) == 0 ? fork() : -1;
  if (child < 0) throw std::runtime_error("cannot start a process");
  if (child == 0) RunChild(check, ends[1]);
  close(ends[1]);
  std::string said;
  std::array<char, 4096> buffer{};
  for (ssize_t size = 0; (size = read(ends[0], buffer.data(), buffer.size())) > 0;) {
    said.append(buffer.data(), size);
  }
  close(ends[0]);
  int status = 0;
  waitpid(child, &status, 0);
  if (status != 0)
    return {"Optimize returns", absl::StrCat(strsignal(WTERMSIG(status)), ": ", said)};
  const std::vector<std::string> fields = absl::StrSplit(said, '\t');
  return {fields.at(0), fields.at(1), {fields.begin() + 2, fields.end()}};
}

}  // namespace

Verdict CheckProperties(const Graph& graph, const Profile& profile, bool repeat) {
  Verifications known;
  return InChild([&] { return CheckInProcess(graph, profile, repeat, known); });
}

Verdict CheckSeeds(int64_t first, int64_t end, absl::Span<const Profile> profiles) {
  return InChild([&] {
    Verdict all;
    for (int64_t seed = first; seed < end; ++seed) {
      const Graph graph = RandomGraph(seed);
      Verifications known;
      for (size_t i = 0; i < profiles.size(); ++i) {
        Verdict one = CheckInProcess(graph, profiles[i], Repeats(seed, i, profiles.size()), known);
        if (!one.broken.empty()) return one;
        all.events.insert(all.events.end(), one.events.begin(), one.events.end());
      }
    }
    return all;
  });
}

}  // namespace tautomer::testing

// Optimizes a graph in every way, for every built-in back end, and prices each result.
//
//   optimizer_benchmark [--verify] [--benchmark_filter=xnnpack/exact] model.pt2
//
// --verify also compares each result with the input in the reference interpreter.

#include <functional>
#include <iostream>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "benchmark/benchmark.h"
#include "cost/price_graph.h"
#include "greedy/pipelines.h"
#include "ir/status.h"
#include "optimizer/optimize_with.h"
#include "optimizer/peak_memory.h"
#include "optimizer/totals.h"
#include "tautomer/io.h"
#include "tautomer/verify.h"

namespace tautomer::bench {
namespace {

constexpr int kOrders = 64;

// Only the e-graph's methods fill in the report.
using Method = std::function<absl::StatusOr<Optimized>(const Graph&, const Profile&)>;

Method Passes(std::function<absl::StatusOr<Graph>(const Graph&, const Profile&)> run) {
  return [run = std::move(run)](const Graph& graph,
                                const Profile& profile) -> absl::StatusOr<Optimized> {
    ASSIGN_OR_RETURN(Graph result, run(graph, profile));
    return Optimized{std::move(result), {}};
  };
}

Method Saturation(egraph::Extractor extractor) {
  return [extractor](const Graph& graph, const Profile& profile) {
    return internal::OptimizeWith(graph, {.profile = profile}, extractor);
  };
}

std::vector<std::pair<std::string, Method>> Methods() {
  const auto best_order = [](const Graph& graph, const Profile& profile) {
    return greedy::RunBestOfOrders(graph, profile, kOrders);
  };
  return {{"once", Passes(greedy::RunOnce)},
          {"fixed_point", Passes(greedy::RunToFixedPoint)},
          {"best_order", Passes(best_order)},
          {"tree", Saturation(egraph::Extractor::kTree)},
          {"greedy_dag", Saturation(egraph::Extractor::kGreedyDag)},
          {"exact", Saturation(egraph::Extractor::kExact)}};
}

using Counters = std::map<std::string, double>;

void CountPrice(const Graph& graph, const Profile& profile, const std::string& prefix,
                Counters& counters) {
  const internal::GraphPrice price = internal::PriceGraph(graph, profile.backend());
  int64_t bytes = 0;
  for (const auto& [op, totals] : internal::TotalsOf(graph, price)) bytes += totals.overhead_bytes;
  counters[prefix + "nodes"] = static_cast<double>(graph.nodes().size());
  counters[prefix + "cost"] = price.total;
  counters[prefix + "overhead_bytes"] = static_cast<double>(bytes);
}

absl::Status CheckIdentical(const Graph& input, const Graph& result, const Profile& profile) {
  ASSIGN_OR_RETURN(
      const Verification verification,
      Verify(input, result, {.trials = 1, .axis_signatures = profile.axis_signatures()}));
  if (verification.identical()) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("not shown to be identical: ", verification.difference));
}

// One method on one graph. Its first run is the one that is priced.
class Case {
 public:
  Case(const Graph& input, Profile profile, Method method, bool verify)
      : input_(input), profile_(std::move(profile)), method_(std::move(method)), verify_(verify) {}

  void Run(benchmark::State& state) {
    while (status_.ok() && state.KeepRunning()) {
      if (counters_.empty()) {
        status_ = RunFirst(state);
      } else {
        benchmark::DoNotOptimize(method_(input_, profile_));
      }
    }
    if (!status_.ok()) state.SkipWithError(std::string(status_.message()).c_str());
    state.counters.insert(counters_.begin(), counters_.end());
  }

  bool ok() const { return status_.ok(); }

 private:
  absl::Status RunFirst(benchmark::State& state) {
    state.PauseTiming();
    const PeakMemory memory;
    state.ResumeTiming();
    const absl::StatusOr<Optimized> result = method_(input_, profile_);
    state.PauseTiming();
    if (const auto bytes = memory.Read()) {
      counters_["added_memory"] = static_cast<double>(bytes->peak - bytes->start);
      counters_["process_memory"] = static_cast<double>(bytes->peak);
    }
    absl::Status status = result.ok() ? Examine(*result) : result.status();
    state.ResumeTiming();
    return status;
  }

  absl::Status Examine(const Optimized& result) {
    CountPrice(input_, profile_, "input_", counters_);
    CountPrice(result.graph, profile_, "", counters_);
    counters_["enodes"] = static_cast<double>(result.report.enodes);
    counters_["proven"] = result.report.proven_optimal ? 1 : 0;
    return verify_ ? CheckIdentical(input_, result.graph, profile_) : absl::OkStatus();
  }

  const Graph& input_;
  Profile profile_;
  Method method_;
  bool verify_;
  Counters counters_;
  absl::Status status_;
};

absl::Status Run(const std::string& path, bool verify) {
  ASSIGN_OR_RETURN(const Graph graph, ReadGraph(path));
  std::map<std::string, Case> cases;
  for (const std::string& backend : Profile::BuiltInNames()) {
    ASSIGN_OR_RETURN(const Profile profile, Profile::Load(backend));
    for (const auto& [method_name, method] : Methods()) {
      const std::string name = absl::StrCat(backend, "/", method_name);
      Case& added = cases.try_emplace(name, graph, profile, method, verify).first->second;
      benchmark::RegisterBenchmark(name.c_str(), [&added](benchmark::State& state) {
        added.Run(state);
      })->Unit(benchmark::kMillisecond);
    }
  }
  if (benchmark::RunSpecifiedBenchmarks() == 0) return absl::NotFoundError("nothing was run");
  for (const auto& [name, each] : cases) {
    if (!each.ok()) return absl::InternalError(absl::StrCat(path, ": ", name, " failed"));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace tautomer::bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  std::vector<std::string> arguments(argv + 1, argv + argc);
  const bool verify = std::erase(arguments, "--verify") > 0;
  if (arguments.size() != 1) {
    std::cerr << "usage: optimizer_benchmark [--verify] [--benchmark_...] GRAPH\n";
    return 2;
  }
  const absl::Status status = tautomer::bench::Run(arguments[0], verify);
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}

#include "greedy/pipelines.h"

#include <array>
#include <limits>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "cost/lowering.h"
#include "cost/price_graph.h"
#include "greedy/passes.h"
#include "ir/elements.h"
#include "ir/status.h"

namespace tautomer::greedy {
namespace {

using Pass = void (*)(Program&);

void CleanUp(Program& program) {
  FoldConstants(program);
  RemoveNoOps(program);
  FusePermutes(program);
  EliminateCommonSubexpressions(program);
}

// Each is followed by CleanUp. Permutes travel down and then up, to meet those that they cancel.
constexpr std::array<Pass, 10> kHandOrder = {
    RecomposeMatmul,
    HoistQuantize,
    SinkDequantize,
    FuseRequantize,
    RemovePermutesAroundElementwise,
    PostponePermutesBelowViews,
    SinkPermutes,
    PostponePermutesBelowViews,
    HoistPermutes,
    RemovePermutesAroundElementwise,
};

// The cheapest graph so far.
class Best {
 public:
  Best(const Graph& input, const Profile& profile)
      : input_(input), backend_(profile.backend()), graph_(input), cost_(Price(input)) {}

  // Runs `passes` on the input, up to `rounds` times or until a round gains nothing.
  absl::Status Try(absl::Span<const Pass> passes, int rounds = std::numeric_limits<int>::max()) {
    Program program(input_, backend_);
    CleanUp(program);
    double previous = std::numeric_limits<double>::infinity();
    for (int round = 0; round < rounds; ++round) {
      for (Pass pass : passes) {
        pass(program);
        CleanUp(program);
      }
      ASSIGN_OR_RETURN(Graph graph, program.ToGraph());
      graph.set_source(input_.source());
      ASSIGN_OR_RETURN(graph, internal::Legalized(std::move(graph), input_, backend_));
      const double cost = Price(graph);
      if (cost >= previous) break;
      previous = cost;
      if (cost < cost_) {
        graph_ = std::move(graph);
        cost_ = cost;
      }
    }
    return absl::OkStatus();
  }

  Graph Take() && { return std::move(graph_); }

 private:
  double Price(const Graph& graph) const { return internal::PriceGraph(graph, backend_).total; }

  const Graph& input_;
  const internal::Backend& backend_;
  Graph graph_;
  double cost_;
};

std::vector<Pass> RandomOrder(uint64_t seed) {
  std::vector<Pass> order;
  for (size_t i = 0; i < kHandOrder.size(); ++i) {
    const uint64_t random = internal::Mix(seed, i);
    if (random % 5 == 0) continue;
    order.push_back(kHandOrder[i]);
    std::swap(order.back(), order[random / 5 % order.size()]);
  }
  return order;
}

}  // namespace

absl::StatusOr<Graph> RunOnce(const Graph& graph, const Profile& profile) {
  Best best(graph, profile);
  RETURN_IF_ERROR(best.Try(kHandOrder, 1));
  return std::move(best).Take();
}

absl::StatusOr<Graph> RunToFixedPoint(const Graph& graph, const Profile& profile) {
  return RunBestOfOrders(graph, profile, 0);
}

absl::StatusOr<Graph> RunBestOfOrders(const Graph& graph, const Profile& profile, int orders) {
  Best best(graph, profile);
  RETURN_IF_ERROR(best.Try(kHandOrder));
  for (int seed = 0; seed < orders; ++seed) RETURN_IF_ERROR(best.Try(RandomOrder(seed)));
  return std::move(best).Take();
}

}  // namespace tautomer::greedy

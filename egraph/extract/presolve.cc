#include "egraph/extract/presolve.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

#include "egraph/extract/demand.h"

namespace tautomer::internal {
namespace {

class Presolver {
 public:
  Presolver(const ChoiceGraph& graph, const PricedSelection& known)
      : graph_(graph), known_(known), new_ids_(graph.class_count(), kNoIndex) {}

  ChoiceGraph Run() {
    ChoiceGraph reduced;
    for (const uint32_t root : graph_.roots) {
      if (!IsFree(root)) reduced.roots.push_back(Reach(root));
    }
    for (uint32_t id = 0; id < reached_.size(); ++id) {
      for (Candidate& node : UsefulNodes(reached_[id])) {
        for (uint32_t& child : node.children) child = Reach(child);
        std::sort(node.children.begin(), node.children.end());
        reduced.AddNode(id, node.cost, node.children, node.index);
      }
    }
    reduced.BuildIndex(reached_.size());
    return reduced;
  }

 private:
  // Bounds the quadratic search for dominated nodes in very large classes.
  static constexpr size_t kMaxDominators = 512;

  struct Candidate {
    uint32_t index = 0;
    double cost = 0;
    Demand children;
    uint64_t signature = 0;
  };

  bool IsFree(uint32_t id) const { return known_.prices[id] == 0; }

  uint32_t Reach(uint32_t id) {
    if (new_ids_[id] == kNoIndex) {
      new_ids_[id] = reached_.size();
      reached_.push_back(id);
    }
    return new_ids_[id];
  }

  // Whether the node has a term, and alone costs no more than a whole term of its class.
  bool IsViable(uint32_t node) const {
    return graph_.cost[node] <= known_.prices[graph_.owner[node]] &&
           std::ranges::none_of(graph_.children[node],
                                [&](uint32_t child) { return known_.nodes[child] == kNoIndex; });
  }

  // The viable members, without those that cost more and need more than another.
  std::vector<Candidate> UsefulNodes(uint32_t id) const {
    std::vector<Candidate> viable;
    for (const uint32_t node : graph_.members[id]) {
      if (!IsViable(node)) continue;
      Candidate& candidate = viable.emplace_back();
      candidate.index = node;
      candidate.cost = graph_.cost[node];
      for (const uint32_t child : graph_.children[node]) {
        if (!IsFree(child)) candidate.children.push_back(child);
      }
      candidate.signature = Signature(candidate.children);
    }
    std::ranges::sort(viable, {}, [](const Candidate& c) { return std::tie(c.cost, c.index); });

    std::vector<Candidate> useful;
    for (Candidate& node : viable) {
      const auto dominates = [&](const Candidate& other) {
        return (other.signature & ~node.signature) == 0 &&
               std::ranges::includes(node.children, other.children);
      };
      if (std::ranges::none_of(absl::MakeSpan(useful).subspan(0, kMaxDominators), dominates)) {
        useful.push_back(std::move(node));
      }
    }
    std::ranges::sort(useful, {}, &Candidate::index);
    return useful;
  }

  const ChoiceGraph& graph_;
  const PricedSelection& known_;
  std::vector<uint32_t> new_ids_;  // By old class.
  std::vector<uint32_t> reached_;  // By new class: the old one.
};

}  // namespace

ChoiceGraph Presolve(const ChoiceGraph& graph, const PricedSelection& known) {
  return Presolver(graph, known).Run();
}

void RoundCosts(ChoiceGraph& graph, double upper_bound) {
  using Limits = std::numeric_limits<double>;
  int exponent = 0;
  std::frexp(std::min(upper_bound, Limits::max()), &exponent);
  const double unit = std::max(std::ldexp(1.0, exponent - 52), Limits::denorm_min());
  // A cost above that of a whole solution only has to stay above it.
  const double ceiling = std::min(2 * upper_bound, Limits::max() / 2);
  for (double& cost : graph.cost) cost = std::round(std::min(cost, ceiling) / unit) * unit;
}

}  // namespace tautomer::internal

#include "egraph/extract/lower_bound.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "egraph/extract/greedy.h"

namespace tautomer::internal {
namespace {

// The greatest one that is at most `value`. Sums of its multiples are exact.
double PowerOfTwo(double value) {
  using Limits = std::numeric_limits<double>;
  return std::ldexp(1.0, std::ilogb(std::clamp(value, Limits::min(), Limits::max())));
}

}  // namespace

LandmarkBound::LandmarkBound(const ChoiceGraph& graph, CostSplit known, double enough,
                             Effort& effort)
    : graph_(graph),
      solution_size_(1 + UsedClasses(graph, SelectByTreeCost(graph).nodes).size()),
      split_(std::move(known)) {
  FitShares(effort);
  if (split_.shares.empty()) {
    CutLandmarks(graph_, enough, split_, effort);
  } else {
    CutResidual(enough, effort);
  }
  best_ = split_;
}

void LandmarkBound::Refine(double enough, Effort& effort) {
  // The hotter, the more the shares move, but the further they stay from the best: by about the
  // temperature for each node of a solution.
  const double temperature =
      cooling_ * std::min(4 * (enough - best_.bound), best_.bound / 5) / solution_size_;
  if (!std::isnormal(temperature) || temperature < 0) return;
  cooling_ *= 0.8;
  AddLandmarks(effort);
  BalanceShares(temperature, effort);
  FitShares(effort);
  CutResidual(enough, effort);
  if (split_.bound > best_.bound) best_ = split_;
}

// Each cut frees at least one node, and where all residual costs differ, only one. So most of the
// cutting is done on costs that are rounded down.
void LandmarkBound::CutResidual(double enough, Effort& effort) {
  if (split_.bound < enough) {
    const double unit = PowerOfTwo((enough - split_.bound) / solution_size_ / 4);
    std::vector<double> remainders(graph_.node_count());
    for (uint32_t node = 0; node < graph_.node_count(); ++node) {
      remainders[node] = std::fmod(split_.residual[node], unit);
      split_.residual[node] -= remainders[node];
    }
    CutLandmarks(graph_, enough, split_, effort);
    for (uint32_t node = 0; node < graph_.node_count(); ++node)
      split_.residual[node] += remainders[node];
  }
  CutLandmarks(graph_, enough, split_, effort, /*max_steps=*/8 * graph_.size());
}

// The residual costs admit no further cut. With a part of each share given back they do, and
// rounding them at random leads to other cuts than the last time.
void LandmarkBound::AddLandmarks(Effort& effort) {
  constexpr double kRefund = 0.2;
  const double unit = PowerOfTwo(kRefund * best_.bound / solution_size_ / 2);
  CostSplit probe{.residual = split_.residual};
  for (uint32_t node = 0; node < graph_.node_count(); ++node) {
    double& cost = probe.residual[node];
    cost +=
        kRefund * (graph_.cost[node] - cost) + unit * random_() / (1.0 + std::minstd_rand::max());
    cost -= std::fmod(cost, unit);
  }
  CutLandmarks(graph_, kInfiniteCost, probe, effort);

  absl::flat_hash_set<absl::Span<const uint32_t>> unseen;
  for (size_t i = 0; i < probe.shares.size(); ++i) unseen.insert(probe.landmarks[i]);
  for (size_t i = 0; i < split_.shares.size(); ++i) unseen.erase(split_.landmarks[i]);
  for (size_t i = 0; i < probe.shares.size(); ++i) {
    if (unseen.contains(probe.landmarks[i])) split_.Add(probe.landmarks[i], 0);
  }
}

// Solves the covering problem of the landmarks with an entropy term, by iterative scaling. A node
// is used to the degree exp(-residual / temperature), and each landmark in turn changes its share
// until the degrees of its nodes add up to 1. Leaves the residual costs out of date.
void LandmarkBound::BalanceShares(double temperature, Effort& effort) {
  constexpr int kSweeps = 20;
  constexpr double kMaxExponent = 30;
  std::vector<double> degrees;
  degrees.reserve(split_.residual.size());
  for (const double residual : split_.residual) {
    degrees.push_back(std::exp(-std::min(residual / temperature, kMaxExponent)));
  }
  for (int sweep = 0; sweep < kSweeps && !effort.Exhausted(); ++sweep) {
    effort.Spend(split_.landmarks.values().size() / 8 + 2 * split_.shares.size());
    for (size_t i = 0; i < split_.shares.size(); ++i) {
      double& share = split_.shares[i];
      double sum = std::numeric_limits<double>::min();
      for (const uint32_t node : split_.landmarks[i]) sum += degrees[node];
      if (sum >= 1 && share == 0) continue;
      const double change = -temperature * std::log(sum);
      const double factor = change > -share ? 1 / sum : std::exp(-share / temperature);
      share = std::max(share + change, 0.0);
      for (const uint32_t node : split_.landmarks[i]) degrees[node] *= factor;
    }
  }
}

// Lowers the shares until they fit the costs, raises them until nothing is to spare, and drops the
// landmarks that are left without one. The bound is valid whatever the shares were.
void LandmarkBound::FitShares(Effort& effort) {
  effort.Spend(split_.landmarks.values().size() / 2 + graph_.node_count());
  CostSplit fitted{.residual = graph_.cost};
  const auto least = [&](size_t landmark) {
    double residual = kInfiniteCost;
    for (const uint32_t node : split_.landmarks[landmark])
      residual = std::min(residual, fitted.residual[node]);
    return residual;
  };
  const auto charge = [&](size_t landmark, double amount) {
    for (const uint32_t node : split_.landmarks[landmark]) fitted.residual[node] -= amount;
  };
  std::vector<double>& shares = split_.shares;
  for (size_t i = 0; i < shares.size(); ++i) charge(i, shares[i]);
  for (size_t i = 0; i < shares.size(); ++i) {
    const double refund = std::clamp(-least(i), 0.0, shares[i]);
    charge(i, -refund);
    shares[i] -= refund;
  }
  for (double& residual : fitted.residual) residual = std::max(residual, 0.0);
  for (size_t i = 0; i < shares.size(); ++i) {
    const double spare = least(i);
    charge(i, spare);
    if (shares[i] + spare > 0) fitted.Add(split_.landmarks[i], shares[i] + spare);
  }
  split_ = std::move(fitted);
}

}  // namespace tautomer::internal

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "egraph/extract/choice_graph.h"
#include "egraph/extract/effort.h"
#include "egraph/extract/incumbent.h"
#include "egraph/extract/lower_bound.h"
#include "egraph/extract/subproblem.h"

namespace tautomer::internal {

// An exact search that can stop at any time. Each branch is presolved, bounded by landmarks and
// rid of the nodes that the bound rules out; then it is split on whether a needed class takes a
// certain node. The branch with the lowest bound goes first, while memory allows.
class BranchAndBound {
 public:
  BranchAndBound(const ChoiceGraph& graph, Incumbent& incumbent);

  // Opens a branch, or refines the bound of the open one.
  void Step(Effort& effort);

  bool done() const { return !open_ && waiting_.empty() && dive_.empty(); }
  double LowerBound() const;
  // By node: what the bound of the whole graph leaves of its cost. Good solutions have little.
  const std::vector<double>& residual() const { return residual_; }

 private:
  // What the two sides of a split start from.
  struct Fork {
    size_t size() const;

    Subproblem problem;
    CostSplit split;
  };

  struct Branch {
    double bound = 0;
    uint64_t serial = 0;
    std::shared_ptr<const Fork> parent;
    std::vector<bool> banned;

    // The greatest goes first.
    bool operator<(const Branch& other) const {
      return bound != other.bound ? bound > other.bound : serial < other.serial;
    }
  };

  struct OpenBranch {
    Subproblem problem;
    double bound = 0;
    std::optional<LandmarkBound> landmarks;
  };

  void Open(const Branch& branch, Effort& effort);
  // Returns whether another round is likely to pay.
  bool Refine(Effort& effort);
  Selection OfferGuide(Effort& effort);
  void Split(const Selection& guide);
  void Push(Branch branch);
  Branch Pop();

  const ChoiceGraph& graph_;
  Incumbent& incumbent_;
  std::vector<double> residual_;
  bool has_split_ = false;
  std::optional<OpenBranch> open_;
  std::vector<Branch> waiting_;  // A heap.
  std::vector<Branch> dive_;     // A stack, for when `waiting_` is full.
  size_t stored_size_ = 0;
  uint64_t serial_ = 0;
};

}  // namespace tautomer::internal

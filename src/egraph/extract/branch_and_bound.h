#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "egraph/extract/choice_graph.h"
#include "egraph/extract/effort.h"
#include "egraph/extract/incumbent.h"
#include "egraph/extract/subproblem.h"

namespace tautomer::internal {

// An exact search that can stop at any time. Each branch is presolved, bounded by landmarks and
// rid of the nodes that the bound rules out; then it is split on whether a needed class takes a
// certain node. The branch with the lowest bound goes first, while memory allows.
class BranchAndBound {
 public:
  BranchAndBound(const ChoiceGraph& graph, Incumbent& incumbent);

  // Explores one branch.
  void Step(Effort& effort);

  bool done() const { return waiting_.empty() && dive_.empty(); }
  double LowerBound() const;

 private:
  struct Branch {
    double bound = 0;
    uint64_t serial = 0;
    std::shared_ptr<const Subproblem> parent;
    std::vector<bool> banned;

    // The greatest goes first.
    bool operator<(const Branch& other) const {
      return bound != other.bound ? bound > other.bound : serial < other.serial;
    }
  };

  void Push(Branch branch);
  Branch Pop();
  void Split(Subproblem problem, double bound, std::vector<bool> banned, const Selection& guide);

  const ChoiceGraph& graph_;
  Incumbent& incumbent_;
  std::vector<Branch> waiting_;  // A heap.
  std::vector<Branch> dive_;     // A stack, for when `waiting_` is full.
  size_t stored_size_ = 0;
  uint64_t serial_ = 0;
};

}  // namespace tautomer::internal

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "tautomer/egraph/egraph.h"
#include "tautomer/egraph/id.h"
#include "tautomer/egraph/term.h"

namespace tautomer::egraph {

// Classes, priced nodes and roots, as plain data. A solution chooses one node for each root and for
// each child of a chosen node, without a cycle, and pays for each chosen node once.
class ExtractionProblem {
 public:
  // The problem of an e-graph, with the same class and node ids, and no roots yet.
  // Roots must be canonical.
  static ExtractionProblem FromEGraph(const EGraph& egraph, absl::FunctionRef<double(NodeId)> cost);

  // Classes and nodes are numbered from zero in the order of these calls. A class may stay empty.
  ClassId AddClass() { return ClassId{class_count_++}; }
  // A node of infinite cost is never chosen.
  NodeId AddNode(ClassId owner, double cost, absl::Span<const ClassId> children);
  void AddRoot(ClassId root) { roots_.push_back(root); }
  void ClearRoots() { roots_.clear(); }

  size_t class_count() const { return class_count_; }
  size_t node_count() const { return owners_.size(); }
  ClassId class_of(NodeId node) const { return owners_[Index(node)]; }
  double cost(NodeId node) const { return costs_[Index(node)]; }
  absl::Span<const ClassId> children(NodeId node) const {
    const size_t begin = child_offsets_[Index(node)];
    return {children_.data() + begin, child_offsets_[Index(node) + 1] - begin};
  }
  absl::Span<const ClassId> roots() const { return roots_; }

 private:
  uint32_t class_count_ = 0;
  std::vector<ClassId> owners_;
  std::vector<double> costs_;
  std::vector<size_t> child_offsets_ = {0};
  std::vector<ClassId> children_;
  std::vector<ClassId> roots_;
};

enum class Extractor {
  kExact,      // Searches for the cheapest DAG, and is never worse than kGreedyDag.
  kGreedyDag,  // Gives each class, bottom up, the node whose own DAG is cheapest.
  kTree,       // Minimizes the cost of the tree, in which a shared node is paid at every use.
};

struct ExtractOptions {
  // Past this the best solution so far is returned. One near-linear pass always runs to find one.
  absl::Time deadline = absl::InfiniteFuture();
  // The partial solutions that kExact keeps at a time. Beyond that it drops the least promising.
  size_t max_states = 16'384;
  Extractor extractor = Extractor::kExact;
  // Where that many are too few for a proof, kExact goes on to search for this many elementary
  // steps, of about 10 ns each. The largest value leaves it to the deadline.
  uint64_t search_steps = 200'000'000;
  // Whether kExact gives each of its methods only a short try, which proves most graphs.
  bool brief = false;
};

struct Extraction {
  // By class; set for the classes that the solution uses.
  std::vector<std::optional<NodeId>> choices;
  // The sum over the chosen nodes.
  double cost = 0;
  // No solution costs less.
  double lower_bound = 0;
  // Whether the solution is known to be optimal.
  bool proven = false;
};

// Finds a cheap solution, the same on every run unless the deadline is reached. Ties go to earlier
// nodes. Fails if a cost is negative or NaN, an id is out of range, or a root has no finite term.
absl::StatusOr<Extraction> Extract(const ExtractionProblem& problem,
                                   const ExtractOptions& options = {});

// The term that a solution of ExtractionProblem::FromEGraph chooses for one of its roots.
Term ChosenTerm(const EGraph& egraph, const Extraction& extraction, ClassId root);

}  // namespace tautomer::egraph

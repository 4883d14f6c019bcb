#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "tautomer/egraph/analysis.h"
#include "tautomer/egraph/id.h"

namespace tautomer::internal {
class EGraphCore;
}  // namespace tautomer::internal

namespace tautomer::egraph {

class Term;

// Whether an e-graph records the reason for each merge, which Explain needs.
enum class Explanations { kOff, kOn };

// A copy, in ascending order, so the e-graph may change while it is being read.
using NodeList = absl::InlinedVector<NodeId, 12>;

// A set of terms, closed under congruence and partitioned into classes of equal terms.
//
//   EGraph egraph;
//   ClassId x = egraph.Add(kX, {}), y = egraph.Add(kY, {});
//   ClassId fx = egraph.Add(kF, {x}), fy = egraph.Add(kF, {y});
//   egraph.Union(x, y);
//   egraph.Rebuild();  // Now Find(fx) == Find(fy).
//
// Ids stay valid for the life of the e-graph, and any method takes ids that are not canonical.
// Const methods may run on several threads at once.
class EGraph {
 public:
  // `analysis`, if any, must outlive the e-graph.
  explicit EGraph(Analysis* analysis = nullptr, Explanations explanations = Explanations::kOff);
  EGraph(EGraph&&) noexcept;
  EGraph& operator=(EGraph&&) noexcept;
  ~EGraph();

  // Returns the canonical class of the node, which is added in a class of its own if it is new.
  // A new node and its class get the same index: class_id_limit() before the call.
  ClassId Add(OpId op, absl::Span<const ClassId> children);
  // Adds all nodes of a term that is not empty, and returns the class of its root.
  ClassId Add(const Term& term);

  // Returns the canonical class of the node. May miss it between a Union and the next Rebuild.
  std::optional<ClassId> Lookup(OpId op, absl::Span<const ClassId> children) const;
  std::optional<ClassId> Lookup(const Term& term) const;

  // Returns the id that stands for all classes merged with `id`.
  ClassId Find(ClassId id) const;

  // Merges two classes. Returns false if they were one already.
  bool Union(ClassId a, ClassId b);

  // Restores congruence and the analysis, in time proportional to what changed. Of nodes that have
  // become identical, the oldest stays and the others are no longer listed or counted.
  void Rebuild();

  OpId op(NodeId node) const;
  // Canonical after Rebuild. The span stays valid for the life of the e-graph.
  absl::Span<const ClassId> children(NodeId node) const;
  ClassId class_of(NodeId node) const;

  // The members of a class.
  NodeList nodes(ClassId id) const;
  // The nodes that have the class as a child, each once.
  NodeList parents(ClassId id) const;
  // The canonical classes, ascending.
  std::vector<ClassId> classes() const;

  size_t node_count() const;
  size_t class_count() const;
  // One more than the largest index of any class or node.
  size_t class_id_limit() const;
  // The bytes that the e-graph occupies, without the data of its analysis.
  size_t memory_bytes() const;

 private:
  friend class internal::EGraphCore;

  std::unique_ptr<internal::EGraphCore> core_;
};

}  // namespace tautomer::egraph

// What the back ends' marks and repairs have in common.
#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/string_view.h"
#include "cost/lowering.h"
#include "ir/copier.h"

namespace tautomer::internal {

// Whether there is a node, and it applies one of these operators, opaque or not.
bool Is(const Node* node, std::initializer_list<absl::string_view> ops);

// The producer of `value` once clones, and views that stand for no view in ATen, have been dropped.
const Node* Behind(const Graph& graph, ValueId value);

// `graph`, in which just these nodes are pinned.
absl::StatusOr<Graph> WithPins(const Graph& graph, const absl::flat_hash_set<const Node*>& pinned);

// Copies a graph with repairs. A value is of the new graph unless its name says `old`.
class Mender : public GraphCopier {
 public:
  explicit Mender(const Graph& old) : GraphCopier(old), old_(old) {}

  std::vector<ValueId> OperandsOf(const Node& old);
  // Appends a node that descends from `old`.
  ValueId Insert(const Node& old, const char* op, ValueId operand, const Type& type,
                 Attributes attributes = {});
  ValueId View(const Node& old, ValueId operand, Shape shape);
  void Report(const Node& old, const char* fault);

  absl::StatusOr<Repaired> Result() &&;

 private:
  const Graph& old_;
  std::vector<Repair> repairs_;
};

// `shape` with unit axes in front, so that it has at least that rank.
Shape WithRank(Shape shape, int rank);

}  // namespace tautomer::internal

// Builds a graph from parts of another, and new nodes between them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "tautomer/graph.h"

namespace tautomer::internal {

// A value is of the new graph unless its name says `old`. Finish reports the first error.
class GraphCopier {
 public:
  explicit GraphCopier(const Graph& old);

  const Graph& graph() const { return new_; }

  // The copy of a value. One that no copied node computes becomes a constant or an input.
  ValueId Read(ValueId old);
  // Appends a node of the old graph, which reads `operands`. Its results are what Read gives from
  // now on, and keep their names the first time.
  void Copy(Node old_node, std::vector<ValueId> operands);
  // The same, on the copies of its own operands.
  void Copy(const Node& old_node);
  // Appends a new node. Its result has the name `name`, or one like it if the new graph has that.
  ValueId Add(Node node, const Type& type, const std::string& name);
  ValueId AddConstant(const Type& type, std::shared_ptr<const TensorLoader> data,
                      const std::string& name);
  ValueId AddInput(const std::string& name, const Type& type) {
    return Checked(new_.AddInput(name, type));
  }
  // Has the copy of a result take a fresh name, which leaves its own for another value.
  void Rename(ValueId old) { renamed_.insert(old); }
  void Replace(ValueId old, ValueId value) { values_[old] = value; }
  // A name like `stem` that neither graph has.
  std::string FreshName(const std::string& stem);

  absl::StatusOr<Graph> Finish(absl::Span<const ValueId> outputs,
                               std::shared_ptr<const Source> source) &&;
  // With the old graph's outputs and source.
  absl::StatusOr<Graph> Finish() &&;

 private:
  ValueId Checked(const absl::StatusOr<ValueId>& value);
  std::vector<ValueId> Append(Node node, std::vector<Value> results);

  const Graph& old_;
  Graph new_;
  absl::flat_hash_map<ValueId, ValueId> values_;
  absl::flat_hash_set<ValueId> renamed_;
  int64_t fresh_names_ = 0;
  absl::Status status_;
};

}  // namespace tautomer::internal

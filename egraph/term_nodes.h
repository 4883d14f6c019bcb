#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tautomer/egraph/term.h"

// Conversions between a Term and other graphs of nodes.

namespace tautomer::internal {

// Computes `fold(op, values_of_children)` for each node and returns the value of the root, or
// nothing if the term is empty or `fold` returns nothing.
template <typename Value, typename Fold>
std::optional<Value> FoldTerm(const egraph::Term& term, Fold fold) {
  std::vector<Value> values;
  std::vector<Value> operands;
  for (uint32_t position = 0; position < term.size(); ++position) {
    operands.clear();
    for (const uint32_t child : term.children(position)) operands.push_back(values[child]);
    const std::optional<Value> value = fold(term.op(position), operands);
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  if (values.empty()) return std::nullopt;
  return values.back();
}

// Copies what `root` reaches in an acyclic graph.
template <typename Id, typename OpOf, typename ChildrenOf>
egraph::Term CollectTerm(Id root, OpOf op_of, ChildrenOf children_of) {
  egraph::Term term;
  absl::flat_hash_map<Id, uint32_t> positions;
  std::vector<uint32_t> operands;
  for (std::vector<Id> stack = {root}; !stack.empty();) {
    const Id id = stack.back();
    const auto children = children_of(id);
    operands.clear();
    for (const Id child : children) {
      const auto known = positions.find(child);
      if (known == positions.end()) {
        stack.push_back(child);
      } else {
        operands.push_back(known->second);
      }
    }
    if (operands.size() < children.size()) continue;
    if (!positions.contains(id)) positions[id] = term.Add(op_of(id), operands);
    stack.pop_back();
  }
  return term;
}

}  // namespace tautomer::internal

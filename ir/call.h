// An operator applied to types: a node without a graph around it.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tautomer/graph.h"

namespace tautomer::internal {

struct Call {
  std::string op;
  Attributes attributes;
  std::vector<Type> operands;
  std::vector<Type> results;

  const Type& result() const { return results.front(); }
  // Operands first, then results.
  const Type& tensor(size_t i) const {
    return i < operands.size() ? operands[i] : results[i - operands.size()];
  }

  friend bool operator==(const Call&, const Call&) = default;
  template <typename H>
  friend H AbslHashValue(H hash, const Call& call) {
    return H::combine(std::move(hash), call.op, call.attributes, call.operands, call.results);
  }
};

inline Call CallOf(const Graph& graph, const Node& node) {
  Call call{node.op, node.attributes};
  for (ValueId operand : node.operands) call.operands.push_back(graph.type(operand));
  for (ValueId result : node.results) call.results.push_back(graph.type(result));
  return call;
}

}  // namespace tautomer::internal

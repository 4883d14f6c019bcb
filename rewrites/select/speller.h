// The calls by which an e-node may be written, and what each costs.
#pragma once

#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "absl/container/node_hash_map.h"
#include "cost/cost_model.h"
#include "rewrites/rewriter.h"

namespace tautomer::internal {

// An operator that is to be written, with all that its kernel depends on besides shapes.
struct KernelRequest {
  OpId op;
  Provenance from;
  OperandOrigins operands;
  std::optional<Fusion> fusion;
  // The back end forms it from other nodes, so the graph's dialect need not have it.
  bool implied = false;
};

// One way to write an operator, and where that runs.
struct PricedCall {
  const Call* call;
  Assignment on;
  // The input graph has this very call.
  bool original = false;
  // The format's name for it, if the assignment depends on that.
  const std::string* spelling = nullptr;
};
using PricedCalls = absl::InlinedVector<PricedCall, 4>;

// Every call is proposed by shape alone, and then checked to stand for the requested operator.
// Only legal ones are returned, those that are most like the input's first.
class Speller {
 public:
  Speller(const Graph& graph, Rewriter& rewriter);

  // Whatever the shapes around it.
  PricedCalls Unconstrained(const KernelRequest& request);
  // Those in which tensor number `tensor` has that shape, or one close to it.
  PricedCalls Fitting(const KernelRequest& request, int tensor, const Shape& shape);
  // Those of a move that have both shapes.
  PricedCalls Between(const KernelRequest& move, const Shape& operand, const Shape& result);

  // These two are for the nodes around a quantized kernel, which need no kernel of their own.
  bool CanWrite(const Term& term);
  // The call whose result has that shape, if there is one, and else another.
  const Call& WithResultShape(const Term& term, const Shape& shape);

 private:
  using Calls = std::vector<const Call*>;
  struct CallFacts {
    Work work;
    // Whether the dialect has it, by whether the back end preserves it.
    std::optional<bool> writable[2];
  };

  const Calls& Proposals(OpId op, const Call* exemplar);
  const Calls& Proposals(OpId op, int tensor, const Shape& shape);
  // Adds `call` and its special spellings, as far as they stand for `op`.
  void Propose(OpId op, const Call& call, Calls& calls);
  void AddLegal(const KernelRequest& request, const Calls& calls, PricedCalls& legal);
  // Nothing if it is not legal. With `as_before` it keeps the spelling of its origin, if it can.
  std::optional<PricedCall> Priced(const KernelRequest& request, const Call* call, bool as_before);
  const std::string& SpellingOf(const Call* call, const std::string& preferred);
  CallFacts& FactsOf(const Call* call);
  bool InDialect(const Call* call, bool preserved);

  const Graph& graph_;
  const CostModel& model_;
  const CostModel* lowering_;
  Language& language_;
  // The operators that the input leaves to the fallback or a later device, with their element
  // types.
  absl::flat_hash_set<std::pair<std::string, DType>> used_;
  absl::node_hash_map<std::pair<OpId, const Call*>, Calls> by_exemplar_;
  absl::node_hash_map<std::tuple<OpId, int, Shape>, Calls> by_shape_;
  absl::node_hash_map<const Call*, CallFacts> facts_;
  absl::node_hash_map<std::pair<const Call*, std::string>, std::string> spellings_;
};

}  // namespace tautomer::internal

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
struct Subject {
  OpId op;
  Provenance from;
  ConstantOperands constants;
  std::optional<Fusion> fusion;
  // The back end forms it from other nodes, so the graph's dialect need not have it.
  bool implied = false;
};

struct Spelling {
  const Call* call;
  // Null for a call that runs at the fallback's rates.
  const Kernel* kernel;
  double cost;
  // The input graph has this very call.
  bool original;
};
using Spellings = absl::InlinedVector<Spelling, 4>;

// Every spelling is proposed by shape alone, and then checked to stand for the subject's operator.
// Only legal ones are returned, those that are most like the input's first.
class Speller {
 public:
  Speller(const Graph& graph, Rewriter& rewriter);

  // Whatever the shapes around it.
  Spellings Unconstrained(const Subject& subject);
  // Those in which tensor number `tensor` has that shape, or one close to it.
  Spellings Fitting(const Subject& subject, int tensor, const Shape& shape);
  // Those of a move that have both shapes.
  Spellings Between(const Subject& move, const Shape& operand, const Shape& result);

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
  void AddLegal(const Subject& subject, const Calls& calls, Spellings& spellings);
  CallFacts& FactsOf(const Call* call);
  bool InDialect(const Call* call, bool preserved);

  const Graph& graph_;
  const CostModel& model_;
  Language& language_;
  // Each operator of the input, with the element types that it is used on.
  absl::flat_hash_set<std::pair<std::string, DType>> used_;
  absl::node_hash_map<std::pair<OpId, const Call*>, Calls> by_exemplar_;
  absl::node_hash_map<std::tuple<OpId, int, Shape>, Calls> by_shape_;
  absl::node_hash_map<const Call*, CallFacts> facts_;
};

}  // namespace tautomer::internal

// Runs a whole graph in the reference interpreter.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "tautomer/graph.h"

namespace tautomer::internal {

// The interpreter refuses a value with more elements, at 8 bytes or more for each.
inline constexpr int64_t kMaxInterpretedElements = int64_t{1} << 28;

struct ExecuteOptions {
  // The graph's symbols, each with the size to run at as its example. Empty for the graph's own.
  std::vector<Symbol> symbols;
  // Lets random data serve as indices, by taking them modulo the extent that they index.
  bool wrap_indices = false;
  // For StandIn.
  std::map<std::string, std::string> axis_signatures;
  uint64_t seed = 0;
  absl::Time deadline = absl::InfiniteFuture();
  // A small change in an operand of a stand-in changes its results only a little.
  bool smooth_stand_ins = false;
  // Computes in f64 what the graph computes in f32, from inputs and constants that round to the
  // given ones. So the distance from this result shows how well the graph is conditioned, too.
  bool in_float64 = false;
};

struct ExecutedEffect {
  const Node* node;
  std::vector<Tensor> operands;
};

struct Execution {
  std::vector<Tensor> outputs;
  std::vector<ExecutedEffect> effects;
  // The operators that had a stand-in.
  std::set<std::string> stand_ins;
  // What becomes of a NaN in a quantize is undefined, so rewrites need not preserve it.
  bool quantized_nan = false;
};

// `type` at the sizes of `symbols`, or ResourceExhausted if it is too large to interpret.
absl::StatusOr<Type> SizedType(const Type& type, absl::Span<const Symbol> symbols);

// An error names the node. A constant that cannot be loaded gives DataLoss.
absl::StatusOr<Execution> Execute(const Graph& graph, absl::Span<const Tensor> inputs,
                                  const ExecuteOptions& options = {});

}  // namespace tautomer::internal

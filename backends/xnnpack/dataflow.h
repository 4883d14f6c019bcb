// A graph as ExecuTorch's XNNPACK passes look at it.
#pragma once

#include <vector>

#include "absl/container/inlined_vector.h"
#include "backends/mender.h"
#include "tautomer/graph.h"

namespace tautomer::internal::xnnpack {

inline bool IsDequantize(const Node* node) {
  return Is(node, {"dequantize", "dequantize_dynamic"});
}
inline bool IsQuantize(const Node* node) { return Is(node, {"quantize", "quantize_dynamic"}); }
// Those that FuseActivationPass takes into the node before them.
inline bool IsActivation(const Node* node) { return Is(node, {"relu", "hardtanh"}); }
// Those whose second operand the partitioner wants for a weight.
bool HasWeight(const Graph& graph, const Node& node);

class Dataflow {
 public:
  explicit Dataflow(const Graph& graph);

  // Each node once. Null stands for the graph's outputs.
  absl::Span<const Node* const> Readers(ValueId value) const { return readers_[Index(value)]; }
  // The only node that reads the first result of `node`, or null.
  const Node* SoleReader(const Node& node) const;
  // The quantize that only `core` leads to, through an activation that its kernel takes, or null.
  const Node* QuantizeAfter(const Node& core) const;
  // Whether the runtime takes the dequantize of a product's second operand into the product.
  bool MultipliesCodes(const Node& node) const;
  // The first node after a chain that quantizes at run time, which `node` is a part of.
  const Node* AfterDynamicChain(const Node& node) const;
  // Whether a delegate may hold the value as NHWC.
  bool MayBeChannelsLast(ValueId value) const { return channels_last_[Index(value)]; }

 private:
  const Graph& graph_;
  std::vector<absl::InlinedVector<const Node*, 2>> readers_;
  std::vector<bool> channels_last_;
};

// Whether the delegate runs the node on NHWC, whatever its operand is.
bool RunsChannelsLast(const Node& node);

}  // namespace tautomer::internal::xnnpack

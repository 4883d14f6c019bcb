#include "backends/xnnpack/dataflow.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "ir/notes.h"
#include "ir/quantization.h"
#include "ir/source.h"

namespace tautomer::internal::xnnpack {

bool HasWeight(const Graph& graph, const Node& node) {
  return node.operands.size() > 1 &&
         (Is(&node, {"conv", "linear", "mm", "addmm"}) ||
          (Is(&node, {"matmul"}) && graph.type(node.operands[1]).rank() == 2));
}

bool RunsChannelsLast(const Node& node) {
  return Is(&node, {"conv", "max_pool", "avg_pool", "adaptive_avg_pool", "resize", "batch_norm",
                    "prelu", "mean", "amax"});
}

Dataflow::Dataflow(const Graph& graph)
    : graph_(graph), readers_(graph.values().size()), channels_last_(readers_.size()) {
  const auto add = [&](ValueId value, const Node* reader) {
    auto& readers = readers_[Index(value)];
    if (readers.empty() || readers.back() != reader) readers.push_back(reader);
  };
  const bool hidden = graph.source()->has_channels_last();
  for (ValueId input : graph.inputs()) {
    channels_last_[Index(input)] = hidden && graph.type(input).rank() == 4;
  }
  for (const Node& node : graph.nodes()) {
    bool last = hidden || RunsChannelsLast(node);
    for (ValueId operand : node.operands) {
      add(operand, &node);
      last |= MayBeChannelsLast(operand);
    }
    // These take NCHW, or are never in a delegate.
    last &= !Is(&node, {"view", "linear", "matmul", "layer_norm"}) || IsDropped(graph, node);
    for (ValueId result : node.results) {
      channels_last_[Index(result)] = last && graph.type(result).rank() == 4;
    }
  }
  for (ValueId output : graph.outputs()) add(output, nullptr);
}

const Node* Dataflow::SoleReader(const Node& node) const {
  return node.results.empty() || Readers(node.results[0]).size() != 1 ? nullptr
                                                                      : Readers(node.results[0])[0];
}

const Node* Dataflow::QuantizeAfter(const Node& core) const {
  const Node* reader = SoleReader(core);
  if (HasWeight(graph_, core) ? IsActivation(reader) : Is(&core, {"add"}) && Is(reader, {"relu"})) {
    reader = SoleReader(*reader);
  }
  return IsQuantize(reader) ? reader : nullptr;
}

bool Dataflow::MultipliesCodes(const Node& node) const {
  if (node.op != "bmm" || node.operands[0] == node.operands[1]) return false;
  const Node* dequantize = Behind(graph_, node.operands[1]);
  return dequantize != nullptr && dequantize->op == "dequantize" &&
         dequantize->operands.size() == 1 && dequantize->attributes.GetInt("zero_point") == 0 &&
         SoleReader(*dequantize) != nullptr;
}

const Node* Dataflow::AfterDynamicChain(const Node& node) const {
  const Node* next = &node;
  while (Is(next, {"choose_qparams", "quantize_dynamic", "dequantize_dynamic"})) {
    const absl::Span<const Node* const> readers = Readers(next->results[0]);
    next = readers.empty() ? nullptr : readers[0];
  }
  return next;
}

}  // namespace tautomer::internal::xnnpack

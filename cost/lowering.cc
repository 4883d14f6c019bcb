#include "cost/lowering.h"

#include <utility>

#include "ir/source.h"
#include "ir/status.h"

namespace tautomer::internal {

const Lowering* LoweringOf(const Graph& graph, const Backend& backend) {
  const bool ahead =
      graph.stage() == Stage::kBeforeBackend && graph.source() && graph.source()->is_lowered();
  return ahead && backend.lowering != nullptr && backend.lowering->repair != nullptr
             ? backend.lowering
             : nullptr;
}

absl::StatusOr<Graph> Marked(const Graph& graph, const Backend& backend) {
  const Lowering* lowering = LoweringOf(graph, backend);
  return lowering == nullptr ? graph : lowering->mark(graph, backend.lowering_is_certain);
}

absl::StatusOr<Graph> Legalized(Graph graph, const Graph& input, const Backend& backend) {
  if (const auto source = graph.source()) {
    ASSIGN_OR_RETURN(graph, source->Legalize(std::move(graph)));
  }
  const Lowering* lowering = LoweringOf(graph, backend);
  if (lowering == nullptr) return graph;
  ASSIGN_OR_RETURN(Repaired repaired, lowering->repair(graph, input, backend.lowering_is_certain));
  return std::move(repaired.graph);
}

}  // namespace tautomer::internal

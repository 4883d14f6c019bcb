// Which device of a target runs a node, on which kernel, and at what cost.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "cost/backend.h"
#include "cost/fusion.h"
#include "cost/usage.h"

namespace tautomer::internal {

struct Assignment {
  // Null if no device runs the node. It then counts as on the last, at the fallback's rates.
  const Kernel* kernel = nullptr;
  int device = 0;
  double cost = 0;
};

// The graph's symbols, with their typical sizes as their examples.
std::vector<Symbol> PricedSymbols(const Graph& graph);

// A profile, applied to the stage and the symbols of one graph.
class CostModel {
 public:
  // Both arguments must outlive the model.
  CostModel(const Backend& backend, const Graph& graph);

  // The first device.
  const Backend& backend() const { return *devices_.front(); }
  // The last, which holds the inputs and the outputs.
  int host() const { return static_cast<int>(devices_.size()) - 1; }
  // The model of the back end whose passes may see the graph, if any. It says which groups become
  // integer kernels, and what it forbids holds here too.
  const CostModel* lowering() const { return lowering_.get(); }
  bool before_backend() const { return stage_ == Stage::kBeforeBackend; }
  absl::Span<const Symbol> symbols() const { return symbols_; }

  // Whether movement of such codes is written between a dequantize and a quantize.
  bool Wraps(DType codes) const;

  // The first device's rows for an operator, of both stages.
  absl::Span<const Kernel> KernelsFor(absl::string_view op) const;
  bool InStage(const Kernel& kernel) const { return kernel.stage.value_or(stage_) == stage_; }
  // Whether any of those in this stage is a kernel.
  bool Lists(absl::string_view op) const;
  // Whether any of them depends on Usage::spelling.
  bool AsksForSpelling(absl::string_view op) const;

  // The one judge of whether a node is legal, and of what it costs.
  Assignment Assign(const Usage& usage) const;
  // For movement, which runs alone or between a dequantize and a quantize.
  Assignment AssignMovement(const Call& call, absl::string_view spelling = "") const;
  double PriceOfCrossing(int from, int to, const Type& type) const;

  // What goes wrong with the node on this target, or null.
  const char* Forbids(const Usage& usage) const;
  // For a node that the first device does not run.
  std::string WhyUnsupported(const Usage& usage) const;

 private:
  CostModel(const Backend& backend, Stage stage, absl::Span<const Symbol> symbols);

  // The first condition that the node does not meet, or null.
  const char* Objection(const Usage& usage, const Kernel& kernel) const;
  bool LayoutFits(const Usage& usage, const Kernel& kernel) const;
  bool AxisFits(const Usage& usage, AxisPlace place) const;
  double Price(const Usage& usage, const Rates& rates) const;

  // Inside a back end there is no other device.
  std::vector<const Backend*> devices_;
  Stage stage_;
  std::vector<Symbol> symbols_;
  std::shared_ptr<const CostModel> lowering_;
};

// OutOfRange for a price, or a sum of prices, that a profile should not have given.
absl::Status CheckCost(double cost);

}  // namespace tautomer::internal

// Which kernel of a back end runs a node, and at what cost.
#pragma once

#include <string>

#include "absl/types/span.h"
#include "cost/backend.h"
#include "cost/fusion.h"
#include "cost/work.h"
#include "ir/axes/move.h"
#include "ir/call.h"

namespace tautomer::internal {

// A node, as far as its cost depends on it.
struct Usage {
  const Call& call;
  const Work& work;
  ConstantOperands constants = {};
  // Set if the call is the core of a quantized group.
  const Fusion* fusion = nullptr;
};

// A profile, applied to the stage and the symbols of one graph.
class CostModel {
 public:
  // Both arguments must outlive the model.
  CostModel(const Backend& backend, const Graph& graph)
      : backend_(backend), stage_(graph.stage()), symbols_(graph.symbols()) {}

  const Backend& backend() const { return backend_; }
  bool before_backend() const { return stage_ == Stage::kBeforeBackend; }
  absl::Span<const Symbol> symbols() const { return symbols_; }

  // Whether movement of such codes is written between a dequantize and a quantize.
  bool Wraps(DType codes) const;

  // The rows for an operator, of both stages.
  absl::Span<const Kernel> KernelsFor(absl::string_view op) const;
  bool InStage(const Kernel& kernel) const { return kernel.stage.value_or(stage_) == stage_; }
  // Whether any row of this stage names the operator.
  bool Lists(absl::string_view op) const;

  // Null if no kernel runs the node.
  const Kernel* Find(const Usage& usage) const;
  // For a node that no kernel runs.
  std::string WhyUnsupported(const Usage& usage) const;

  // At the fallback's rates if `kernel` is null.
  double Price(const Usage& usage, const Kernel* kernel) const;
  // On the kernel that runs the call, alone or between a dequantize and a quantize.
  double PriceOfMovement(const Call& call) const;
  // As if the back end had no kernel for it.
  double PriceOfFallback(const Call& call) const;

 private:
  // The first condition that the node does not meet, or null.
  const char* Objection(const Usage& usage, const Kernel& kernel) const;
  bool LayoutFits(const Usage& usage, const Kernel& kernel) const;
  bool AxisFits(const Usage& usage, AxisPlace place) const;

  const Backend& backend_;
  Stage stage_;
  absl::Span<const Symbol> symbols_;
};

// OutOfRange for a price, or a sum of prices, that a profile should not have given.
absl::Status CheckCost(double cost);

}  // namespace tautomer::internal

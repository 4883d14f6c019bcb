#include "optimizer/workspace.h"

#include <algorithm>

#include "cost/cost_model.h"
#include "ir/shape.h"

namespace tautomer::internal {
namespace {

constexpr double kMostExtraCost = 0.02;

double LargestTransposed(const Graph& graph) {
  const std::vector<Symbol> symbols = PricedSymbols(graph);
  int64_t bytes = 0;
  for (const Node& node : graph.nodes()) {
    if (node.op == "permute")
      bytes = std::max(bytes, ExampleBytes(graph.type(node.results[0]), symbols));
  }
  return static_cast<double>(bytes);
}

}  // namespace

std::optional<Backend> FrugalBackend(const Graph& input, const Optimized& cheapest,
                                     const Backend& backend) {
  if (input.stage() != Stage::kInsideBackend || backend.next == nullptr) return std::nullopt;
  const double largest = LargestTransposed(cheapest.graph);
  if (largest <= LargestTransposed(input)) return std::nullopt;
  Backend frugal = backend;
  for (Kernel& kernel : frugal.kernels["permute"])
    kernel.rates.byte += kMostExtraCost * cheapest.report.cost_after / largest;
  return frugal;
}

bool IsWorthItsCost(const Optimized& frugal, const Graph& input, const Optimized& cheapest) {
  return frugal.report.cost_after <= (1 + kMostExtraCost) * cheapest.report.cost_after &&
         frugal.report.unsupported.size() <= cheapest.report.unsupported.size() &&
         LargestTransposed(frugal.graph) <= LargestTransposed(input);
}

}  // namespace tautomer::internal

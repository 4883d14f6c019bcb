// How a compiler uses Tautomer: build a graph, optimize it for a back end, walk the result.
//
//   driver [MODEL]
#include <tautomer/io.h>
#include <tautomer/optimize.h>
#include <tautomer/verify.h>

#include <cstdlib>
#include <iostream>
#include <utility>

namespace {

template <typename T>
T OrExit(absl::StatusOr<T> result) {
  if (result.ok()) return *std::move(result);
  std::cerr << result.status().message() << '\n';
  std::exit(EXIT_FAILURE);
}

// NHWC -> NCHW -> relu -> NHWC
tautomer::Graph BuildGraph() {
  using tautomer::Ints;
  tautomer::Graph graph;
  auto x = OrExit(graph.AddInput("x", {tautomer::DType::kFloat32, {1, 32, 32, 8}}));
  x = OrExit(graph.Add("permute", {x}, {{"dims", Ints{0, 3, 1, 2}}}));
  x = OrExit(graph.Add("relu", {x}));
  x = OrExit(graph.Add("permute", {x}, {{"dims", Ints{0, 2, 3, 1}}}));
  graph.AddOutput(x).IgnoreError();
  return graph;
}

}  // namespace

int main(int argc, char** argv) {
  const tautomer::Graph graph = argc > 1 ? OrExit(tautomer::ReadGraph(argv[1])) : BuildGraph();

  tautomer::Options options;
  options.profile = OrExit(tautomer::Profile::Load("portable"));
  const auto [optimized, report] = OrExit(tautomer::Optimize(graph, options));

  for (const tautomer::Node& node : optimized.nodes()) std::cout << node.op << '\n';
  std::cerr << "cost " << report.cost_before << " -> " << report.cost_after << '\n';
  return OrExit(tautomer::Verify(graph, optimized)).identical() ? EXIT_SUCCESS : EXIT_FAILURE;
}

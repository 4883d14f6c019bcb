// Runs a workload and prints the final numbers of nodes and classes.

#include <iostream>

#include "egraph/workload.h"
#include "tautomer/egraph/run.h"

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: saturate WORKLOAD\n";
    return 2;
  }
  tautomer::bench::Workload workload;
  if (const absl::Status status = workload.Load(argv[1]); !status.ok()) {
    std::cerr << status.message() << '\n';
    return 1;
  }
  tautomer::egraph::EGraph& egraph = workload.egraph();
  Run(egraph, workload.rules(), {.max_iterations = workload.iterations()});
  std::cout << egraph.node_count() << ' ' << egraph.class_count() << '\n';
}

// Runs a workload and prints the final numbers of nodes and classes.

#include <iostream>

#include "absl/strings/numbers.h"
#include "egraph/workload.h"
#include "tautomer/egraph/run.h"

int main(int argc, char** argv) {
  size_t threads = 0;
  if (argc != 2 && (argc != 3 || !absl::SimpleAtoi(argv[2], &threads))) {
    std::cerr << "usage: saturate WORKLOAD [SEARCH_THREADS]\n";
    return 2;
  }
  tautomer::bench::Workload workload;
  if (const absl::Status status = workload.Load(argv[1]); !status.ok()) {
    std::cerr << status.message() << '\n';
    return 1;
  }
  tautomer::egraph::EGraph& egraph = workload.egraph();
  Run(egraph, workload.rules(), {.max_iterations = workload.iterations()},
      {.search_threads = threads});
  std::cout << egraph.node_count() << ' ' << egraph.class_count() << '\n';
}

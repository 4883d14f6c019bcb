// Writes the property tests' random graphs as `<seed>.onnx`, apart from those that ONNX cannot
// express.
#include <cstdint>
#include <iostream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "formats/onnx/onnx.h"
#include "property/random_graph.h"

int main(int argc, char** argv) {
  uint64_t count = 0;
  if (argc != 3 || !absl::SimpleAtoi(argv[2], &count)) {
    std::cerr << "usage: write_random_models FOLDER COUNT\n";
    return 2;
  }
  for (uint64_t seed = 0; seed < count; ++seed) {
    const absl::Status status = tautomer::internal::onnx::Write(
        tautomer::testing::RandomGraph(seed), absl::StrCat(argv[1], "/", seed, ".onnx"));
    if (!status.ok()) std::cout << seed << ": " << status.message() << "\n";
  }
  return 0;
}

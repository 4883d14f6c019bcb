// The input is a .tg file.
#include "tautomer/text.h"

#include "exercise.h"

namespace tautomer::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (const absl::StatusOr<Graph> graph = ParseGraph(AsText(data, size)); graph.ok()) {
    Exercise(*graph, size);
  }
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  return MutateWords(data, size, max_size, seed);
}

}  // namespace tautomer::fuzz

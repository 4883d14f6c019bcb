// The input is a profile.
#include "tautomer/profile.h"

#include "exercise.h"
#include "tautomer/text.h"

namespace tautomer::fuzz {

constexpr char kProfiledGraph[] = R"(
  input x: i8[1, 4, 4, 2]; const w: f32[2, 2, 1, 1] = random(1)
  a = dequantize(x, scale=0.1); b = permute(a, dims=[0, 3, 1, 2]); c = conv(b, w); d = relu(c)
  e: i8 = quantize(d, scale=0.1); y: [2, 16] = view(e)
  output y)";

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (const absl::StatusOr<Profile> profile = Profile::Parse(AsText(data, size)); profile.ok()) {
    Graph graph = *ParseGraph(kProfiledGraph);
    graph.set_stage(size % 2 == 0 ? Stage::kBeforeBackend : Stage::kInsideBackend);
    Exercise(graph, *profile);
  }
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  return MutateWords(data, size, max_size, seed);
}

}  // namespace tautomer::fuzz

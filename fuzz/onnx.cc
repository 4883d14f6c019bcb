// The input is an .onnx file.
#include "formats/onnx/onnx.h"

#include <random>

#include "exercise.h"

namespace tautomer::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::StatusOr<Graph> graph = internal::onnx::Parse(AsText(data, size));
  const std::optional<Graph> optimized = graph.ok() ? Exercise(*graph, size) : std::nullopt;
  if (!optimized) return 0;
  const absl::StatusOr<std::string> written = internal::onnx::Serialize(*optimized);
  if (written.ok()) Require(internal::onnx::Parse(*written).status());
  return 0;
}

// Mostly sets a small byte to a small value. Those are the axes, sizes and types, and unlike an
// insertion that leaves the lengths of the messages around them right.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  std::mt19937 random(seed);
  if (size == 0 || random() % 4 == 0) return LLVMFuzzerMutate(data, size, max_size);
  size_t place = random() % size;
  while (place + 1 < size && data[place] >= ' ') ++place;
  data[place] = random() % 16;
  return size;
}

}  // namespace tautomer::fuzz

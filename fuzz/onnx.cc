// The input is an .onnx file.
#include "formats/onnx/onnx.h"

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

}  // namespace tautomer::fuzz

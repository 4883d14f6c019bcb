#pragma once

#include "absl/status/status.h"
#include "formats/onnx/file/messages.h"

namespace tautomer::internal::onnx {

// Declares those inputs with those shapes. A named dimension gets its size in all other inputs too.
absl::Status PinInputs(const InputShapes& shapes, pb::GraphProto& graph);

}  // namespace tautomer::internal::onnx

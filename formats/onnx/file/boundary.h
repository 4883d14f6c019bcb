#pragma once

#include "absl/types/span.h"
#include "formats/onnx/file/messages.h"
#include "ir/boundary.h"

namespace tautomer::internal::onnx {

// Declares those inputs and outputs as the caller has them, and adds the nodes that convert them.
void ChangeBoundary(absl::Span<const BoundaryChange> changes, pb::GraphProto& graph);

}  // namespace tautomer::internal::onnx

#pragma once

#include "absl/status/status.h"
#include "formats/onnx/file/messages.h"

namespace tautomer::internal::onnx {

// Replaces the calls of the model's own functions by their nodes, as a runtime does when it loads
// the model, and drops the functions that this leaves unused. Calls stay if the function has other
// opsets than the model, or a domain in which a runtime may have a kernel of that name.
absl::Status InlineFunctions(pb::ModelProto& model);

NodeCounts CountNodes(pb::ModelProto& model);

}  // namespace tautomer::internal::onnx

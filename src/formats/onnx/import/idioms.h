// Groups of nodes that runtimes fuse into one kernel, and that the optimizer must not take apart.
#pragma once

#include "absl/types/span.h"
#include "formats/onnx/import/site.h"

namespace tautomer::internal::onnx {

// Replaces each GELU, layer norm and RMS norm that is spelt out in several nodes by one step, with
// a formula from which those nodes are written again. Layouts pass through it as a whole.
void JoinIdioms(Draft& draft, absl::Span<const ValueId> outputs);

// Whether the node rescales the result of an integer product, and so has to stay right after it.
bool IsFusedWithProducer(const Site& site);

}  // namespace tautomer::internal::onnx

// Groups of nodes that runtimes fuse into one kernel, and that the optimizer must not take apart.
#pragma once

#include "absl/types/span.h"
#include "formats/onnx/import/site.h"

namespace tautomer::internal::onnx {

// Replaces each GELU, SiLU, layer norm and RMS norm that is spelt out in several nodes by one step,
// with a formula from which those nodes are written again. Layouts pass through it as a whole. A
// MatMul likewise takes in its bias and a Transpose, and a MatMulInteger its scale and its bias.
// BERT's attention keeps its Transposes.
void JoinIdioms(Draft& draft, absl::Span<const ValueId> outputs);

}  // namespace tautomer::internal::onnx

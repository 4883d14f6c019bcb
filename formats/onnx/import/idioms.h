// Groups of nodes that runtimes fuse into one kernel, and that the optimizer must not take apart.
#pragma once

#include "absl/types/span.h"
#include "formats/onnx/import/site.h"

namespace tautomer::internal::onnx {

// Replaces each GELU, SiLU, layer norm and RMS norm that is spelt out in several nodes by one step,
// with a formula from which those nodes are written again. Layouts pass through it as a whole. A
// MatMul likewise takes in its bias.
void JoinIdioms(Draft& draft, absl::Span<const ValueId> outputs);

// Whether the node has to stay as it is, right after its producer: it rescales the result of an
// integer product, or it splits dequantized int8 codes. As slices, those would each get a
// dequantize of the whole tensor from ONNX Runtime.
bool IsFusedWithProducer(const Site& site);

// Whether the model masks attention scores by their own Shape, as old exports of GPT-2 and
// DistilBERT do. ONNX Runtime fuses such attention only while every Shape chain in it is intact.
bool HasShapeBoundAttention(const Model& model);

}  // namespace tautomer::internal::onnx

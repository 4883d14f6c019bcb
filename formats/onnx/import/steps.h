// Steps: nodes, such as a Floor or a comparison, that can turn a float's last bit into a whole
// unit.
#pragma once

#include "formats/onnx/import/draft.h"

namespace tautomer::internal::onnx {

bool IsStep(const Draft& draft, const Node& node);

// Marks the sums of floats that a step depends on, or `all` of them, as `in_order`. A runtime adds
// in the order of memory, so in another layout they would round in another way.
void KeepSumsInOrder(Draft& draft, bool all);

}  // namespace tautomer::internal::onnx

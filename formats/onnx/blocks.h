// DepthToSpace and SpaceToDepth in their default mode, DCR, which the table has no operator for.
#pragma once

#include "tautomer/attributes.h"

namespace tautomer::internal::onnx {

// Each is this permute: of [n, block, block, c, h, w] on the way to space, and of
// [n, c, h, block, w, block] on the way to depth.
inline Ints BlockAxes(bool to_space) {
  return to_space ? Ints{0, 3, 4, 1, 5, 2} : Ints{0, 3, 5, 1, 2, 4};
}

}  // namespace tautomer::internal::onnx

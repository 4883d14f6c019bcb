// The conversions of attributes that the table of spellings names.
#pragma once

#include "formats/aten/spelling.h"

namespace tautomer::internal::aten::conversion {

// Movement.
extern const Conversion kPermute, kTranspose, kMoveAxis, kSqueeze, kCopy, kTile, kSlice, kNarrow,
    kSelect, kSplit, kPad, kAnyPad, kReflect, kReplicate, kEmbedding, kIndexSelect, kIndex, kFlip;

// Arithmetic.
extern const Conversion kQuantize, kQuantizeToType, kRequantizeToType, kZeros, kOnes, kClamp,
    kRelu6, kPrelu, kBatchNorm, kNativeBatchNorm, kReduce, kReduceOne, kVariance, kSort, kLayerNorm,
    kNativeLayerNorm, kRmsNorm, kLinear;

// Windows.
extern const Conversion kConvolution, kConv, kConvPadding, kConvTranspose, kPool, kPoolWithIndices,
    kNearestExact, kResizeLinear, kResizeCubic, kNativeGroupNorm;

}  // namespace tautomer::internal::aten::conversion

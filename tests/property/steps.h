// The steps that random graphs are made of. Each continues from `x`, and returns where it ended.
#pragma once

#include "property/draft.h"

namespace tautomer::testing {

// movement_steps.cc
Ints RandomPermutation(Draft& draft, int rank);
ValueId PermuteStep(Draft& draft, ValueId x);
ValueId ViewStep(Draft& draft, ValueId x);
ValueId ShuffleStep(Draft& draft, ValueId x);
ValueId ExpandStep(Draft& draft, ValueId x);
ValueId SliceStep(Draft& draft, ValueId x);
ValueId CatStep(Draft& draft, ValueId x);
ValueId CutAndJoinStep(Draft& draft, ValueId x);
ValueId PadStep(Draft& draft, ValueId x);
ValueId IndexStep(Draft& draft, ValueId x);

// compute_steps.cc
// Quantizes floats, and dequantizes integers.
ValueId ConvertStep(Draft& draft, ValueId x);
ValueId UnaryStep(Draft& draft, ValueId x);
ValueId ClampStep(Draft& draft, ValueId x);
ValueId BinaryStep(Draft& draft, ValueId x);
ValueId ChannelStep(Draft& draft, ValueId x);
ValueId ReduceStep(Draft& draft, ValueId x);
ValueId AxisStep(Draft& draft, ValueId x);
ValueId MatmulStep(Draft& draft, ValueId x);
ValueId WindowStep(Draft& draft, ValueId x);
ValueId OpaqueStep(Draft& draft, ValueId x);

// random_graph.cc
// A value of the type of `x`, to combine with it.
ValueId Branch(Draft& draft, ValueId x);

}  // namespace tautomer::testing

// Keeps a rewritten program clear of a pattern that ExecuTorch's XNNPACK back end lowers wrongly.
#pragma once

#include <vector>

#include "tautomer/graph.h"

namespace tautomer::internal::aten {

// By node: it needs a view to the same shape before it. XNNPACK holds the result of a window
// channels-last until a view or a product reads it, and takes a softmax of such a value along the
// channels even if the last axis is meant.
std::vector<bool> NodesToFence(const Graph& graph);

}  // namespace tautomer::internal::aten

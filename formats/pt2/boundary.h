#pragma once

#include "absl/status/status.h"
#include "formats/pt2/package.h"
#include "ir/boundary.h"

namespace tautomer::internal::pt2 {

// Declares an input or an output as the caller has it, and adds the nodes that convert it. The
// package must have been read once, so that its JSON is known to be well formed.
absl::Status ChangeBoundary(const BoundaryChange& change, Package& package);

}  // namespace tautomer::internal::pt2

// Arithmetic on sizes at import time. It runs on the table's operators, so that each ONNX operator
// is described once.
#pragma once

#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "formats/onnx/import/draft.h"
#include "ir/call.h"

namespace tautomer::internal::onnx {

// Whether an element of that type holds `size` without wrapping, whatever its symbols are.
bool HoldsSize(SizeAlgebra& algebra, DType dtype, const Size& size);

// The elements of each result of a checked call on sizes.
std::optional<std::vector<Sizes>> FoldSizes(const Draft& draft, const Call& call,
                                            absl::Span<const ValueId> operands);

}  // namespace tautomer::internal::onnx

// Evaluation at import time, of constants and of sizes. Both run on the table's operators, so that
// each ONNX operator is described once.
#pragma once

#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "formats/onnx/import/draft.h"
#include "ir/call.h"

namespace tautomer::internal::onnx {

// Larger constants are left to the optimizer, which folds their movement without reading them.
inline constexpr int64_t kMaxFoldedElements = int64_t{1} << 18;

// Whether an element of that type holds `size` without wrapping, whatever its symbols are.
bool HoldsSize(DType dtype, const Dim& size);

// The results of a checked call on small constants, where it is worth storing them.
std::optional<std::vector<Tensor>> FoldConstants(Draft& draft, const Call& call,
                                                 absl::Span<const ValueId> operands);

// The elements of each result of a checked call on sizes.
std::optional<std::vector<Sizes>> FoldSizes(const Draft& draft, const Call& call,
                                            absl::Span<const ValueId> operands);

}  // namespace tautomer::internal::onnx

#pragma once

#include "absl/types/span.h"
#include "ir/call.h"
#include "tautomer/tensor.h"

namespace tautomer::internal {

// Whether every runtime gives the interpreter's `result` for a call that computes, to within a few
// last bits. They differ on NaN, division by zero, overflow, casts out of range, sums that cancel,
// and on where they round to a 16-bit float.
bool RuntimesAgree(const Call& call, absl::Span<const Tensor> operands, const Tensor& result);

// Whether the call gives the same in doubles, so that nothing has wrapped or been rounded.
bool IsExact(Call call, absl::Span<const Tensor> operands, const Tensor& result);

}  // namespace tautomer::internal

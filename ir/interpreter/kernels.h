// The interpreter's kernels, one function per family of operators. Each takes a checked call with
// one result, and neither that nor (outside movement) any operand is empty.
#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "ir/call.h"
#include "tautomer/tensor.h"

namespace tautomer::internal {

using Tensors = absl::Span<const Tensor>;

// For a normalization without `eps`.
inline constexpr double kDefaultEpsilon = 1e-5;

absl::StatusOr<Tensor> EvaluateMovement(const Call& call, Tensors operands);
absl::StatusOr<Tensor> EvaluateQuantization(const Call& call, Tensors operands);
absl::StatusOr<Tensor> EvaluatePointwise(const Call& call, Tensors operands);
// Form::kReduce, Form::kRows, and the operators of Form::kAlongAxis that compute.
absl::StatusOr<Tensor> EvaluateRows(const Call& call, Tensors operands);
absl::StatusOr<Tensor> EvaluateMatmul(const Call& call, Tensors operands);
absl::StatusOr<Tensor> EvaluateWindow(const Call& call, Tensors operands);

inline absl::Status NoKernel(const Call& call) {
  return absl::UnimplementedError(absl::StrCat("the interpreter cannot run ", call.op));
}

}  // namespace tautomer::internal

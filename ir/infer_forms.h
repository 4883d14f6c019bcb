// The result shape of each form of operator. Callers have checked the number of operands.
#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "ir/call.h"
#include "ir/shape.h"

namespace tautomer::internal {

// infer_movement.cc
absl::StatusOr<Shape> ViewShape(const Call& call);
absl::StatusOr<Shape> MoveShape(const Call& call);
absl::StatusOr<Shape> ExpandShape(const Call& call);
absl::StatusOr<Shape> SliceShape(const Call& call);
absl::StatusOr<std::vector<Shape>> SplitShapes(const Call& call);
absl::StatusOr<Shape> CatShape(const Call& call);
absl::StatusOr<Shape> PadShape(const Call& call);
absl::StatusOr<Shape> TakeShape(const Call& call);

// infer_compute.cc
absl::StatusOr<Shape> PointwiseShape(const Call& call);
absl::StatusOr<Shape> ChannelShape(const Call& call);
absl::StatusOr<Shape> ReduceShape(const Call& call);
absl::StatusOr<Shape> AlongAxisShape(const Call& call);
absl::StatusOr<Shape> RowsShape(const Call& call);
absl::StatusOr<Shape> MatmulShape(const Call& call);

// infer_window.cc
absl::StatusOr<Shape> WindowShape(const Call& call);

// The shape that the call states for its result, which nothing else determines.
absl::StatusOr<Shape> StatedShape(const Call& call);

// An extent of the result that is a sum. Where symbols keep that from being a product, it is as the
// call states it.
absl::StatusOr<Dim> SumAlong(const Call& call, size_t axis, absl::Span<const Dim> terms);

// The attribute `axis`, which must be below `rank`.
absl::StatusOr<int> AxisOf(const Call& call, int rank);

// The outcome of arithmetic on extents, or the error for its failing.
absl::StatusOr<Dim> Provable(const Call& call, std::optional<Dim> extent);

// The error for extents that should be equal and are not: symbolic ones may yet be.
template <typename... Pieces>
absl::Status Mismatch(const Shape& a, const Shape& b, const Pieces&... pieces) {
  const bool certain = a.size() != b.size() || (IsStatic(a) && IsStatic(b));
  return {certain ? absl::StatusCode::kInvalidArgument : absl::StatusCode::kUnimplemented,
          absl::StrCat(pieces...)};
}

}  // namespace tautomer::internal

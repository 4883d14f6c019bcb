// Copying elements between layouts, whatever their type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "tautomer/attributes.h"
#include "tautomer/tensor.h"

namespace tautomer::internal {

// A selection of the elements of a buffer. Strides and the offset count elements.
struct StridedView {
  Ints sizes;
  Ints strides;
  int64_t offset = 0;

  // All of a contiguous buffer.
  static StridedView Of(Ints sizes);
  static StridedView Of(const Type& type);

  StridedView Permuted(absl::Span<const int64_t> axes) const;
  StridedView Sliced(int64_t axis, int64_t start, int64_t count, int64_t step = 1) const;
};

// The elements of `view`, in order, as a tensor of `type`.
Tensor ReadView(const Tensor& source, const StridedView& view, const Type& type);
// Writes all of `source`, in order, to the elements of `view`.
void WriteView(const Tensor& source, const StridedView& view, std::vector<std::byte>& target);

Tensor PermuteTensor(const Tensor& tensor, absl::Span<const int64_t> axes);
Tensor MoveAxis(const Tensor& tensor, int from, int to);
Tensor BroadcastTo(const Tensor& tensor, const Shape& shape);
// Repeats a vector of one element, or of one per position of `axis`, over all of `shape`.
Tensor BroadcastAlong(const Tensor& vector, int64_t axis, const Shape& shape);
// Picks `positions` of `axis`, which must be in range.
Tensor TakeAlong(const Tensor& tensor, int64_t axis, absl::Span<const int64_t> positions);

// The same bytes under a type of as many bytes.
Tensor Retyped(const Tensor& tensor, const Type& type);

}  // namespace tautomer::internal

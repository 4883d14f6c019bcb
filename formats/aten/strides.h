// The strides that PyTorch's CPU kernels give their results.
#pragma once

#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "ir/call.h"

namespace tautomer::internal::aten {

// Where a tensor's elements lie.
struct Layout {
  Shape strides;
  // The storage offset is the sum of these.
  Shape offset;
  // False where the strides are those that tracing recorded and the kernel may choose others.
  bool certain = true;
};

// Orders of axes, as a permute takes them.
Ints InverseOrder(absl::Span<const int64_t> order);
Shape InOrder(const Shape& shape, absl::Span<const int64_t> order);

// Without gaps, with the axes of `order` from the outermost to the innermost.
Layout DenseLayout(const Shape& shape, absl::Span<const int64_t> order);
Layout ContiguousLayout(const Shape& shape);
Ints ChannelsLastOrder(int rank);

// These disregard axes of extent 1.
bool SameStrides(const Shape& shape, const Layout& a, const Layout& b);
bool IsContiguous(const Shape& shape, const Layout& layout);

// The axes by falling stride. Those of extent 1 or stride 0 keep their places.
Ints OrderOf(absl::Span<const int64_t> sizes, absl::Span<const int64_t> strides);

// What depends on the order of strides, which is taken at the symbols' example sizes.
class StrideRules {
 public:
  explicit StrideRules(absl::Span<const Symbol> symbols) : symbols_(symbols) {}

  Ints Order(const Shape& shape, const Layout& layout) const;
  bool IsDense(const Shape& shape, const Layout& layout) const;
  // Whether kernels take the tensor for channels-last.
  bool LooksChannelsLast(const Shape& shape, const Layout& layout) const;

  // The layouts of the results of a table operator, in any of the spellings that are written.
  // Nothing if the call would fail, or its kernel's choice is not known; neither is the case for
  // contiguous operands.
  std::optional<std::vector<Layout>> Results(const Call& call,
                                             absl::Span<const Layout> operands) const;

  // The same for any pointwise operator.
  std::optional<Layout> Pointwise(const Call& call, absl::Span<const Layout> operands) const;

  // The strides of some view of a tensor of `shape`, once that has those of `now`, not `before`.
  std::optional<Shape> OfMovedView(const Shape& strides, const Shape& shape, const Layout& before,
                                   const Layout& now) const;

 private:
  std::optional<Layout> OfCopy(const Call& call, absl::Span<const Layout> operands) const;
  std::optional<Layout> OfWindow(const Call& call, absl::Span<const Layout> operands) const;

  absl::Span<const Symbol> symbols_;
};

// Whether a table operator's results are contiguous whatever the strides of its operands.
bool IsAlwaysContiguous(const Call& call);

// Whether a table operator's results are views of its operand.
bool IsStridedView(absl::string_view op);

}  // namespace tautomer::internal::aten

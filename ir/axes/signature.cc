#include "ir/axes/signature.h"

#include <algorithm>
#include <utility>

#include "ir/shape.h"

namespace tautomer::internal {
namespace {

bool BroadcastAlike(const LoopAxis& a, const LoopAxis& b) {
  return std::ranges::equal(a.extents, b.extents,
                            [](const Dim& x, const Dim& y) { return (x == 1) == (y == 1); });
}

// Divides a range by what its bounds have in common, and returns that as a free axis.
LoopAxis Coarsen(LoopAxis& range) {
  Dim common = range.before;
  for (const Dim& extent : range.extents) common = Gcd(common, extent);
  for (Dim& extent : range.extents) extent = *extent.DividedBy(common);
  range.before /= common.factor();
  return {AxisKind::kFree, Shape(range.extents.size(), common)};
}

}  // namespace

bool HasElements(const Call& call) {
  const auto known = [](const Type& type) {
    return type.dtype != DType::kUnknown && Count(type) != 0;
  };
  return std::ranges::all_of(call.operands, known) && std::ranges::all_of(call.results, known);
}

Dim LoopAxis::extent() const {
  const auto full = std::ranges::find_if(extents, [](const Dim& dim) { return dim != 1; });
  return full == extents.end() ? 1 : *full;
}

LoopAxis LoopAxis::Part(const Dim& extent) const {
  LoopAxis part = *this;
  for (Dim& dim : part.extents) dim = dim == 1 ? 1 : extent;
  return part;
}

Shape Signature::Extents(int tensor) const {
  Shape shape;
  for (const LoopAxis& axis : loops) shape.push_back(axis.extents[tensor]);
  for (const CoreAxis& axis : tensors[tensor].core) shape.push_back(axis.extent);
  return shape;
}

void Signature::Simplify() {
  std::vector<LoopAxis> simple;
  const auto append = [&](LoopAxis axis) {
    if (axis.splits() && axis.extent() == 1) return;
    if (axis.splits() && !simple.empty() && simple.back().kind == axis.kind &&
        BroadcastAlike(simple.back(), axis)) {
      simple.back() = axis.Part(simple.back().extent() * axis.extent());
    } else {
      simple.push_back(std::move(axis));
    }
  };
  for (LoopAxis& axis : loops) {
    std::optional<LoopAxis> common;
    if (axis.kind == AxisKind::kRange) common = Coarsen(axis);
    append(std::move(axis));
    if (common) append(*std::move(common));
  }
  loops = std::move(simple);
}

}  // namespace tautomer::internal

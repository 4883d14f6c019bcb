#include "ir/interpreter/strided.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "ir/shape.h"

namespace tautomer::internal {
namespace {

// One loop of a copy, with its steps in bytes.
struct CopyLoop {
  int64_t count;
  int64_t read_step;
  int64_t write_step;
};

// Innermost first, with neighbours merged where both sides allow. There are at least two.
std::vector<CopyLoop> CopyLoops(const StridedView& from, const StridedView& to, int64_t width) {
  std::vector<CopyLoop> loops = {{width, 1, 1}};
  for (size_t axis = from.sizes.size(); axis-- > 0;) {
    const CopyLoop loop{from.sizes[axis], from.strides[axis] * width, to.strides[axis] * width};
    CopyLoop& inner = loops.back();
    if (loop.read_step == inner.count * inner.read_step &&
        loop.write_step == inner.count * inner.write_step) {
      inner.count *= loop.count;
    } else if (loop.count != 1) {
      loops.push_back(loop);
    }
  }
  if (loops.size() == 1) loops.push_back({1, 0, 0});
  return loops;
}

// `run` is a constant for the common widths, which turns the memcpy into one move.
void CopyRuns(const std::byte* source, std::byte* target, CopyLoop loop, auto run) {
  for (int64_t i = 0; i < loop.count; ++i) {
    std::memcpy(target + i * loop.write_step, source + i * loop.read_step, run);
  }
}

void CopyStrided(const Tensor& source, const StridedView& from, const StridedView& to,
                 std::byte* target) {
  if (std::ranges::count(from.sizes, 0) != 0) return;
  const int64_t width = ByteWidth(source.type().dtype);
  const std::vector<CopyLoop> loops = CopyLoops(from, to, width);
  Ints counters(loops.size());
  int64_t read = from.offset * width;
  int64_t write = to.offset * width;
  for (size_t level = 0; level < loops.size();) {
    const auto copy = [&](auto run) {
      CopyRuns(source.bytes().data() + read, target + write, loops[1], run);
    };
    if (loops[0].count == 1) {
      copy(std::integral_constant<size_t, 1>());
    } else if (loops[0].count == 4) {
      copy(std::integral_constant<size_t, 4>());
    } else {
      copy(loops[0].count);
    }
    for (level = 2; level < loops.size(); ++level) {
      const CopyLoop& loop = loops[level];
      const int64_t steps = counters[level] + 1 < loop.count ? 1 : -counters[level];
      counters[level] += steps;
      read += steps * loop.read_step;
      write += steps * loop.write_step;
      if (steps == 1) break;
    }
  }
}

Tensor Materialize(const Tensor& source, const StridedView& view) {
  return ReadView(source, view, WithShape(source.type(), ToShape(view.sizes)));
}

}  // namespace

StridedView StridedView::Of(Ints sizes) {
  Ints strides(sizes.size(), 1);
  for (size_t axis = sizes.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * sizes[axis];
  return {std::move(sizes), std::move(strides)};
}

StridedView StridedView::Of(const Type& type) { return Of(ExampleSizes(type.shape)); }

StridedView StridedView::Permuted(absl::Span<const int64_t> axes) const {
  StridedView view{.offset = offset};
  for (int64_t axis : axes) {
    view.sizes.push_back(sizes[axis]);
    view.strides.push_back(strides[axis]);
  }
  return view;
}

StridedView StridedView::Sliced(int64_t axis, int64_t start, int64_t count, int64_t step) const {
  StridedView view = *this;
  view.offset += start * strides[axis];
  view.sizes[axis] = count;
  if (count > 1) view.strides[axis] *= step;
  return view;
}

Tensor ReadView(const Tensor& source, const StridedView& view, const Type& type) {
  std::vector<std::byte> bytes(Count(type).factor() * ByteWidth(type.dtype));
  CopyStrided(source, view, StridedView::Of(view.sizes), bytes.data());
  return Tensor::FromBytes(type, std::move(bytes)).value();
}

void WriteView(const Tensor& source, const StridedView& view, std::vector<std::byte>& target) {
  CopyStrided(source, StridedView::Of(view.sizes), view, target.data());
}

Tensor PermuteTensor(const Tensor& tensor, absl::Span<const int64_t> axes) {
  if (std::ranges::is_sorted(axes)) return tensor;
  return Materialize(tensor, StridedView::Of(tensor.type()).Permuted(axes));
}

Tensor MoveAxis(const Tensor& tensor, int from, int to) {
  Ints axes = Ascending(tensor.type().rank());
  axes.erase(axes.begin() + from);
  axes.insert(axes.begin() + to, from);
  return PermuteTensor(tensor, axes);
}

Tensor BroadcastTo(const Tensor& tensor, const Shape& shape) {
  if (tensor.type().shape == shape) return tensor;
  const StridedView own = StridedView::Of(tensor.type());
  StridedView view{ExampleSizes(shape), Ints(shape.size())};
  for (size_t axis = 0; axis < own.sizes.size(); ++axis) {
    const size_t place = shape.size() - own.sizes.size() + axis;
    if (own.sizes[axis] != 1) view.strides[place] = own.strides[axis];
  }
  return Materialize(tensor, view);
}

Tensor BroadcastAlong(const Tensor& vector, int64_t axis, const Shape& shape) {
  StridedView view{ExampleSizes(shape), Ints(shape.size())};
  if (vector.size() != 1) view.strides[axis] = 1;
  return Materialize(vector, view);
}

Tensor TakeAlong(const Tensor& tensor, int64_t axis, absl::Span<const int64_t> positions) {
  const StridedView whole = StridedView::Of(tensor.type());
  const size_t run = whole.strides[axis] * ByteWidth(tensor.type().dtype);
  Type type = tensor.type();
  type.shape[axis] = static_cast<int64_t>(positions.size());
  std::vector<std::byte> bytes(Count(type).factor() * ByteWidth(type.dtype));
  const std::byte* block = tensor.bytes().data();
  for (size_t written = 0; written < bytes.size(); block += run * whole.sizes[axis]) {
    for (int64_t position : positions) {
      std::memcpy(&bytes[written], block + position * run, run);
      written += run;
    }
  }
  return Tensor::FromBytes(std::move(type), std::move(bytes)).value();
}

Tensor Retyped(const Tensor& tensor, const Type& type) {
  if (tensor.type() == type) return tensor;
  return Tensor::Borrow(type, tensor.bytes(), std::make_shared<Tensor>(tensor)).value();
}

}  // namespace tautomer::internal

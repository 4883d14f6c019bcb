#include "formats/aten/strides.h"

#include <algorithm>

#include "ir/operators.h"
#include "ir/shape.h"

namespace tautomer::internal::aten {
namespace {

// A view works if each run of axes that it joins is evenly spaced in memory.
std::optional<Layout> OfView(const Shape& shape, Layout layout, const Shape& target) {
  Shape strides(target.size(), 1);
  auto axis = std::ssize(target) - 1;
  Dim step = shape.empty() ? 1 : layout.strides.back();
  Dim run = 1;
  Dim covered = 1;
  for (auto from = std::ssize(shape) - 1; from >= 0; --from) {
    run = run * shape[from];
    const bool evenly_spaced = from > 0 && layout.strides[from - 1] == run.Times(step);
    if (from > 0 && (shape[from - 1] == 1 || (evenly_spaced && (layout.certain || run == 1))))
      continue;
    for (; axis >= 0 && (covered != run || target[axis] == 1); --axis) {
      const std::optional<Dim> stride = covered.Times(step);
      if (!stride) return std::nullopt;
      strides[axis] = *stride;
      covered = covered * target[axis];
    }
    if (covered != run) return std::nullopt;
    if (from > 0) step = layout.strides[from - 1];
    run = covered = 1;
  }
  layout.strides = std::move(strides);
  return layout;
}

Layout OfExpand(const Shape& shape, Layout layout, const Shape& target) {
  const size_t added = target.size() - shape.size();
  layout.strides.insert(layout.strides.begin(), added, 1);
  for (size_t axis = target.size(); axis-- > 0;) {
    if (axis < added && axis + 1 < target.size()) {
      layout.strides[axis] = layout.strides[axis + 1].Times(target[axis + 1]).value_or(1);
    }
    if (target[axis] != (axis < added ? 1 : shape[axis - added])) layout.strides[axis] = 0;
  }
  return layout;
}

std::optional<Layout> OfSlice(Layout layout, int64_t axis, int64_t start, int64_t step) {
  const std::optional<Dim> skipped = layout.strides[axis].Times(start);
  const std::optional<Dim> stride = layout.strides[axis].Times(step);
  if (!skipped || !stride || std::max(skipped->factor(), stride->factor()) > kMaxElements) {
    return std::nullopt;
  }
  layout.strides[axis] = *stride;
  if (*skipped == 0) return layout;
  for (Dim& term : layout.offset) {
    if (const std::optional<Dim> sum = term.Plus(*skipped)) {
      term = *sum;
      return layout;
    }
  }
  layout.offset.push_back(*skipped);
  return layout;
}

std::optional<std::vector<Layout>> OfStridedView(const Call& call, const Layout& operand) {
  const Shape& shape = call.operands[0].shape;
  const Attributes& attributes = call.attributes;
  const int64_t axis = attributes.GetInt("axis");
  std::vector<std::optional<Layout>> results;
  if (call.op == "view") {
    results.push_back(OfView(shape, operand, call.result().shape));
  } else if (call.op == "expand") {
    results.emplace_back(OfExpand(shape, operand, call.result().shape));
  } else if (call.op == "permute") {
    results.emplace_back(operand)->strides = InOrder(operand.strides, attributes.GetInts("dims"));
  } else if (call.op == "slice") {
    results.push_back(
        OfSlice(operand, axis, attributes.GetInt("start"), attributes.GetInt("step", 1)));
  } else if (call.op == "select") {
    auto& result = results.emplace_back(OfSlice(operand, axis, attributes.GetInt("index"), 1));
    if (result) result->strides.erase(result->strides.begin() + axis);
  } else {
    int64_t start = 0;
    for (int64_t size : attributes.GetInts("sizes")) {
      results.push_back(OfSlice(operand, axis, start, 1));
      start += size;
    }
  }
  std::vector<Layout> layouts;
  for (std::optional<Layout>& result : results) {
    if (!result) return std::nullopt;
    layouts.push_back(*std::move(result));
  }
  return layouts;
}

// TensorIterator's order of `axes`, outermost first: an insertion sort in which the first operand
// that tells two axes apart decides between them. A broadcast axis has stride 0.
Ints IteratorOrder(Ints axes, const Ints& sizes, const std::vector<Ints>& operands) {
  const auto compare = [&](int64_t inner, int64_t outer) {
    for (const Ints& strides : operands) {
      if (strides[inner] == 0 || strides[outer] == 0) continue;
      if (strides[inner] != strides[outer]) return strides[inner] < strides[outer] ? -1 : 1;
      if (sizes[inner] > sizes[outer]) return 1;
    }
    return 0;
  };
  std::ranges::reverse(axes);
  for (size_t i = 1; i < axes.size(); ++i) {
    for (size_t outer = i, inner = i; inner-- > 0;) {
      const int order = compare(axes[inner], axes[outer]);
      if (order < 0) break;
      if (order == 0) continue;
      std::swap(axes[inner], axes[outer]);
      outer = inner;
    }
  }
  std::ranges::reverse(axes);
  return axes;
}

}  // namespace

bool IsAlwaysContiguous(const Call& call) {
  const Form form = FindOperator(call.op)->form;
  if (form == Form::kAlongAxis) {
    return call.op != "flip" && call.op != "sort" && call.op != "glu" && call.op != "slice_scatter";
  }
  return form == Form::kReduce || form == Form::kMatmul ||
         (form == Form::kExpand && call.op != "expand") ||
         (form == Form::kTake && !call.attributes.Has("wraps")) || call.op == "clone" ||
         call.op == "full" || call.op == "layer_norm" || call.op == "masked_fill";
}

Ints InverseOrder(absl::Span<const int64_t> order) {
  Ints inverse(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) inverse[order[i]] = i;
  return inverse;
}

Shape InOrder(const Shape& shape, absl::Span<const int64_t> order) {
  Shape ordered;
  for (int64_t axis : order) ordered.push_back(shape[axis]);
  return ordered;
}

Layout DenseLayout(const Shape& shape, absl::Span<const int64_t> order) {
  Layout layout{Shape(shape.size(), 1)};
  Dim stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    layout.strides[*axis] = stride;
    if (shape[*axis] != 0) stride = stride * shape[*axis];
  }
  return layout;
}

Layout ContiguousLayout(const Shape& shape) { return DenseLayout(shape, Ascending(shape.size())); }

Ints ChannelsLastOrder(int rank) {
  Ints order = Ascending(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

bool SameStrides(const Shape& shape, const Layout& a, const Layout& b) {
  if (std::ranges::count(shape, Dim(0)) != 0) return true;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

bool IsContiguous(const Shape& shape, const Layout& layout) {
  return SameStrides(shape, layout, ContiguousLayout(shape));
}

Ints OrderOf(absl::Span<const int64_t> sizes, absl::Span<const int64_t> strides) {
  Ints order = Ascending(sizes.size());
  const auto counts = [&](int64_t axis) { return sizes[axis] != 1 && strides[axis] != 0; };
  Ints sorted;
  std::ranges::copy_if(order, std::back_inserter(sorted), counts);
  std::ranges::sort(sorted, [&](int64_t a, int64_t b) {
    return strides[a] != strides[b] ? strides[a] > strides[b] : a < b;
  });
  auto next = sorted.begin();
  for (int64_t& axis : order) {
    if (counts(axis)) axis = *next++;
  }
  return order;
}

bool IsStridedView(absl::string_view op) {
  return op == "view" || op == "permute" || op == "expand" || op == "slice" || op == "select" ||
         op == "split";
}

Ints StrideRules::Order(const Shape& shape, const Layout& layout) const {
  return OrderOf(ExampleSizes(shape, symbols_), ExampleSizes(layout.strides, symbols_));
}

bool StrideRules::IsDense(const Shape& shape, const Layout& layout) const {
  return SameStrides(shape, layout, DenseLayout(shape, Order(shape, layout)));
}

bool StrideRules::LooksChannelsLast(const Shape& shape, const Layout& layout) const {
  if (shape.size() != 4 && shape.size() != 5) return false;
  const Ints sizes = ExampleSizes(shape, symbols_);
  const Ints strides = ExampleSizes(layout.strides, symbols_);
  const Ints order = ChannelsLastOrder(std::ssize(shape));
  auto least = static_cast<double>(strides[1]);
  if (least == 0) return false;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    const auto stride = static_cast<double>(strides[*axis]);
    if (stride < least || (*axis == 0 && least == static_cast<double>(strides[1]))) return false;
    least = stride * static_cast<double>(sizes[*axis]);
  }
  return true;
}

std::optional<Layout> StrideRules::Pointwise(const Call& call,
                                             absl::Span<const Layout> operands) const {
  const Shape& shape = call.result().shape;
  const Ints sizes = ExampleSizes(shape, symbols_);
  bool contiguous = true;
  bool same_shapes = !call.attributes.Has("other");
  std::vector<Ints> strides;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Shape& own = call.operands[i].shape;
    if (!operands[i].certain || own.size() > shape.size()) return std::nullopt;
    contiguous &= IsContiguous(own, operands[i]);
    same_shapes &= own == shape;
    Ints& broadcast =
        strides.emplace_back(ExampleSizes(OfExpand(own, operands[i], shape).strides, symbols_));
    std::fill_n(broadcast.begin(), shape.size() - own.size(), 0);
  }
  if (contiguous && same_shapes) return ContiguousLayout(shape);

  // Tracing and the kernels disagree on the strides of unit axes, so they must not matter.
  Ints axes = Ascending(shape.size());
  const Layout layout = DenseLayout(shape, IteratorOrder(axes, sizes, strides));
  std::erase_if(axes, [&](int64_t axis) { return shape[axis] == 1; });
  const Layout plain = DenseLayout(shape, IteratorOrder(axes, sizes, strides));
  return SameStrides(shape, layout, plain) ? std::optional(layout) : std::nullopt;
}

// A step in the view is so many steps along each axis of the tensor.
std::optional<Shape> StrideRules::OfMovedView(const Shape& strides, const Shape& shape,
                                              const Layout& before, const Layout& now) const {
  Ints axes = Order(shape, before);
  std::erase_if(axes, [&](int64_t axis) { return shape[axis] == 1; });
  Shape moved;
  for (const Dim& stride : strides) {
    int64_t left = ExampleSize(stride, symbols_);
    std::optional<Dim> sum;
    for (int64_t axis : axes) {
      const int64_t step = ExampleSize(before.strides[axis], symbols_);
      if (step == 0) return std::nullopt;
      if (left < step) continue;
      const std::optional<Dim> term = now.strides[axis].Times(left / step);
      sum = sum && term ? sum->Plus(*term) : term;
      if (!sum) return std::nullopt;
      left %= step;
    }
    moved.push_back(sum.value_or(stride));
  }
  return moved;
}

std::optional<Layout> StrideRules::OfWindow(const Call& call,
                                            absl::Span<const Layout> operands) const {
  const Shape& shape = call.result().shape;
  const bool conv = call.op == "conv";
  const size_t count = call.op == "cat" ? operands.size() : conv ? 2 : 1;
  size_t channels_last = 0;
  bool contiguous = true;
  bool regular = true;
  for (size_t i = 0; i < count; ++i) {
    const Shape& own = call.operands[i].shape;
    const bool looks = LooksChannelsLast(own, operands[i]);
    const bool is_contiguous = IsContiguous(own, operands[i]);
    if (looks && is_contiguous &&
        !IsContiguous(shape, DenseLayout(shape, ChannelsLastOrder(std::ssize(shape))))) {
      return std::nullopt;
    }
    // Only the stride of a unit axis hides these channels, and a kernel before may have reset that.
    if (!looks && !is_contiguous && own.size() >= 4 &&
        SameStrides(own, operands[i], DenseLayout(own, ChannelsLastOrder(std::ssize(own))))) {
      return std::nullopt;
    }
    channels_last += looks ? 1 : 0;
    contiguous &= is_contiguous;
    regular &=
        looks ? SameStrides(own, operands[i], DenseLayout(own, ChannelsLastOrder(std::ssize(own))))
              : is_contiguous;
  }
  const Layout last = DenseLayout(shape, ChannelsLastOrder(std::ssize(shape)));
  if (call.op == "cat") return channels_last == count ? last : ContiguousLayout(shape);
  if (contiguous) return ContiguousLayout(shape);
  if (conv && shape.size() == 3 && IsContiguous(call.operands[1].shape, operands[1])) {
    return ContiguousLayout(shape);
  }
  // Beyond this, kernels differ from each other, and from what tracing takes them to do.
  const bool follows = conv || call.op == "pad" || call.op == "max_pool" || call.op == "avg_pool";
  const bool keeps =
      call.op == "batch_norm" || call.op == "adaptive_avg_pool" || call.op == "pixel_shuffle";
  if (shape.size() != 4 || !(follows || (keeps && regular))) return std::nullopt;
  if (channels_last == 0) return ContiguousLayout(shape);
  return IsFloat(call.result().dtype) || call.op == "pad" ? std::optional(last) : std::nullopt;
}

std::optional<Layout> StrideRules::OfCopy(const Call& call,
                                          absl::Span<const Layout> operands) const {
  const Shape& shape = call.result().shape;
  if (IsAlwaysContiguous(call)) return ContiguousLayout(shape);
  if (!std::ranges::all_of(operands, &Layout::certain)) return std::nullopt;
  const Form form = FindOperator(call.op)->form;
  const Shape& first = call.operands[0].shape;
  if (call.op == "cast" || (form == Form::kChannel && call.op != "batch_norm") ||
      call.op == "flip") {
    if (IsDense(first, operands[0]) && (call.op == "cast" || call.op == "flip"))
      return Layout{operands[0].strides};
    return Pointwise({call.op, {}, {call.operands[0]}, call.results}, operands.first(1));
  }
  if (form == Form::kPointwise) return Pointwise(call, operands);
  if (form == Form::kWindow || form == Form::kMove || form == Form::kPad || call.op == "cat" ||
      call.op == "batch_norm") {
    return OfWindow(call, operands);
  }
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!IsContiguous(call.operands[i].shape, operands[i])) return std::nullopt;
  }
  // A scatter copies the whole of its operand's storage.
  if (call.op == "slice_scatter" && !operands[0].offset.empty()) return std::nullopt;
  return ContiguousLayout(shape);
}

std::optional<std::vector<Layout>> StrideRules::Results(const Call& call,
                                                        absl::Span<const Layout> operands) const {
  if (IsStridedView(call.op)) return OfStridedView(call, operands[0]);
  std::optional<Layout> layout = OfCopy(call, operands);
  if (!layout) return std::nullopt;
  return std::vector<Layout>{*std::move(layout)};
}

}  // namespace tautomer::internal::aten

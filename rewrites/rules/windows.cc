// Convolutions and pools in the terms of kernels that may be faster.
#include <algorithm>
#include <numeric>

#include "ir/elements.h"
#include "ir/shape.h"
#include "ir/window.h"
#include "rewrites/rules/expansion.h"

namespace tautomer::internal {
namespace {

// The largest kernel that depthwise routines commonly have is 5 by 5.
constexpr int64_t kMostTaps = 25;
constexpr size_t kMostSummands = 64;
constexpr size_t kMostJoinedWindows = 5;
// Whether a product beats a convolution depends on the processor. With this many multiplications
// for each element that is copied, the copies cost a few percent where it does not.
constexpr int64_t kLeastMacsPerCopy = 128;

// The windows of a plain call on one or two spatial axes, or none.
std::vector<WindowAxis> PlainWindows(const Call& call) {
  const int spatial = call.result().rank() - 2;
  if (IsChannelsLast(call) || call.attributes.GetBool("transposed") || spatial > 2) return {};
  std::vector<WindowAxis> windows;
  for (int axis = 0; axis < spatial; ++axis) windows.push_back(WindowAlong(call, axis));
  return windows;
}

bool IsLargeDepthwise(const Call& conv) {
  const Shape& weight = conv.operands[1].shape;
  return !PlainWindows(conv).empty() && weight[0] == conv.attributes.GetInt("groups", 1) &&
         weight[1] == 1 && IsStatic(weight) &&
         Product(weight).factor() > kMostTaps * weight[0].factor();
}

// `count` taps of a kernel's axis, `step` apart.
struct Taps {
  int64_t first;
  int64_t count;
  int64_t step = 1;

  int64_t stop() const { return first + (count - 1) * step + 1; }
};

// One of the groups for each axis, in every way.
std::vector<std::vector<Taps>> Blocks(absl::Span<const std::vector<Taps>> groups) {
  std::vector<std::vector<Taps>> blocks = {{}};
  for (const std::vector<Taps>& choices : groups) {
    for (const std::vector<Taps>& block : std::exchange(blocks, {})) {
      for (const Taps& taps : choices) blocks.emplace_back(block).push_back(taps);
    }
  }
  return blocks;
}

ValueId WeightsOf(Expansion& new_nodes, absl::Span<const Taps> block) {
  ValueId weights = new_nodes.Operand(1);
  for (int64_t axis = 0; axis < std::ssize(block); ++axis) {
    const Taps& taps = block[axis];
    weights = new_nodes.Slice(weights, axis + 2, taps.first, taps.stop(), taps.step);
  }
  return weights;
}

// A run of at most `most` taps in the middle, and the pairs around it. Each group is as symmetric
// as the whole, and so needs the same padding on both sides.
std::vector<Taps> SymmetricGroups(int64_t kernel, int64_t most) {
  const int64_t middle = kernel <= most ? kernel : most - (kernel - most) % 2;
  std::vector<Taps> groups = {{(kernel - middle) / 2, middle}};
  for (int64_t i = 0; i < groups[0].first; ++i) groups.push_back({i, 2, kernel - 1 - 2 * i});
  return groups;
}

// Runs of taps within which the windows of two positions do not overlap.
std::vector<Taps> DisjointGroups(const WindowAxis& window) {
  const int64_t most = window.dilation == 1 ? window.stride : 1;
  std::vector<Taps> groups;
  for (int64_t first = 0; first < window.kernel; first += most) {
    groups.push_back({first, std::min(most, window.kernel - first)});
  }
  return groups;
}

// Builds a convolution from linears, channels last.
class Unfolder {
 public:
  Unfolder(RuleContext& context, const Term& conv, std::vector<WindowAxis> windows)
      : call_(conv.call()), windows_(std::move(windows)), new_nodes_(context, conv) {}

  void Run(absl::Span<const std::vector<Taps>> blocks, bool joined) {
    const ValueId padded = Padded(ChannelsLast(new_nodes_.Operand(0)));
    std::vector<ValueId> patches;
    std::vector<ValueId> weights;
    std::optional<ValueId> sum;
    for (const std::vector<Taps>& block : blocks) {
      patches.push_back(Patches(padded, block));
      weights.push_back(Flat(ChannelsLast(WeightsOf(new_nodes_, block)), 1));
      if (joined && patches.size() < blocks.size()) continue;
      std::vector<ValueId> operands = {new_nodes_.Cat(std::exchange(patches, {}), 1),
                                       new_nodes_.Cat(std::exchange(weights, {}), 1)};
      if (!sum && call_.operands.size() > 2) operands.push_back(new_nodes_.Operand(2));
      const ValueId product = new_nodes_.Add("linear", operands);
      sum = sum ? new_nodes_.Add("add", {*sum, product}) : product;
    }
    const bool fits = blocks.size() == 1 || new_nodes_.Fits(*sum);
    const ValueId last = new_nodes_.View(*sum, ToChannelsLast(call_.result().shape));
    if (fits)
      new_nodes_.Equate(new_nodes_.Permute(last, flat() ? Ints{0, 2, 1} : Ints{0, 3, 1, 2}));
  }

 private:
  bool flat() const { return windows_.size() == 1; }
  int64_t Positions(size_t axis) const { return call_.result().shape[axis + 2].factor(); }

  ValueId ChannelsLast(ValueId value) {
    return new_nodes_.Permute(value, flat() ? Ints{0, 2, 1} : Ints{0, 2, 3, 1});
  }

  // A matrix whose rows are the first `rank` axes.
  ValueId Flat(ValueId value, size_t rank) {
    const Shape shape = new_nodes_.ShapeOf(value);
    const absl::Span<const Dim> axes(shape);
    return new_nodes_.View(value, {Product(axes.first(rank)), Product(axes.subspan(rank))});
  }

  // Each axis holds at least a whole stride for every position.
  ValueId Padded(ValueId data) {
    Ints pads = {0, 0};
    for (size_t axis = 0; axis < windows_.size(); ++axis) {
      const WindowAxis& window = windows_[axis];
      const int64_t lacking = Positions(axis) * window.stride - window.pad_before -
                              call_.operands[0].shape[axis + 2].factor();
      pads.insert(pads.end(), {window.pad_before, std::max(window.pad_after, lacking)});
    }
    pads.insert(pads.end(), {0, 0});
    return std::ranges::max(pads) == 0 ? data : new_nodes_.Add("pad", {data}, {{"pads", pads}});
  }

  // A row for each position, of the elements that the block's taps read there.
  ValueId Patches(ValueId data, absl::Span<const Taps> block) {
    for (size_t axis = 0; axis < block.size(); ++axis) {
      const auto at = static_cast<int64_t>(1 + 2 * axis);
      const int64_t stride = windows_[axis].stride;
      const int64_t length = Positions(axis) * stride;
      const int64_t offset = block[axis].first * windows_[axis].dilation;
      Shape shape = new_nodes_.ShapeOf(data);
      const int64_t start = std::min(offset, shape[at].factor() - length);
      shape[at] = stride;
      shape.insert(shape.begin() + at, Positions(axis));
      data = new_nodes_.View(new_nodes_.Slice(data, at, start, start + length), shape);
      data = new_nodes_.Slice(data, at + 1, offset - start, offset - start + block[axis].count);
    }
    return Flat(flat() ? data : new_nodes_.Permute(data, {0, 1, 3, 2, 4, 5}), 1 + block.size());
  }

  const Call& call_;
  std::vector<WindowAxis> windows_;
  Expansion new_nodes_;
};

}  // namespace

// conv(x, w, channels_last) = linear(move(x), w), where the windows tile x.
void PatchesAsLinear(RuleContext& context, const Match& match) {
  const Call& call = match.outer.call();
  const Shape& image = call.operands[0].shape;
  const Shape& weights = call.operands[1].shape;
  const Shape& result = call.result().shape;
  if (!IsChannelsLast(call) || call.attributes.GetBool("transposed") || image.size() != 4 ||
      weights[3] != image[3] || !context.rewriter.HasOwnWeights(match.outer)) {
    return;
  }
  for (const int axis : {0, 1}) {
    const WindowAxis window = WindowAlong(call, axis);
    if ((window.stride != window.kernel && result[axis + 1] != 1) || window.dilation != 1 ||
        window.pad_before + window.pad_after != 0 ||
        image[axis + 1] != result[axis + 1] * window.kernel) {
      return;
    }
  }
  Expansion new_nodes(context, match.outer);
  const Dim line = weights[2] * weights[3];
  const ValueId lines =
      new_nodes.View(new_nodes.Operand(0), {result[0] * result[1], weights[1], result[2], line});
  std::vector<ValueId> operands = {
      new_nodes.View(new_nodes.Permute(lines, {0, 2, 1, 3}),
                     {result[0], result[1], result[2], weights[1] * line}),
      new_nodes.View(new_nodes.Operand(1), {weights[0], weights[1] * line})};
  if (call.operands.size() > 2) operands.push_back(new_nodes.Operand(2));
  new_nodes.Equate(new_nodes.Linear(operands));
}

// conv(x, w) = linear(x[0:], w[0]) + linear(x[1:], w[1]) + ...
void UnfoldConv(RuleContext& context, const Match& match) {
  const Call& call = match.outer.call();
  const std::vector<WindowAxis> windows = PlainWindows(call);
  if (windows.empty() || call.attributes.GetInt("groups", 1) != 1 ||
      !IsStatic(absl::MakeSpan(call.operands[0].shape).subspan(1)) ||
      !context.rewriter.HasOwnWeights(match.outer)) {
    return;
  }
  std::vector<std::vector<Taps>> groups;
  bool tiles = true;
  bool pointwise = true;
  for (const WindowAxis& window : windows) {
    groups.push_back(DisjointGroups(window));
    tiles &= window.kernel == window.stride && window.pad_before + window.pad_after == 0;
    pointwise &= window.kernel == 1;
  }
  const std::vector<std::vector<Taps>> blocks = Blocks(groups);
  if ((tiles && pointwise) || blocks.size() > kMostSummands) return;
  // Per block, a sum copies its features and adds its outputs; a cat copies the features twice.
  // The one permute of tiles mostly takes the place of a change of layout.
  const int64_t outputs = call.operands[1].shape[0].factor();
  const int64_t features = Count(call.operands[1]).factor() / outputs / std::ssize(blocks);
  const bool joined =
      blocks.size() == 1 || (blocks.size() <= kMostJoinedWindows && features < outputs);
  const int64_t copies = tiles ? features / 2 : features + (joined ? features : outputs);
  if (features * outputs < kLeastMacsPerCopy * copies) return;
  Unfolder(context, match.outer, windows).Run(blocks, joined);
}

// conv(x, w) = conv(x, the middle of w) + conv(x, two of its rows, dilated) + ...
void SplitDepthwise(RuleContext& context, const Match& match) {
  const Call& call = match.outer.call();
  const std::vector<WindowAxis> windows = PlainWindows(call);
  if (!IsLargeDepthwise(call) || !context.rewriter.HasOwnWeights(match.outer)) return;
  std::vector<std::vector<Taps>> groups = {
      SymmetricGroups(windows.back().kernel, kMostTaps / std::ssize(windows))};
  if (windows.size() == 2) {
    groups.insert(groups.begin(),
                  SymmetricGroups(windows[0].kernel, kMostTaps / groups[0][0].count));
  }
  const std::vector<std::vector<Taps>> blocks = Blocks(groups);
  if (blocks.size() > kMostSummands) return;
  Expansion new_nodes(context, match.outer);
  std::optional<ValueId> sum;
  for (const std::vector<Taps>& block : blocks) {
    ValueId data = new_nodes.Operand(0);
    Ints pads;
    Ints dilation;
    for (int64_t axis = 0; axis < std::ssize(block); ++axis) {
      const WindowAxis& window = windows[axis];
      // What the group does not reach comes off the padding, and then off the data.
      const int64_t unread = block[axis].first * window.dilation;
      const int64_t before = window.pad_before - unread;
      const int64_t after = window.pad_after - unread;
      const Dim size = call.operands[0].shape[axis + 2];
      if (before < 0 || after < 0) {
        if (!size.is_static()) return;
        data = new_nodes.Slice(data, axis + 2, std::max<int64_t>(-before, 0),
                               size.factor() + std::min<int64_t>(after, 0));
      }
      pads.insert(pads.end(), {std::max<int64_t>(before, 0), std::max<int64_t>(after, 0)});
      dilation.push_back(block[axis].step * window.dilation);
    }
    std::vector<ValueId> operands = {data, WeightsOf(new_nodes, block)};
    if (!sum && call.operands.size() > 2) operands.push_back(new_nodes.Operand(2));
    Attributes attributes = call.attributes;
    attributes.Set("pads", pads).Set("dilation", dilation);
    const ValueId part = new_nodes.Add("conv", operands, attributes);
    sum = sum ? new_nodes.Add("add", {*sum, part}) : part;
  }
  if (new_nodes.Fits(*sum)) new_nodes.Equate(*sum);
}

// conv(dq(x), dq(w)), depthwise, = conv(dq(x), dq(w on the diagonals of groups of 8 channels))
// The sums of codes stay the same, which a split would round in parts.
void GroupDepthwise(RuleContext& context, const Match& match) {
  constexpr int64_t kGroup = 8;
  Rewriter& rewriter = context.rewriter;
  const Term& conv = match.outer;
  const Term& dequantize = match.inner;
  const Type& weight = conv.call().operands[1];
  const int64_t channels = weight.shape[0].factor();
  const int64_t taps = Count(weight).factor() / channels;
  if (match.position != 1 || !IsLargeDepthwise(conv.call()) || channels % kGroup != 0 ||
      rewriter.Terms(conv.operands[0], "dequantize").empty() ||
      !rewriter.IsWeight(dequantize.result) || rewriter.IsSharedWeight(dequantize.result)) {
    return;
  }
  const auto is_zero = [](double code) { return code == 0; };
  const bool per_channel = dequantize.operands.size() > 1;
  const Shape& own = dequantize.call().operands[0].shape;
  const std::optional<Floats> codes = rewriter.Values(dequantize.operands[0]);
  if (!codes || dequantize.call().attributes.GetInt("zero_point") != 0 ||
      (per_channel && (own[0] != channels || dequantize.call().attributes.GetInt("axis") != 0)) ||
      (dequantize.operands.size() > 2 &&
       !std::ranges::all_of(rewriter.Values(dequantize.operands[2]).value_or(Floats{1}),
                            is_zero))) {
    return;
  }
  Floats diagonal(codes->size() * kGroup);
  for (int64_t channel = 0; channel < channels; ++channel) {
    std::copy_n(codes->begin() + channel * taps, taps,
                diagonal.begin() + (channel * kGroup + channel % kGroup) * taps);
  }
  Call wider = dequantize.call();
  wider.operands[0].shape = wider.results[0].shape = {channels, kGroup * taps};
  Classes parts(dequantize.operands.begin(), dequantize.operands.end());
  parts[0] = rewriter.AddConstant({.node = dequantize.from.node}, wider.operands[0],
                                  LoaderOf(FromDoubles(wider.operands[0], diagonal)));
  Call grouped = conv.call();
  grouped.operands[1].shape[1] = kGroup;
  grouped.attributes.Set("groups", channels / kGroup);
  Classes operands(conv.operands.begin(), conv.operands.end());
  operands[1] = rewriter.Add(dequantize, wider, parts);
  rewriter.Equate(conv.result, rewriter.Add(conv, grouped, operands));
}

// avg_pool(x) = conv(x, [1 / k, 1 / k, ...]), depthwise, where every window has the divisor k.
void PoolAsConv(RuleContext& context, const Match& match) {
  const Call& pool = match.outer.call();
  const Dim channels = pool.result().shape[1];
  Shape shape = {channels, 1};
  Ints stride;
  Ints pads;
  for (const WindowAxis& window : PlainWindows(pool)) {
    shape.push_back(window.kernel);
    stride.push_back(window.stride);
    pads.insert(pads.end(), {window.pad_before, window.pad_after});
  }
  const bool same_divisor =
      pool.attributes.Has("divisor") || pool.attributes.GetBool("count_include_pad", true);
  if (stride.empty() || !channels.is_static() || !same_divisor ||
      pool.attributes.GetBool("ceil_mode") ||
      (std::ranges::max(pads) == 0 && !pool.attributes.Has("divisor"))) {
    return;
  }
  const int64_t taps = Product(shape).factor() / channels.factor();
  Expansion new_nodes(context, match.outer);
  const ValueId data = new_nodes.Operand(0);
  const double share = 1 / static_cast<double>(pool.attributes.GetInt("divisor", taps));
  new_nodes.Equate(
      new_nodes.Add("conv", {data, new_nodes.Filled(shape, share)},
                    {{"stride", stride}, {"pads", pads}, {"groups", channels.factor()}}));
}

}  // namespace tautomer::internal

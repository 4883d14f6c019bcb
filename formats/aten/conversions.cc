#include "formats/aten/conversions.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "formats/aten/strides.h"
#include "ir/operators.h"
#include "ir/shape.h"
#include "ir/window.h"

namespace tautomer::internal::aten::conversion {
namespace {

int RankOf(const Call& call) { return call.operands[0].rank(); }
int SpatialRank(const Call& call) { return RankOf(call) - 2; }

// Removes an attribute that is a list of integers, or one integer.
Ints Take(Call& call, absl::string_view name) {
  const absl::Span<const int64_t> list = call.attributes.GetInts(name);
  Ints values(list.begin(), list.end());
  if (const auto* one = std::get_if<int64_t>(call.attributes.Find(name))) values = {*one};
  call.attributes.Erase(name);
  return values;
}

// As Take, with negative axes counted from the end.
Ints TakeAxes(Call& call, absl::string_view name) {
  Ints axes = Take(call, name);
  for (int64_t& axis : axes) axis += axis < 0 ? RankOf(call) : 0;
  return axes;
}

Ints AllAxes(const Call& call) { return Ascending(RankOf(call)); }

bool AreAxes(const Call& call, const Ints& axes) {
  return std::ranges::all_of(axes, [&](int64_t axis) { return axis >= 0 && axis < RankOf(call); });
}

// The operand's extent along `axis`, if that is an axis.
std::optional<Dim> ExtentAlongAxis(const Call& call) {
  const int64_t axis = call.attributes.GetInt("axis");
  return AreAxes(call, {axis}) ? std::optional(call.operands[0].shape[axis]) : std::nullopt;
}

bool Set(Call& call, absl::string_view name, Attribute value) {
  call.attributes.Set(name, std::move(value));
  return true;
}

// Removes the attribute, and says whether it was `expected`.
bool Expect(Call& call, absl::string_view name, const Attribute& expected) {
  const Attribute* value = call.attributes.Find(name);
  const bool equal = value != nullptr && *value == expected;
  call.attributes.Erase(name);
  return equal;
}

bool ReadPermute(Call& call) { return Set(call, "dims", TakeAxes(call, "dims")); }

// Without axes it reverses them all, as `t` does.
bool ReadTranspose(Call& call) {
  Ints dims = AllAxes(call);
  const Ints a = TakeAxes(call, "a");
  const Ints b = TakeAxes(call, "b");
  if (a.size() != b.size() || !AreAxes(call, a) || !AreAxes(call, b)) return false;
  if (a.empty()) {
    std::ranges::reverse(dims);
  } else {
    std::swap(dims[a[0]], dims[b[0]]);
  }
  return Set(call, "dims", dims);
}

bool ReadMoveAxis(Call& call) {
  const Ints from = TakeAxes(call, "source");
  const Ints to = TakeAxes(call, "destination");
  if (from.size() != to.size() || !AreAxes(call, from) || !AreAxes(call, to)) return false;
  Ints dims(RankOf(call), -1);
  for (size_t i = 0; i < from.size(); ++i) dims[to[i]] = from[i];
  for (int64_t axis : AllAxes(call)) {
    const auto free = std::ranges::find(dims, -1);
    if (free != dims.end() && std::ranges::count(from, axis) == 0) *free = axis;
  }
  return Set(call, "dims", dims);
}

// A symbolic axis would go whenever its size is 1.
bool ReadSqueeze(Call& call) {
  const Ints axes = call.attributes.Has("dim") ? TakeAxes(call, "dim") : AllAxes(call);
  const auto is_static = [&](int64_t axis) { return call.operands[0].shape[axis].is_static(); };
  return AreAxes(call, axes) && std::ranges::all_of(axes, is_static);
}

// The operand is the source; the destination gives only its type.
bool ReadCopy(Call& call) {
  if (call.operands[0].shape == call.result().shape) return true;
  call.op = "expand";
  return call.operands[0].dtype == call.result().dtype && RankOf(call) <= call.result().rank();
}

bool ReadTile(Call& call) {
  Ints repeats = Take(call, "repeats");
  while (std::ssize(repeats) < RankOf(call)) repeats.insert(repeats.begin(), 1);
  return Set(call, "repeats", repeats);
}

bool ReadSlice(Call& call) {
  const std::optional<Dim> extent = ExtentAlongAxis(call);
  if (!extent) return true;
  if (call.op == "slice" && call.operands[0].shape == call.result().shape) {
    call.op = "view";
    call.attributes = {};
    return true;
  }
  const auto is_symbolic = [](const Attributes::Entry& entry) {
    return !std::holds_alternative<int64_t>(entry.second);
  };
  if (std::ranges::any_of(call.attributes, is_symbolic)) return false;
  int64_t start = call.attributes.GetInt("start");
  int64_t stop = call.attributes.GetInt("stop", std::numeric_limits<int64_t>::max());
  if (extent->is_static()) {
    const int64_t size = extent->factor();
    start = std::clamp<int64_t>(start < 0 ? start + size : start, 0, size);
    stop = std::clamp<int64_t>(stop < 0 ? stop + size : stop, start, size);
  } else if (start < 0 || stop < start || stop > kMaxElements) {
    return false;
  }
  call.attributes.Set("start", start).Set("stop", stop);
  return true;
}

bool ReadNarrow(Call& call) {
  const std::optional<Dim> extent = ExtentAlongAxis(call);
  const Ints length = Take(call, "length");
  int64_t start = call.attributes.GetInt("start");
  if (!extent || length.size() != 1 || (start < 0 && !extent->is_static())) return false;
  if (start < 0) start += extent->factor();
  if (start < 0 || length[0] < 0 || std::max(start, length[0]) > kMaxElements) return false;
  call.attributes.Set("start", start).Set("stop", start + length[0]);
  return true;
}

bool ReadSelect(Call& call) {
  const std::optional<Dim> extent = ExtentAlongAxis(call);
  const int64_t index = call.attributes.GetInt("index");
  if (!extent || index >= 0) return true;
  return extent->is_static() && Set(call, "index", index + extent->factor());
}

bool ReadSplit(Call& call) {
  const std::optional<Dim> extent = ExtentAlongAxis(call);
  if (!extent || !extent->is_static()) return false;
  Ints sizes;
  for (const Type& result : call.results) {
    if (result.rank() != RankOf(call) ||
        !result.shape[call.attributes.GetInt("axis")].is_static()) {
      return false;
    }
    sizes.push_back(result.shape[call.attributes.GetInt("axis")].factor());
  }
  return Set(call, "sizes", sizes);
}

// ATen lists the pads from the last axis backwards. This turns either order into the other.
Ints ReversePairs(Ints pads) {
  std::ranges::reverse(pads);
  for (size_t i = 0; i + 1 < pads.size(); i += 2) std::swap(pads[i], pads[i + 1]);
  return pads;
}

bool ReadPad(Call& call) {
  Ints pads = Take(call, "pads");
  if (pads.size() % 2 != 0 || std::ssize(pads) > 2 * RankOf(call)) return false;
  pads.resize(2 * RankOf(call));
  return Set(call, "pads", ReversePairs(pads));
}

bool WritePad(Call& call) {
  Ints pads = ReversePairs(Take(call, "pads"));
  while (pads.size() > 2 && pads.back() == 0 && pads[pads.size() - 2] == 0) {
    pads.resize(pads.size() - 2);
  }
  return !pads.empty() && Set(call, "pads", pads);
}

bool ReadEdgePad(Call& call, const std::string& mode) {
  const Ints pads = ReversePairs(Take(call, "pads"));
  call.op = "pad_edge";
  call.attributes = {{"pads", pads}, {"mode", mode}};
  return std::ssize(pads) == 2 * SpatialRank(call) && !pads.empty() && std::ranges::min(pads) >= 0;
}

bool WriteEdgePad(Call& call, const std::string& mode) {
  return Expect(call, "mode", mode) && Set(call, "pads", ReversePairs(Take(call, "pads")));
}

bool ReadAnyPad(Call& call) {
  const std::string mode(call.attributes.GetString("mode", "constant"));
  if (mode == "reflect" || mode == "replicate") return ReadEdgePad(call, mode);
  return mode == "constant" && ReadPad(call);
}

bool ReadFlip(Call& call) {
  const Ints axes = TakeAxes(call, "dims");
  return axes.size() == 1 && RankOf(call) > 0 && Set(call, "axis", axes[0]);
}

bool WriteFlip(Call& call) { return Set(call, "dims", Take(call, "axis")); }

// The type of a quantize's result or a dequantize's operand.
Range RangeOfCodes(const Call& call) {
  return RangeOf(call.op == "dequantize" ? call.operands[0].dtype : call.result().dtype);
}

bool StateRange(Call& call) {
  Attributes& attributes = call.attributes;
  attributes.Set("quant_min", attributes.GetInt("quant_min", RangeOfCodes(call).min));
  attributes.Set("quant_max", attributes.GetInt("quant_max", RangeOfCodes(call).max));
  return true;
}

// For kernels that may clamp to the type's range, whatever their arguments say.
bool HasFullRange(Call& call) {
  StateRange(call);
  const Range range{call.attributes.GetInt("quant_min"), call.attributes.GetInt("quant_max")};
  return call.op == "dequantize" ? call.result().dtype == DType::kFloat32
                                 : range == RangeOfCodes(call);
}

bool WriteRequantizeToType(Call& call) {
  const bool fits = HasFullRange(call);
  call.attributes.Erase("quant_min").Erase("quant_max");
  return fits;
}

// A bound that is a float would promote integers.
bool WriteClamp(Call& call) {
  const bool bounded = call.attributes.Has("min") || call.attributes.Has("max");
  if (!bounded && call.op == "clamp") return false;
  for (const char* name : {"min", "max"}) {
    const auto* bound = std::get_if<double>(call.attributes.Find(name));
    if (bound == nullptr || IsFloat(call.result().dtype)) continue;
    if (*bound != std::trunc(*bound) || std::abs(*bound) > 0x1p53) return false;
    call.attributes.Set(name, static_cast<int64_t>(*bound));
  }
  return true;
}

bool ReadChannels(Call& call) { return RankOf(call) >= 2 && Set(call, "axis", int64_t{1}); }
bool WriteChannels(Call& call) { return Expect(call, "axis", int64_t{1}); }

bool ReadReduce(Call& call) {
  // To `any` and `all` an empty list means no axis, and to the others every axis.
  const bool listed = call.attributes.Has("axes");
  Ints axes = TakeAxes(call, "axes");
  if (axes.empty() && listed && HasTrait(call.op, kPredicate)) return false;
  if (axes.empty()) axes = AllAxes(call);
  std::ranges::sort(axes);
  return RankOf(call) > 0 && Set(call, "axes", axes);
}

bool WriteOneAxis(Call& call) {
  const Ints axes = Take(call, "axes");
  return axes.size() == 1 && Set(call, "axes", axes[0]);
}

bool ReadVariance(Call& call) {
  if (!call.attributes.GetBool("unbiased", true)) call.attributes.Set("correction", int64_t{0});
  call.attributes.Erase("unbiased");
  return ReadReduce(call);
}

bool ReadRows(Call& call) {
  const int64_t rank = std::ssize(Take(call, "normalized_shape"));
  return rank > 0 && Set(call, "rank", rank);
}

bool WriteRows(Call& call) {
  const absl::Span<const Dim> shape = call.result().shape;
  const absl::Span<const Dim> rows = shape.last(call.attributes.GetInt("rank", 1));
  call.attributes.Erase("rank");
  return IsStatic(rows) && Set(call, "normalized_shape", ExampleSizes(rows));
}

bool ReadRmsNorm(Call& call) {
  if (call.attributes.Has("eps")) return ReadRows(call);
  call.attributes.Set("eps", double{std::numeric_limits<float>::epsilon()});
  return call.result().dtype == DType::kFloat32 && ReadRows(call);
}

// The type in which a normalization keeps its statistics on the CPU.
Type Statistics(const Call& call, Shape shape) {
  return {call.operands.back().dtype, std::move(shape)};
}

std::vector<Type> LayerNormResults(const Call& call) {
  Shape shape = call.result().shape;
  std::fill(shape.end() - call.attributes.GetInt("rank", 1), shape.end(), 1);
  return {2, Statistics(call, shape)};
}

std::vector<Type> BatchNormResults(const Call& call) { return {2, Statistics(call, {0})}; }

std::vector<Type> GroupNormResults(const Call& call) {
  return {2, Statistics(call, {call.result().shape[0], call.attributes.GetInt("groups", 1)})};
}

std::vector<Type> IndexResults(const Call& call) { return {{DType::kInt64, call.result().shape}}; }

// Gives the attribute one number per spatial axis. ATen lets one number stand for all.
bool Spread(Call& call, absl::string_view name, Ints fallback) {
  Ints values = Take(call, name);
  if (values.empty()) values = std::move(fallback);
  if (values.size() == 1) values.resize(SpatialRank(call), values[0]);
  return std::ssize(values) == SpatialRank(call) && Set(call, name, values);
}

bool ReadWindow(Call& call) {
  if (SpatialRank(call) < 1 || !Spread(call, "padding", {0})) return false;
  Ints pads;
  for (int64_t pad : Take(call, "padding")) pads.insert(pads.end(), 2, pad);
  call.attributes.Set("pads", pads);
  return call.op == "avg_pool" || Spread(call, "dilation", {1});
}

bool WriteWindow(Call& call) {
  Ints stride;
  Ints padding;
  Ints dilation;
  for (int spatial = 0; spatial < SpatialRank(call); ++spatial) {
    const WindowAxis axis = WindowAlong(call, spatial);
    if (axis.pad_before != axis.pad_after) return false;
    stride.push_back(axis.stride);
    padding.push_back(axis.pad_before);
    dilation.push_back(axis.dilation);
  }
  call.attributes.Erase("pads").Set("stride", stride).Set("padding", padding);
  return call.op == "avg_pool" || Set(call, "dilation", dilation);
}

bool ReadConv(Call& call) {
  if (call.operands[1].rank() != RankOf(call) || !ReadWindow(call)) return false;
  if (!call.attributes.GetBool("transposed")) {
    call.attributes.Erase("output_padding");
  } else if (!Spread(call, "output_padding", {0})) {
    return false;
  }
  return Spread(call, "stride", {1});
}

bool WriteConvolution(Call& call) {
  return WriteWindow(call) && Spread(call, "output_padding", {0});
}

bool ReadConvPadding(Call& call) {
  const bool same = call.attributes.GetString("padding") == "same";
  if (!ReadConv(call)) return false;
  if (!same) return true;
  Ints pads;
  for (int spatial = 0; spatial < SpatialRank(call); ++spatial) {
    const WindowAxis axis = WindowAlong(call, spatial);
    int64_t total = 0;
    if (__builtin_mul_overflow(axis.dilation, axis.kernel - 1, &total)) return false;
    pads.insert(pads.end(), {total / 2, total - total / 2});
  }
  return Set(call, "pads", pads);
}

bool ReadPool(Call& call) {
  if (!ReadWindow(call) || !Spread(call, "kernel", {})) return false;
  const absl::Span<const int64_t> kernel = call.attributes.GetInts("kernel");
  return Spread(call, "stride", Ints(kernel.begin(), kernel.end()));
}

}  // namespace

const Conversion kPermute{ReadPermute};
const Conversion kTranspose{ReadTranspose};
const Conversion kMoveAxis{ReadMoveAxis};
const Conversion kSqueeze{ReadSqueeze};
const Conversion kCopy{ReadCopy};
const Conversion kTile{ReadTile};
const Conversion kSlice{ReadSlice};
const Conversion kNarrow{ReadNarrow};
const Conversion kSelect{ReadSelect};
const Conversion kSplit{ReadSplit};
const Conversion kPad{ReadPad, WritePad};
const Conversion kAnyPad{ReadAnyPad};
const Conversion kReflect{[](Call& call) { return ReadEdgePad(call, "reflect"); },
                          [](Call& call) { return WriteEdgePad(call, "reflect"); }};
const Conversion kReplicate{[](Call& call) { return ReadEdgePad(call, "replicate"); },
                            [](Call& call) { return WriteEdgePad(call, "replicate"); }};
const Conversion kEmbedding{[](Call& call) { return Set(call, "axis", int64_t{0}); },
                            [](Call& call) { return Expect(call, "axis", int64_t{0}); }};
const Conversion kIndexSelect{[](Call& call) { return call.operands[1].rank() == 1; },
                              [](Call& call) { return call.operands[1].rank() == 1; }};
// Indexing alone takes negative indices, so a call that came from it has to stay with it.
const Conversion kIndex{[](Call& call) { return Set(call, "wraps", true); },
                        [](Call& call) { return Expect(call, "wraps", true); }};
const Conversion kFlip{ReadFlip, WriteFlip};

const Conversion kQuantize{nullptr, StateRange};
const Conversion kQuantizeToType{HasFullRange, HasFullRange};
const Conversion kRequantizeToType{nullptr, WriteRequantizeToType};
const Conversion kZeros{[](Call& call) { return Set(call, "value", int64_t{0}); }};
const Conversion kOnes{[](Call& call) { return Set(call, "value", int64_t{1}); }};
const Conversion kClamp{nullptr, WriteClamp};
const Conversion kRelu6{
    [](Call& call) { return Set(call, "min", int64_t{0}) && Set(call, "max", int64_t{6}); }};
const Conversion kPrelu{
    [](Call& call) { return call.operands[1].rank() == 1 && ReadChannels(call); }, WriteChannels};
const Conversion kBatchNorm{ReadChannels, WriteChannels};
const Conversion kNativeBatchNorm{ReadChannels, WriteChannels, BatchNormResults};
const Conversion kReduce{ReadReduce};
const Conversion kReduceOne{ReadReduce, WriteOneAxis};
const Conversion kVariance{ReadVariance};
const Conversion kSort{nullptr, nullptr, IndexResults};
const Conversion kLayerNorm{ReadRows, WriteRows};
const Conversion kNativeLayerNorm{ReadRows, WriteRows, LayerNormResults};
const Conversion kRmsNorm{ReadRmsNorm, WriteRows};
const Conversion kLinear{
    nullptr, [](Call& call) { return call.operands.size() < 3 || call.operands[2].rank() <= 1; }};

const Conversion kConvolution{ReadConv, WriteConvolution};
const Conversion kConv{ReadConv, WriteWindow};
const Conversion kConvPadding{ReadConvPadding};
const Conversion kConvTranspose{
    [](Call& call) { return Set(call, "transposed", true) && ReadConv(call); },
    [](Call& call) { return WriteConvolution(call) && Expect(call, "transposed", true); }};
const Conversion kPool{ReadPool, WriteWindow};
const Conversion kPoolWithIndices{ReadPool, WriteWindow, IndexResults};
const Conversion kNearestExact{[](Call& call) { return Set(call, "exact", true); },
                               [](Call& call) { return Expect(call, "exact", true); }};
const Conversion kResizeLinear{[](Call& call) { return Set(call, "mode", "linear"); },
                               [](Call& call) { return Expect(call, "mode", "linear"); }};
const Conversion kResizeCubic{[](Call& call) { return Set(call, "mode", "cubic"); },
                              [](Call& call) { return Expect(call, "mode", "cubic"); }};
const Conversion kNativeGroupNorm{nullptr, nullptr, GroupNormResults};

}  // namespace tautomer::internal::aten::conversion

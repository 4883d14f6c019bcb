#include <algorithm>
#include <limits>

#include "formats/onnx/blocks.h"
#include "formats/onnx/export/kernels.h"
#include "formats/onnx/export/speller.h"
#include "formats/onnx/literals.h"
#include "ir/shape.h"

namespace tautomer::internal::onnx {
namespace {

// Writes a permute as the DepthToSpace or SpaceToDepth that it came from, if it still is one.
bool SpellBlocks(Speller& s) {
  const bool to_space = s.Prefers("DepthToSpace");
  const char* op_type = to_space ? "DepthToSpace" : "SpaceToDepth";
  if (!s.Prefers(op_type) || !HasKernel(op_type, s.dtype(), s.opset()) ||
      !std::ranges::equal(s.attributes().GetInts("dims"), BlockAxes(to_space))) {
    return false;
  }
  const Shape& deep = to_space ? s.shape() : s.call().result().shape;
  const Dim& block = deep[1];
  if (block != deep[2] || !block.is_static()) return false;
  const Shape depth = {deep[0], block * block * deep[3], deep[4], deep[5]};
  const Shape space = {deep[0], deep[3], deep[4] * block, deep[5] * block};
  s.Add(op_type, {s.Viewed(0, to_space ? depth : space)}, {{"blocksize", block.factor()}});
  s.Gives(to_space ? space : depth);
  return true;
}

// With all axes before the last three in one.
Shape AsImages(const Shape& shape) {
  const auto last = shape.end() - 3;
  return {Product(Shape(shape.begin(), last)), last[0], last[1], last[2]};
}

// What Expand needs to take `from` to `to`: only the extents that grow, so that a symbolic size
// that stays is not computed.
Shape Growth(const Shape& from, Shape to) {
  for (size_t i = 1; i <= from.size(); ++i) {
    Dim& extent = to[to.size() - i];
    if (!extent.is_static() && extent == from[from.size() - i]) extent = 1;
  }
  return to;
}

void AddSlice(Speller& s, int64_t start, int64_t stop, int64_t step) {
  s.Add("Slice", {s.Operand(), IntVector({start}), IntVector({stop}), IntVector({s.axis()}),
                  IntVector({step})});
}

void AddPad(Speller& s, Speller::Input pads) {
  const Attribute* value = s.attributes().Find("value");
  s.Add("Pad",
        {s.Operand(), std::move(pads), value == nullptr ? Speller::Input() : s.Scalar(*value)});
}

}  // namespace

absl::Status SpellMove(Speller& s) {
  if (s.op() == "permute") {
    if (SpellBlocks(s)) return absl::OkStatus();
    // An empty list has no type in ONNX's attributes.
    s.Add("Transpose", {s.Operand()},
          s.rank() == 0 ? Attributes() : Attributes{{"perm", *s.attributes().Find("dims")}});
    return absl::OkStatus();
  }
  const int64_t factor = s.attributes().GetInt("factor");
  const Shape from = AsImages(s.shape());
  const Shape to = AsImages(s.call().result().shape);
  if (s.op() == "pixel_shuffle" || s.opset() >= 28) {
    s.Add(s.op() == "pixel_shuffle" ? "DepthToSpace" : "SpaceToDepth", {s.Viewed(0, from)},
          {{"blocksize", factor}, {"mode", std::string("CRD")}});
    s.Gives(to);
    return absl::OkStatus();
  }
  s.Add("Transpose", {s.Viewed(0, {from[0], from[1], to[2], factor, to[3], factor})},
        {{"perm", Ints{0, 1, 3, 5, 2, 4}}});
  s.Gives({from[0], from[1], factor, factor, to[2], to[3]});
  return absl::OkStatus();
}

absl::Status SpellExpand(Speller& s) {
  Shape from = s.shape();
  Shape to = s.call().result().shape;
  if (s.op() == "repeat") {
    from.insert(from.begin(), to.size() - from.size(), 1);
    s.Add("Tile", {s.Viewed(0, from), IntVector(s.attributes().GetInts("repeats"))});
    return absl::OkStatus();
  }
  if (s.op() == "repeat_interleave") {
    from.insert(from.begin() + s.axis() + 1, 1);
    to = from;
    to[s.axis() + 1] = s.attributes().GetInt("repeats");
  }
  s.Add("Expand", {s.Viewed(0, from), Growth(from, to)});
  s.Gives(to);
  return absl::OkStatus();
}

absl::Status SpellSlice(Speller& s) {
  const Attributes& range = s.attributes();
  if (s.op() == "select") {
    s.Add("Gather", {s.Operand(), ScalarTensor(DType::kInt64, range.GetInt("index"))},
          {{"axis", s.axis()}});
  } else {
    AddSlice(s, range.GetInt("start"), range.GetInt("stop"), range.GetInt("step", 1));
  }
  return absl::OkStatus();
}

absl::Status SpellSplit(Speller& s) {
  const absl::Span<const int64_t> sizes = s.attributes().GetInts("sizes");
  if (s.opset() >= 13) {
    s.Add("Split", {s.Operand(), IntVector(sizes)}, {{"axis", s.axis()}}, sizes.size());
  } else {
    s.Add("Split", {s.Operand()}, {{"axis", s.axis()}, {"split", *s.attributes().Find("sizes")}},
          sizes.size());
  }
  return absl::OkStatus();
}

absl::Status SpellCat(Speller& s) {
  std::vector<Speller::Input> parts = s.Operands();
  for (size_t i = 0; s.op() == "stack" && i < parts.size(); ++i) {
    Shape shape = s.shape(i);
    shape.insert(shape.begin() + s.axis(), 1);
    parts[i] = s.Viewed(i, std::move(shape));
  }
  s.Add("Concat", std::move(parts), {{"axis", s.axis()}});
  return absl::OkStatus();
}

absl::Status SpellPad(Speller& s) {
  AddPad(s, IntVector(FrontsThenBacks(s.attributes().GetInts("pads"))));
  return absl::OkStatus();
}

// take, gather, flip, slice_scatter, slice_dynamic and pad_dynamic.
absl::Status SpellIndexed(Speller& s) {
  const Attributes axis = {{"axis", s.axis()}};
  if (s.op() == "flip") {
    AddSlice(s, -1, std::numeric_limits<int64_t>::min(), -1);
  } else if (s.op() == "slice_dynamic") {
    s.Add("Slice", {s.Operand(), s.Operand(1), s.Operand(2), IntVector({s.axis()}),
                    IntVector({s.attributes().GetInt("step", 1)})});
  } else if (s.op() == "pad_dynamic") {
    const auto zeros = [](int64_t count) { return IntVector(Ints(count)); };
    std::vector<Speller::Input> pads = {s.Operand(1), s.Operand(2)};
    if (s.rank() > 1) pads.insert(pads.begin() + 1, zeros(s.rank() - 1));
    if (s.axis() > 0) pads.insert(pads.begin(), zeros(s.axis()));
    if (s.axis() < s.rank() - 1) pads.emplace_back(zeros(s.rank() - 1 - s.axis()));
    AddPad(s, s.Add("Concat", std::move(pads), {{"axis", int64_t{0}}}));
    s.RunsAsOne();
  } else if (s.op() == "slice_scatter") {
    const Dim& extent = s.shape()[s.axis()];
    if (!extent.is_static()) return s.Unwritable();
    Ints positions = Ascending(extent.factor());
    for (int64_t i = 0; i < s.shape(1)[s.axis()].factor(); ++i) {
      positions[s.attributes().GetInt("start") + i * s.attributes().GetInt("step", 1)] =
          extent.factor() + i;
    }
    s.Add("Gather", {s.Add("Concat", s.Operands(), axis), IntVector(positions)}, axis);
  } else {
    const DType indices =
        s.call().operands[1].dtype == DType::kInt32 ? DType::kInt32 : DType::kInt64;
    s.Add(s.op() == "take" ? "Gather" : "GatherElements", {s.Operand(), s.Converted(1, indices)},
          axis);
  }
  return absl::OkStatus();
}

}  // namespace tautomer::internal::onnx

// From a call to its signature, form by form.
#include <algorithm>

#include "ir/axes/notation.h"
#include "ir/axes/signature.h"
#include "ir/operators.h"
#include "ir/shape.h"
#include "ir/window.h"

namespace tautomer::internal {
namespace {

constexpr int kInputLink = 0;
constexpr int kOutputLink = 1;

// The shapes of a call's tensors, which the functions below adjust until they line up.
class Lineup {
 public:
  explicit Lineup(const Call& call) {
    for (const Type& operand : call.operands) shapes_.push_back(operand.shape);
    shapes_.push_back(call.result().shape);
    axes_.resize(shapes_.size());
  }

  int result() const { return static_cast<int>(shapes_.size()) - 1; }
  Shape& shape(int tensor) { return shapes_[tensor]; }
  CoreAxis& core(int tensor, int axis) { return axes_[tensor].core[axis]; }

  void InsertUnit(int tensor, int64_t axis) {
    shapes_[tensor].insert(shapes_[tensor].begin() + axis, 1);
  }
  // Makes the last `rank` axes the core, with unit axes in front if there are fewer.
  void SetCore(int tensor, size_t rank) {
    Shape& shape = shapes_[tensor];
    while (shape.size() < rank) InsertUnit(tensor, 0);
    for (size_t i = shape.size() - rank; i < shape.size(); ++i) {
      axes_[tensor].core.push_back({shape[i]});
    }
    shape.resize(shape.size() - rank);
  }
  void KeepWhole(int tensor) {
    SetCore(tensor, shapes_[tensor].size());
    axes_[tensor].looped = false;
  }
  // Keeps the operands from `first` on whole, each as a vector.
  void KeepVectors(int first, int link) {
    for (int tensor = first; tensor < result(); ++tensor) {
      shape(tensor) = {Product(shape(tensor))};
      KeepWhole(tensor);
      core(tensor, 0).link = link;
    }
  }

  // What is not core becomes free loops, aligned at the last axis.
  Signature Align() {
    size_t rank = 0;
    for (const Shape& shape : shapes_) rank = std::max(rank, shape.size());
    Signature signature{std::vector<LoopAxis>(rank), axes_};
    for (Shape& shape : shapes_) {
      shape.insert(shape.begin(), rank - shape.size(), 1);
      for (size_t i = 0; i < rank; ++i) signature.loops[i].extents.push_back(shape[i]);
    }
    return signature;
  }
  Signature Align(int64_t axis, AxisKind kind) {
    Signature signature = Align();
    signature.loops[axis].kind = kind;
    return signature;
  }

 private:
  std::vector<Shape> shapes_;
  std::vector<TensorAxes> axes_;
};

int64_t AxisAttribute(const Call& call) { return call.attributes.GetInt("axis"); }

Signature PointwiseAxes(const Call& call, Lineup& tensors) {
  for (int i = 0; i < tensors.result(); ++i) {
    // A 0-d operand does not promote the result's type, as one of shape [1] does.
    if (call.operands.size() > 1 && tensors.shape(i).empty()) tensors.KeepWhole(i);
  }
  return tensors.Align();
}

Signature ExpandAxes(const Call& call, Lineup& tensors) {
  const Signature aligned = tensors.Align();
  Signature signature{{}, aligned.tensors};
  for (const LoopAxis& axis : aligned.loops) {
    const LoopAxis kept = {AxisKind::kFree, {axis.extents[0], axis.extents[0]}};
    const LoopAxis copies = {AxisKind::kFree, {1, *axis.extents[1].DividedBy(axis.extents[0])}};
    const bool interleaved = call.op == "repeat_interleave";
    signature.loops.push_back(interleaved ? kept : copies);
    signature.loops.push_back(interleaved ? copies : kept);
  }
  return signature;
}

Signature SliceAxes(const Call& call, Lineup& tensors) {
  int64_t axis = AxisAttribute(call);
  const bool select = call.op == "select";
  if (select) tensors.InsertUnit(1, axis);
  const Dim length = tensors.shape(1)[axis];
  const int64_t step = length == 1 ? 1 : call.attributes.GetInt("step", 1);
  if (step != 1) {
    if (length.Times(step) != tensors.shape(0)[axis]) return tensors.Align(axis, AxisKind::kWhole);
    // x[1::2] is column 1 of x seen as [n, 2].
    tensors.shape(0)[axis++] = length;
    tensors.InsertUnit(0, axis);
    tensors.InsertUnit(1, axis);
    tensors.shape(0)[axis] = step;
  }
  Signature signature = tensors.Align(axis, AxisKind::kRange);
  signature.loops[axis].before = call.attributes.GetInt(select ? "index" : "start");
  return signature;
}

Signature CatAxes(const Call& call, Lineup& tensors) {
  for (int i = 0; call.op == "stack" && i < tensors.result(); ++i) {
    tensors.InsertUnit(i, AxisAttribute(call));
  }
  return tensors.Align(AxisAttribute(call), AxisKind::kRange);
}

Signature PadAxes(const Call& call, Lineup& tensors) {
  Signature signature = tensors.Align();
  const absl::Span<const int64_t> pads = call.attributes.GetInts("pads");
  for (size_t i = 0; i < signature.loops.size(); ++i) {
    LoopAxis& axis = signature.loops[i];
    axis.before = pads[2 * i];
    axis.after = pads[2 * i + 1];
    if (axis.before != 0 || axis.after != 0) axis.kind = AxisKind::kWhole;
  }
  return signature;
}

Signature TakeAxes(const Call& call, Lineup& tensors) {
  tensors.shape(2) = tensors.shape(0);
  tensors.shape(2)[AxisAttribute(call)] = Count(call.operands[1]);
  tensors.KeepVectors(1, kNoLink);
  return tensors.Align(AxisAttribute(call), AxisKind::kWhole);
}

Signature ChannelAxes(const Call& call, Lineup& tensors) {
  if (call.operands.size() == 1) return tensors.Align();
  const int64_t axis = AxisAttribute(call);
  const bool shared = Count(call.operands[1]) != tensors.shape(0)[axis];
  tensors.KeepVectors(1, shared ? kNoLink : kInputLink);
  Signature signature = tensors.Align(axis, AxisKind::kWhole);
  signature.loops[axis].link = kInputLink;
  return signature;
}

Signature ReduceAxes(const Call& call, Lineup& tensors) {
  const absl::Span<const int64_t> axes = call.attributes.GetInts("axes");
  tensors.shape(1) = tensors.shape(0);
  for (int64_t axis : axes) tensors.shape(1)[axis] = 1;
  Signature signature = tensors.Align();
  for (int64_t axis : axes) signature.loops[axis].kind = AxisKind::kReduced;
  return signature;
}

Signature AlongAxisAxes(const Call& call, Lineup& tensors) {
  if (call.op.ends_with("_dynamic")) tensors.KeepVectors(1, kNoLink);
  if (call.result().rank() < call.operands[0].rank()) tensors.InsertUnit(1, AxisAttribute(call));
  return tensors.Align(AxisAttribute(call), AxisKind::kWhole);
}

Signature RowsAxes(const Call& call, Lineup& tensors) {
  const auto rank = static_cast<size_t>(call.attributes.GetInt("rank", 1));
  for (int tensor : {0, tensors.result()}) {
    Shape& shape = tensors.shape(tensor);
    const Dim features = Product(absl::MakeSpan(shape).last(rank));
    shape.resize(shape.size() - rank);
    shape.push_back(features);
    tensors.SetCore(tensor, 1);
    tensors.core(tensor, 0).link = kInputLink;
  }
  tensors.KeepVectors(1, kInputLink);
  return tensors.Align();
}

// The rows of a are a loop like the batch, along which b is broadcast, unless a is transposed.
Signature MatmulAxes(const Call& call, Lineup& tensors) {
  const bool transpose_a = ReadsTransposed(call, 0);
  const bool transpose_b = ReadsTransposed(call, 1);
  for (int tensor = 0; tensor <= tensors.result(); ++tensor) {
    tensors.SetCore(tensor, tensor == 1 || transpose_a ? 2 : 1);
  }
  if (!transpose_a) tensors.shape(1).push_back(1);
  tensors.core(0, 0).link = tensors.core(1, transpose_b ? 1 : 0).link = kInputLink;
  const Dim columns = tensors.core(1, transpose_b ? 0 : 1).extent;
  tensors.core(1, transpose_b ? 0 : 1).link = kOutputLink;
  for (int tensor = 2; tensor <= tensors.result(); ++tensor) {
    CoreAxis& last = tensors.core(tensor, transpose_a ? 1 : 0);
    if (last.extent == columns) last.link = kOutputLink;
  }
  return tensors.Align();
}

Signature WindowAxes(const Call& call, Lineup& tensors) {
  const int rank = call.result().rank();
  for (int tensor : {0, tensors.result()}) tensors.SetCore(tensor, rank - 1);
  for (int tensor = 1; tensor < tensors.result(); ++tensor) tensors.KeepWhole(tensor);
  if (call.op == "conv" && call.attributes.GetInt("groups", 1) == 1 &&
      !call.attributes.GetBool("transposed")) {
    const int channels = IsChannelsLast(call) ? rank - 1 : 1;
    tensors.core(0, channels - 1).link = tensors.core(1, channels).link = kInputLink;
    tensors.core(tensors.result(), channels - 1).link = kOutputLink;
    for (int tensor = 1; tensor < tensors.result(); ++tensor) {
      tensors.core(tensor, 0).link = kOutputLink;
    }
  }
  return tensors.Align();
}

std::optional<Signature> CustomAxes(const Call& call, Lineup& tensors) {
  absl::StatusOr<CoreRanks> ranks = ParseAxisNotation(call.attributes.GetString(kAxisSignature));
  if (!ranks.ok()) return std::nullopt;
  ranks->operands.resize(call.operands.size());
  ranks->operands.emplace_back(ranks->result);
  for (int tensor = 0; tensor <= tensors.result(); ++tensor) {
    const std::optional<int> rank = ranks->operands[tensor];
    if (rank > std::ssize(tensors.shape(tensor))) return std::nullopt;
    if (rank && !tensors.shape(tensor).empty()) {
      tensors.SetCore(tensor, *rank);
    } else {
      tensors.KeepWhole(tensor);
    }
  }
  // A signature that the shapes contradict is not believed.
  size_t loop_rank = 0;
  for (int i = 0; i < tensors.result(); ++i)
    loop_rank = std::max(loop_rank, tensors.shape(i).size());
  if (loop_rank == 0 || loop_rank != tensors.shape(tensors.result()).size()) return std::nullopt;
  Signature signature = tensors.Align();
  const auto broadcasts = [](const LoopAxis& axis) {
    const absl::Span<const Dim> operands(axis.extents.data(), axis.extents.size() - 1);
    const auto full = std::ranges::count(operands, axis.extents.back());
    return axis.extents.back() == 1
               ? full == std::ssize(operands)
               : full > 0 && full + std::ranges::count(operands, Dim(1)) == std::ssize(operands);
  };
  if (!std::ranges::all_of(signature.loops, broadcasts)) return std::nullopt;
  return signature;
}

std::optional<Signature> UnsimplifiedAxes(const Call& call) {
  Lineup tensors(call);
  const OperatorInfo* info = FindOperator(call.op);
  if (info == nullptr) return CustomAxes(call, tensors);
  if (call.op == "lookup" && call.operands[0].shape == call.result().shape) {
    tensors.KeepWhole(1);
    return tensors.Align();
  }
  switch (info->form) {
    case Form::kPointwise:
      return PointwiseAxes(call, tensors);
    case Form::kExpand:
      return ExpandAxes(call, tensors);
    case Form::kSlice:
      return SliceAxes(call, tensors);
    case Form::kCat:
      return CatAxes(call, tensors);
    case Form::kPad:
      return PadAxes(call, tensors);
    case Form::kTake:
      return TakeAxes(call, tensors);
    case Form::kChannel:
      return ChannelAxes(call, tensors);
    case Form::kReduce:
      return ReduceAxes(call, tensors);
    case Form::kAlongAxis:
      return AlongAxisAxes(call, tensors);
    case Form::kRows:
      return RowsAxes(call, tensors);
    case Form::kMatmul:
      return MatmulAxes(call, tensors);
    case Form::kWindow:
      return WindowAxes(call, tensors);
    default:
      return std::nullopt;
  }
}

}  // namespace

std::optional<Signature> SignatureOf(const Call& call) {
  if (call.results.size() != 1 || !HasElements(call)) return std::nullopt;
  std::optional<Signature> signature = UnsimplifiedAxes(call);
  if (!signature) return std::nullopt;
  signature->Simplify();
  signature->in_order = call.attributes.GetBool(kInOrder);
  return signature;
}

}  // namespace tautomer::internal

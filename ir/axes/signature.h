// Axis signatures: how a call uses the axes of its tensors, whatever its operator.
//
// Every tensor's shape is the call's loop axes followed by a core of its own. In a linear the rows
// are a loop and the features are cores; a pointwise operator has loops alone. Tensors are numbered
// with the operands first and the result last.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "ir/call.h"

namespace tautomer::internal {

// Axes with the same link, other than kNoLink, may be reordered inside if all of them are. A
// linear's input features are linked to one axis of its weight, and its outputs to the other.
inline constexpr int kNoLink = -1;

// An attribute of a call that adds floats up: its terms keep their order and their distance in
// memory, on which a runtime's rounding depends.
inline constexpr char kInOrder[] = "in_order";

enum class AxisKind : uint8_t {
  kFree,     // May be split and reordered. An extent of 1 is broadcast.
  kReduced,  // Likewise, and the result has extent 1.
  kWhole,    // May go anywhere among the loops, in one piece.
  kRange,    // Likewise, and may trade factors with the next axis: that of a slice or cat.
};

struct LoopAxis {
  AxisKind kind = AxisKind::kFree;
  // By tensor.
  Shape extents;
  int link = kNoLink;
  // A pad's borders; `before` is also where a slice starts.
  int64_t before = 0;
  int64_t after = 0;

  bool splits() const { return kind == AxisKind::kFree || kind == AxisKind::kReduced; }
  // For an axis that splits: its extent where it is not broadcast.
  Dim extent() const;
  // For an axis that splits: a part of it with that extent, broadcast as it is.
  LoopAxis Part(const Dim& extent) const;
};

struct CoreAxis {
  Dim extent;
  int link = kNoLink;
};

struct TensorAxes {
  // False for a tensor that is all core, such as a weight or a 0-d operand.
  bool looped = true;
  absl::InlinedVector<CoreAxis, 2> core;
};

struct Signature {
  // In memory order.
  std::vector<LoopAxis> loops;
  std::vector<TensorAxes> tensors;
  // The call has kInOrder.
  bool in_order = false;

  int result() const { return static_cast<int>(tensors.size()) - 1; }
  // The extents of the loops, then of the core.
  Shape Extents(int tensor) const;
  // Drops unit axes, merges neighbours that are used alike, and makes each range as coarse as it
  // can be: 0:24 of 48 is 0:1 of 2, with 24 joining the next axis.
  void Simplify();
};

// Whether all the call's tensors are of a known type and not empty. Any other call is opaque.
bool HasElements(const Call& call);

// The simplified signature of a checked call. Nothing for a view, a move or a split, which have no
// need of one, or for an opaque call.
std::optional<Signature> SignatureOf(const Call& call);

// The call of the same computation as `call` whose axes are exactly those of `signature`. Spellings
// come out as their most general operator: select as slice, linear as matmul.
Call WithSignature(const Call& call, const Signature& signature);

}  // namespace tautomer::internal

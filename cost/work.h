// What running a call takes, on any back end.
#pragma once

#include <optional>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "ir/axes/move.h"
#include "ir/call.h"

namespace tautomer::internal {

struct Work {
  // How many elements are read from each operand, then written to each result.
  absl::InlinedVector<double, 4> elements;
  // Stretches that are contiguous in every tensor.
  double runs = 0;
  // Blocks in which a transpose works.
  double tiles = 0;
  double macs = 0;
  // How many outputs of a product, or of one group of a convolution, read the same inputs.
  double columns = 1;
  // How many channels a group of a convolution reads at each tap.
  double depth = 1;
  // The size of a window, or of a row that is normalized.
  double taps = 0;

  // Whether only unit axes lie outside, or inside, the axes that the operator works along.
  bool outermost = false;
  bool innermost = false;
  bool broadcasts = false;
  bool per_channel = false;
  std::optional<MoveKind> move;
};

// With symbolic sizes at their examples.
Work WorkOf(const Call& call, absl::Span<const Symbol> symbols);

}  // namespace tautomer::internal

// The kernels of a back end, laid over the e-graph. A tile is one launch: a node or a quantized
// group.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "rewrites/select/speller.h"

namespace tautomer::internal {

struct Tile {
  // What the kernel runs. Where that is a requantize, `node` is the quantize that stands for it.
  KernelRequest request;
  NodeId node;
  // The rest of a quantized group. `dequantizes` is by operand of `node`.
  absl::InlinedVector<std::optional<NodeId>, 3> dequantizes;
  std::optional<NodeId> activation;
  std::optional<NodeId> quantize;

  // Canonical. The operands are the codes, where the group dequantizes.
  Classes operands;
  ClassId result;

  // Set if the back end will convert the tile's tensors to channels-last, with the call whose
  // shapes that assumes.
  std::optional<PricedCall> channels_last;
  int device = 0;
  double cost = 0;
  // For ties: how many of its nodes the input lacks, and twice how many of its constants.
  int novelty = 0;
};

struct Tiles {
  std::deque<Tile> all;
  // Indices into `all`.
  std::vector<absl::InlinedVector<uint32_t, 4>> by_class;
};

// Whether the back end will hold the tensors of this kernel channels-last, unknown to the graph.
inline bool HidesLayout(const CostModel& model, const Kernel* kernel) {
  return model.before_backend() && kernel != nullptr && kernel->layout == Layout::kChannelsLast;
}

// The legal tiles of `roots` and of all that they may need. Stored constants need none.
absl::StatusOr<Tiles> FindTiles(Rewriter& rewriter, Speller& speller,
                                absl::Span<const ClassId> roots, absl::Time deadline);

}  // namespace tautomer::internal

#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "egraph/match/program.h"
#include "egraph/match/snapshot.h"

namespace tautomer::internal {

// Some frames of the same size, one after the other.
struct Frames {
  uint32_t* operator[](size_t index) const { return registers + index * frame_size; }

  uint32_t* registers;
  size_t frame_size;
  size_t count;
};

// The classes in the segment at `reg`.
inline absl::Span<const egraph::ClassId> SegmentAt(const Snapshot& snapshot, const uint32_t* frame,
                                                   Register reg) {
  return {snapshot.children() + frame[reg], frame[reg + 1]};
}

// The scope in which FindMatches searches a snapshot whose epoch is `now`.
Snapshot::Scope ScopeFor(const Query& query, Epoch seen, Epoch now);

// Finds the matches that have a node newer than `seen`, and hands them to `consume` in small
// batches, in frames of `frame_size` registers. A long search with few matches hands over empty
// batches. Stops, and returns false, when `consume` does.
bool FindMatches(const Snapshot& snapshot, const Query& query, Epoch seen, size_t frame_size,
                 absl::FunctionRef<bool(Frames)> consume);

}  // namespace tautomer::internal

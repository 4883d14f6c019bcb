#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"

namespace tautomer::internal {

// Classes that still need a node, ascending.
using Demand = absl::InlinedVector<uint32_t, 6>;

inline Demand Unite(absl::Span<const uint32_t> a, absl::Span<const uint32_t> b) {
  Demand both;
  std::ranges::set_union(a, b, std::back_inserter(both));
  return both;
}

// A subset's signature has no bit that its superset's lacks.
inline uint64_t Signature(absl::Span<const uint32_t> classes) {
  uint64_t bits = 0;
  for (const uint32_t id : classes) bits |= uint64_t{1} << (id % 64);
  return bits;
}

}  // namespace tautomer::internal

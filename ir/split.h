// A split is a slice for each of its results.
#pragma once

#include <cstdint>
#include <numeric>

#include "ir/call.h"

namespace tautomer::internal {

inline Call SliceOfSplit(const Call& split, int64_t part) {
  const absl::Span<const int64_t> sizes = split.attributes.GetInts("sizes");
  const int64_t start = std::accumulate(sizes.begin(), sizes.begin() + part, int64_t{0});
  Call slice = {"slice", split.attributes, split.operands, {split.results[part]}};
  slice.attributes.Erase("sizes").Set("axis", split.attributes.GetInt("axis"));
  slice.attributes.Set("start", start).Set("stop", start + sizes[part]);
  return slice;
}

}  // namespace tautomer::internal

// Which positions of its operand each position of a window operator's result reads.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/call.h"

namespace tautomer::internal {

struct Tap {
  static constexpr int64_t kPadding = -1;

  int64_t position;
  double weight = 1;
};

// For each position of the result along one spatial axis, which counts from 0.
absl::StatusOr<std::vector<std::vector<Tap>>> TapsAlong(const Call& call, int spatial);

}  // namespace tautomer::internal

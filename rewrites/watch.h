// A deadline that is cheap enough to check in an inner loop.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "egraph/interruption.h"

namespace tautomer::internal {

class Watch {
 public:
  explicit Watch(absl::Time deadline) : deadline_(deadline) {}

  bool Expired() { return ticks_++ % kStride == 0 && HasPassed(deadline_); }
  absl::Status Check() {
    return Expired() ? absl::DeadlineExceededError("the time limit ran out") : absl::OkStatus();
  }

 private:
  static constexpr uint32_t kStride = 32;

  absl::Time deadline_;
  uint32_t ticks_ = 0;
};

}  // namespace tautomer::internal

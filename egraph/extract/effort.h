#pragma once

#include <cstdint>

#include "absl/time/time.h"
#include "egraph/interruption.h"

namespace tautomer::internal {

// A budget of elementary steps, which keeps a search repeatable, and a deadline.
class Effort {
 public:
  static constexpr uint64_t kUnlimited = ~uint64_t{0};

  Effort(uint64_t max_steps, absl::Time deadline) : max_steps_(max_steps), deadline_(deadline) {}

  void Spend(uint64_t steps) { steps_ += steps; }
  absl::Time deadline() const { return deadline_; }
  uint64_t spent() const { return steps_; }

  // Once true, stays true. Cheap enough for inner loops.
  bool Exhausted() {
    if (steps_ >= next_clock_check_) {
      next_clock_check_ = steps_ + kStepsPerClockCheck;
      if (HasPassed(deadline_)) max_steps_ = 0;
    }
    return steps_ >= max_steps_;
  }

 private:
  static constexpr uint64_t kStepsPerClockCheck = 10'000;

  uint64_t max_steps_;
  absl::Time deadline_;
  uint64_t steps_ = 0;
  uint64_t next_clock_check_ = 0;
};

}  // namespace tautomer::internal

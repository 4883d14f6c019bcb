// Lets a caller end a search early, through the checks that its deadline has anyway.
#pragma once

#include <functional>

#include "absl/time/time.h"

namespace tautomer::internal {

// While it lives, `asked` is polled on this thread, some twenty times a second.
class Interruption {
 public:
  explicit Interruption(std::function<bool()> asked);
  ~Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

  bool happened() const { return happened_; }

 private:
  friend bool HasPassed(absl::Time deadline);

  std::function<bool()> asked_;
  Interruption* outer_;
  absl::Time next_poll_ = absl::InfinitePast();
  bool happened_ = false;
};

// After an interruption, every deadline has.
bool HasPassed(absl::Time deadline);

}  // namespace tautomer::internal

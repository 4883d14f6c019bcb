#include "egraph/interruption.h"

#include <utility>

#include "absl/time/clock.h"

namespace tautomer::internal {
namespace {

constexpr absl::Duration kPollInterval = absl::Milliseconds(50);

thread_local Interruption* innermost_interruption = nullptr;

}  // namespace

Interruption::Interruption(std::function<bool()> asked)
    : asked_(std::move(asked)), outer_(std::exchange(innermost_interruption, this)) {}

Interruption::~Interruption() { innermost_interruption = outer_; }

bool HasPassed(absl::Time deadline) {
  Interruption* const scope = innermost_interruption;
  if (scope == nullptr || !scope->asked_) {
    return deadline != absl::InfiniteFuture() && absl::Now() >= deadline;
  }
  const absl::Time now = absl::Now();
  if (!scope->happened_ && now >= scope->next_poll_) {
    scope->next_poll_ = now + kPollInterval;
    scope->happened_ = scope->asked_();
  }
  return scope->happened_ || now >= deadline;
}

}  // namespace tautomer::internal

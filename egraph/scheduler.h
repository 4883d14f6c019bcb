#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <optional>
#include <vector>

#include "tautomer/egraph/run.h"

namespace tautomer::internal {

// Decides which pattern rules sit out an iteration. Without a Backoff, none do.
class Scheduler {
 public:
  Scheduler(std::optional<egraph::Backoff> backoff, size_t rules) {
    if (backoff) states_.assign(rules, {*backoff});
  }

  void StartIteration() { ++iteration_; }

  bool IsBanned(size_t rule) const { return !states_.empty() && iteration_ <= states_[rule].until; }

  // The most matches that the rule may have without being banned.
  std::optional<size_t> MatchLimit(size_t rule) const {
    if (states_.empty()) return std::nullopt;
    return states_[rule].terms.match_limit;
  }

  void Ban(size_t rule) {
    State& state = states_[rule];
    state.until = iteration_ + std::min(state.terms.ban_length, kHuge);
    state.terms = {Double(state.terms.match_limit), Double(state.terms.ban_length)};
  }

  // For when the other rules have nothing left to do. Returns whether any rule was banned.
  bool LiftBans() {
    bool any = false;
    for (size_t rule = 0; rule < states_.size(); ++rule) {
      any |= IsBanned(rule);
      states_[rule].until = 0;
    }
    return any;
  }

 private:
  static constexpr size_t kHuge = std::numeric_limits<size_t>::max() / 4;

  struct State {
    egraph::Backoff terms;
    size_t until = 0;  // The last iteration of its ban.
  };

  static size_t Double(size_t value) { return std::max<size_t>(1, 2 * std::min(value, kHuge)); }

  std::vector<State> states_;
  size_t iteration_ = 0;
};

}  // namespace tautomer::internal

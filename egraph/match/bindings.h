#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "egraph/core.h"
#include "egraph/match/program.h"
#include "egraph/match/snapshot.h"
#include "tautomer/egraph/pattern.h"

namespace tautomer::internal {

// What a Pattern holds.
struct PatternBody {
  static const Query& QueryOf(const egraph::Pattern& pattern) { return pattern.body_->query; }

  Query query;
};

// What a Match reads.
struct Bindings {
  const EGraphCore& core;
  const Snapshot& snapshot;
  const Query& query;
  const uint32_t* frame = nullptr;
  absl::Status status;  // The first request for a variable that is not there.
};

}  // namespace tautomer::internal

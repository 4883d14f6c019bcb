#include "tautomer/egraph/run.h"

#include <cassert>
#include <optional>

#include "absl/time/clock.h"
#include "egraph/core.h"
#include "egraph/rule_body.h"

namespace tautomer::egraph {
namespace {

class Runner {
 public:
  Runner(EGraph& egraph, absl::Span<const Rule> rules, const Limits& limits)
      : egraph_(egraph),
        core_(internal::EGraphCore::Of(egraph)),
        rules_(rules),
        limits_(limits),
        cursors_(rules.size()) {
    core_.Rebuild();
    core_.set_change_log(&log_);
  }
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner() { core_.set_change_log(nullptr); }

  RunReport Run() {
    RunReport report;
    std::optional<StopReason> stop;
    while (!stop && report.iterations.size() < limits_.max_iterations) {
      const absl::Time start = absl::Now();
      stop = Iterate();
      report.iterations.push_back({core_.node_count(), core_.class_count(), absl::Now() - start});
    }
    report.stop_reason = stop.value_or(StopReason::kIterationLimit);
    assert(core_.IsRebuilt());
    return report;
  }

 private:
  // How much of the e-graph's history a rule has seen.
  struct Cursor {
    uint32_t ids = 0;
    size_t log = 0;
  };

  std::optional<StopReason> Iterate() {
    const uint64_t version = core_.version();
    for (size_t i = 0; i < rules_.size(); ++i) {
      if (const std::optional<StopReason> stop = ReachedLimit()) return stop;
      const std::vector<ClassId> changed = Advance(cursors_[i]);
      if (changed.empty()) continue;
      internal::RuleBody::Of(rules_[i]).code(egraph_, changed);
      core_.Rebuild();
    }
    if (core_.version() == version) return StopReason::kSaturated;
    return std::nullopt;
  }

  std::vector<ClassId> Advance(Cursor& cursor) const {
    std::vector<ClassId> changed;
    for (; cursor.log < log_.size(); ++cursor.log) changed.push_back(core_.Find(log_[cursor.log]));
    for (; cursor.ids < core_.id_limit(); ++cursor.ids) {
      // A new class that is no longer canonical was merged, and so is in the log.
      const ClassId id{cursor.ids};
      if (core_.Find(id) == id) changed.push_back(id);
    }
    internal::SortUnique(changed);
    return changed;
  }

  std::optional<StopReason> ReachedLimit() const {
    if (core_.node_count() > limits_.max_nodes) return StopReason::kNodeLimit;
    if (core_.memory_bytes() > limits_.max_memory_bytes) return StopReason::kMemoryLimit;
    if (absl::Now() >= limits_.deadline) return StopReason::kTimeLimit;
    return std::nullopt;
  }

  EGraph& egraph_;
  internal::EGraphCore& core_;
  absl::Span<const Rule> rules_;
  Limits limits_;
  std::vector<Cursor> cursors_;
  std::vector<ClassId> log_;
};

}  // namespace

absl::string_view ToString(StopReason reason) {
  switch (reason) {
    case StopReason::kSaturated:
      return "saturated";
    case StopReason::kNodeLimit:
      return "node_limit";
    case StopReason::kIterationLimit:
      return "iteration_limit";
    case StopReason::kTimeLimit:
      return "time_limit";
    case StopReason::kMemoryLimit:
      return "memory_limit";
  }
  return "unknown";
}

RunReport Run(EGraph& egraph, absl::Span<const Rule> rules, const Limits& limits) {
  return Runner(egraph, rules, limits).Run();
}

}  // namespace tautomer::egraph

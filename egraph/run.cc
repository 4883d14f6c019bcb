#include "tautomer/egraph/run.h"

#include <algorithm>
#include <cassert>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "egraph/core.h"
#include "egraph/interruption.h"
#include "egraph/match/machine.h"
#include "egraph/match/rewriter.h"
#include "egraph/rule_body.h"
#include "egraph/scheduler.h"

namespace tautomer::egraph {
namespace {

using internal::Frames;
using internal::RuleBody;
using internal::Snapshot;

uint32_t DeepestPattern(absl::Span<const Rule> rules) {
  uint32_t depth = 0;
  for (const Rule& rule : rules) {
    if (const auto& query = RuleBody::Of(rule).query) depth = std::max(depth, query->depth);
  }
  return depth;
}

class Runner {
 public:
  Runner(EGraph& egraph, absl::Span<const Rule> rules, const Limits& limits,
         const RunOptions& options)
      : egraph_(egraph),
        core_(internal::EGraphCore::Of(egraph)),
        limits_(limits),
        options_(options),
        scheduler_(options.backoff, rules.size()),
        snapshot_(core_, DeepestPattern(rules), options.kinds) {
    for (size_t index = 0; index < rules.size(); ++index) {
      const RuleBody& body = RuleBody::Of(rules[index]);
      if (body.query) {
        pattern_rules_.push_back({body, index});
      } else {
        code_rules_.push_back({body});
      }
    }
    report_.rules.resize(rules.size());
    core_.Rebuild();
    if (!code_rules_.empty()) core_.set_change_log(&log_);
    if (!pattern_rules_.empty()) core_.set_edits(&edits_);
  }
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner() {
    core_.set_change_log(nullptr);
    core_.set_edits(nullptr);
  }

  RunReport Run() && {
    while (!stop_) {
      if (options_.goal && options_.goal(egraph_)) {
        stop_ = StopReason::kGoalReached;
      } else if (report_.iterations.size() >= limits_.max_iterations) {
        stop_ = StopReason::kIterationLimit;
      } else {
        const absl::Time start = absl::Now();
        Iterate();
        report_.iterations.push_back(
            {core_.node_count(), core_.class_count(), absl::Now() - start});
      }
    }
    report_.stop_reason = *stop_;
    assert(core_.IsRebuilt());
    return std::move(report_);
  }

 private:
  // Each rule knows how much of the e-graph's history it has seen.
  struct PatternRule {
    const RuleBody& body;
    size_t index;
    internal::Epoch seen = 0;
  };

  struct CodeRule {
    const RuleBody& body;
    uint32_t seen_ids = 0;
    size_t seen_log = 0;
  };

  void Iterate() {
    const uint64_t version = core_.version();
    scheduler_.StartIteration();
    if (!pattern_rules_.empty() && WithinLimits()) RunPatternRules(/*recheck=*/false);
    for (CodeRule& rule : code_rules_) {
      if (WithinLimits()) RunCodeRule(rule);
    }
    if (stop_ || core_.version() != version || scheduler_.LiftBans()) return;
    // A callback may depend on anything in the e-graph, not only on its match.
    const auto rechecks = [](const PatternRule& rule) { return rule.body.needs_recheck(); };
    if (snapshot_.epoch() > 1 && std::ranges::any_of(pattern_rules_, rechecks)) {
      RunPatternRules(/*recheck=*/true);
    }
    if (!stop_ && core_.version() == version) stop_ = StopReason::kSaturated;
  }

  void RunPatternRules(bool recheck) {
    Snapshot::Scope scope = Snapshot::Scope::kRecent;
    for (PatternRule& rule : pattern_rules_) {
      if (recheck && rule.body.needs_recheck()) rule.seen = 0;
      if (scheduler_.IsBanned(rule.index)) continue;
      if (ScopeFor(*rule.body.query, rule.seen, snapshot_.epoch() + 1) == Snapshot::Scope::kAll) {
        scope = Snapshot::Scope::kAll;
      }
    }
    snapshot_.Update(edits_, scope);
    for (PatternRule& rule : pattern_rules_) {
      if (scheduler_.IsBanned(rule.index)) continue;
      if (!recheck && HasTooManyMatches(rule)) {
        scheduler_.Ban(rule.index);
        ++report_.rules[rule.index].bans;
      } else if (WithinLimits()) {
        RunPatternRule(rule);
      }
    }
    core_.Rebuild();
  }

  bool HasTooManyMatches(const PatternRule& rule) {
    const std::optional<size_t> limit = scheduler_.MatchLimit(rule.index);
    if (!limit) return false;
    size_t count = 0;
    const internal::Query& query = *rule.body.query;
    FindMatches(snapshot_, query, rule.seen, query.frame_size, [&](Frames frames) {
      count += frames.count;
      return count <= *limit && WithinLimits();
    });
    return count > *limit;
  }

  void RunPatternRule(PatternRule& rule) {
    const RuleBody& body = rule.body;
    const internal::ProofLog::Reason reason(core_.proofs(), body.name);
    internal::MatchRewriter rewriter(egraph_, snapshot_, body);
    FindMatches(snapshot_, *body.query, rule.seen, body.action.frame_size, [&](Frames frames) {
      report_.rules[rule.index].matches += frames.count;
      if (const absl::Status status = rewriter.Apply(frames); !status.ok()) {
        report_.status =
            absl::InvalidArgumentError(absl::StrCat("rule '", body.name, "': ", status.message()));
        stop_ = StopReason::kRuleError;
      }
      core_.Rebuild();
      return WithinLimits();
    });
    rule.seen = snapshot_.epoch();
  }

  void RunCodeRule(CodeRule& rule) {
    std::vector<ClassId> changed;
    for (; rule.seen_log < log_.size(); ++rule.seen_log) {
      changed.push_back(core_.Find(log_[rule.seen_log]));
    }
    for (; rule.seen_ids < core_.id_limit(); ++rule.seen_ids) {
      // A new class that is no longer canonical was merged, and so is in the log.
      const ClassId id{rule.seen_ids};
      if (core_.Find(id) == id) changed.push_back(id);
    }
    if (changed.empty()) return;
    internal::SortUnique(changed);
    const internal::ProofLog::Reason reason(core_.proofs(), rule.body.name);
    rule.body.code(egraph_, changed);
    core_.Rebuild();
  }

  // Otherwise the run has its stop reason.
  bool WithinLimits() {
    if (stop_) return false;
    if (core_.node_count() > limits_.max_nodes) {
      stop_ = StopReason::kNodeLimit;
    } else if (core_.memory_bytes() + snapshot_.memory_bytes() > limits_.max_memory_bytes) {
      stop_ = StopReason::kMemoryLimit;
    } else if (internal::HasPassed(limits_.deadline)) {
      stop_ = StopReason::kTimeLimit;
    }
    return !stop_;
  }

  EGraph& egraph_;
  internal::EGraphCore& core_;
  const Limits& limits_;
  const RunOptions& options_;
  RunReport report_;
  std::optional<StopReason> stop_;

  std::vector<PatternRule> pattern_rules_;
  internal::Scheduler scheduler_;
  Snapshot snapshot_;
  internal::Edits edits_;

  std::vector<CodeRule> code_rules_;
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
    case StopReason::kGoalReached:
      return "goal_reached";
    case StopReason::kRuleError:
      return "rule_error";
  }
  return "unknown";
}

RunReport Run(EGraph& egraph, absl::Span<const Rule> rules, const Limits& limits,
              const RunOptions& options) {
  return Runner(egraph, rules, limits, options).Run();
}

}  // namespace tautomer::egraph

#include "rewrites/saturate.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "ir/status.h"
#include "rewrites/watch.h"

namespace tautomer::internal {
namespace {

class Saturation {
 public:
  Saturation(RuleContext& context, const RuleBook& book, const egraph::Limits& limits)
      : context_(context),
        rewriter_(context.rewriter),
        egraph_(rewriter_.egraph()),
        book_(book),
        limits_(limits) {}

  absl::StatusOr<egraph::StopReason> Run(bool exact) {
    rewriter_.BeginRule(kUnreadRule);
    SkipUnread(rewriter_, context_.lifted.Roots());
    egraph_.Rebuild();
    std::vector<egraph::Rule> rules;
    for (const Rule& rule : book_.rules()) {
      if (exact && rule.grade == Grade::kRounding) continue;
      rules.push_back(egraph::Rule::FromPattern(
          rule.name, rule.pattern,
          [this, &rule](egraph::EGraph&, const egraph::Match& match) {
            Apply(rule, match);
            return std::nullopt;
          },
          rule.local));
    }
    for (const auto pass :
         {&Saturation::Compose, &Saturation::SpreadLayouts, &Saturation::Compose}) {
      rules.push_back(egraph::Rule::FromCode(
          "moves", [this, pass](egraph::EGraph&, Changed changed) { (this->*pass)(changed); }));
    }
    const egraph::RunReport report =
        egraph::Run(egraph_, rules, limits_, {.kinds = [this](OpId op) { return KindsOf(op); }});
    failure_.Update(report.status);
    if (!failure_.ok()) return failure_;
    return interrupted_.value_or(report.stop_reason);
  }

 private:
  using Changed = absl::Span<const ClassId>;

  // The runner checks its limits only between passes and batches of matches.
  bool Interrupted() {
    if (egraph_.node_count() > limits_.max_nodes) interrupted_ = egraph::StopReason::kNodeLimit;
    if (watch_.Expired()) interrupted_ = egraph::StopReason::kTimeLimit;
    return interrupted_.has_value() || !failure_.ok();
  }

  absl::Span<const OpId> KindsOf(OpId op) {
    while (kinds_.size() <= Index(op)) {
      kinds_.push_back(book_.KindsOf(rewriter_.language()[static_cast<OpId>(kinds_.size())]));
    }
    return kinds_[Index(op)];
  }

  void Apply(const Rule& rule, const egraph::Match& match) {
    std::pair<const Rule*, egraph::NodeList> key = {&rule, {}};
    for (const std::string& label : rule.nodes) key.second.push_back(match.node(label));
    if (Interrupted() || (!rule.repeats && fired_.contains(key))) return;
    terms_.clear();
    for (NodeId node : key.second) terms_.push_back(rewriter_.term(node));
    rewriter_.BeginRule(rule.name, rule.grade == Grade::kRounding);
    failure_ = rule.apply(context_, match, terms_);
    if (!failure_.ok()) failure_ = At(absl::StrCat("the rule `", rule.name, "`"), failure_);
    if (rewriter_.fired() && !rule.repeats) fired_.insert(std::move(key));
  }

  void Compose(Changed changed) {
    rewriter_.BeginRule(kComposeRule);
    for (ClassId id : changed) {
      if (Interrupted()) return;
      if (!rewriter_.facts(id).stored) ComposeMoves(rewriter_, id);
    }
  }

  // Visits the nodes, other than moves and constants, that are in a changed class or read one.
  void SpreadLayouts(Changed changed) {
    std::vector<NodeId> nodes;
    for (ClassId id : changed) {
      for (const egraph::NodeList& list : {egraph_.nodes(id), egraph_.parents(id)}) {
        for (NodeId node : list) {
          if (rewriter_.language()[egraph_.op(node)].signature) nodes.push_back(node);
        }
      }
    }
    std::ranges::sort(nodes);
    nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
    rewriter_.BeginRule(kLayoutRule);
    for (NodeId node : nodes) {
      if (Interrupted()) return;
      const Term term = rewriter_.term(node);
      if (!term.from.relaid && !rewriter_.facts(term.result).stored) FollowLayouts(context_, term);
    }
  }

  RuleContext& context_;
  Rewriter& rewriter_;
  egraph::EGraph& egraph_;
  const RuleBook& book_;
  const egraph::Limits& limits_;
  Watch watch_{limits_.deadline};
  absl::Status failure_;
  std::optional<egraph::StopReason> interrupted_;
  // By operator, attributes and shapes included.
  std::vector<std::vector<OpId>> kinds_;
  absl::flat_hash_set<std::pair<const Rule*, egraph::NodeList>> fired_;
  std::vector<Term> terms_;
};

}  // namespace

absl::StatusOr<egraph::StopReason> Saturate(RuleContext& context, const RuleBook& book, bool exact,
                                            const egraph::Limits& limits) {
  return Saturation(context, book, limits).Run(exact);
}

}  // namespace tautomer::internal

#include "rewrites/saturate.h"

#include <algorithm>
#include <tuple>

#include "absl/container/flat_hash_set.h"
#include "rewrites/rules/custom.h"
#include "rewrites/rules/rules.h"
#include "rewrites/watch.h"

namespace tautomer::internal {
namespace {

using OperatorTest = bool (*)(const Operator&);

enum class Scope : uint8_t {
  // Every operand is tried, and no match that is made of relaid nodes alone.
  kUsual,
  // Relaid nodes too: the rule looks into the operands' classes, which differ between layouts.
  kEveryLayout,
  // The first operand speaks for all.
  kFirstOperand,
};

// A rule for a node, or for a node and one in the class of one of its operands.
struct Pattern {
  absl::string_view name;
  OperatorTest outer;
  OperatorTest inner;
  void (*apply)(RuleContext&, const Match&);
  Scope scope = Scope::kUsual;
};

bool IsQuantize(const Operator& op) { return op.Is("quantize"); }
bool IsDequantize(const Operator& op) { return op.Is("dequantize"); }
bool IsRequantize(const Operator& op) { return op.Is("requantize"); }
bool IsClamp(const Operator& op) { return op.Has(kClamps); }
bool IsAbs(const Operator& op) { return op.Is("abs"); }
bool IsScaling(const Operator& op) { return op.Is("mul") || op.Is("div"); }
bool IsRanking(const Operator& op) { return op.Has(kRanks); }
bool IsPrelu(const Operator& op) { return op.Is("prelu"); }
bool HasAxes(const Operator& op) { return op.info != nullptr && op.signature.has_value(); }
// Moves are left to the layout rule.
bool IsCarrier(const Operator& op) { return op.DataOperands() > 0 && !op.Is(Form::kMove); }
bool Broadcasts(const Operator& op) {
  return op.Is(Form::kPointwise) || op.Is(Form::kChannel) || op.Is(Form::kMatmul);
}
template <Form kForm>
bool OfForm(const Operator& op) {
  return op.Is(kForm);
}

// clang-format off
constexpr Pattern kPatterns[] = {
    {"slice_of_slice",        OfForm<Form::kSlice>,  OfForm<Form::kSlice>,  SliceOfSlice},
    {"slice_of_cat",          OfForm<Form::kSlice>,  OfForm<Form::kCat>,    SliceOfCat},
    {"cat_of_cat",            OfForm<Form::kCat>,    nullptr,               CatOfCat, Scope::kEveryLayout},
    {"cat_of_slices",         OfForm<Form::kCat>,    nullptr,               CatOfSlices, Scope::kEveryLayout},
    {"absorb_expand",         Broadcasts,            OfForm<Form::kExpand>, AbsorbExpand},
    {"transposed_operand",    OfForm<Form::kMatmul>, nullptr,               TransposeOperands},
    {"channels_last",         OfForm<Form::kWindow>, nullptr,               SwitchChannelsLast},
    {"innermost_axis",        HasAxes,               nullptr,               MakeAxisInnermost},
    {"prelu_slope",           IsPrelu,               nullptr,               ExpandPreluSlope},
    {"hoist_quantize",        IsQuantize,            IsCarrier,             HoistConversion},
    {"hoist_dequantize",      IsDequantize,          IsCarrier,             HoistConversion},
    {"sink_quantize",         IsCarrier,             IsQuantize,            SinkConversion, Scope::kFirstOperand},
    {"sink_dequantize",       IsCarrier,             IsDequantize,          SinkConversion, Scope::kFirstOperand},
    {"round_trip",            IsQuantize,            IsDequantize,          CancelRoundTrip},
    {"wrap_codes",            IsDequantize,          nullptr,               AddRoundTrip},
    {"join_requantize",       IsQuantize,            IsDequantize,          FormRequantize},
    {"split_requantize",      IsRequantize,          nullptr,               OpenRequantize},
    {"quantize_of_clamp",     IsQuantize,            IsClamp,               QuantizeOfClamp},
    {"clamp_of_dequantize",   IsClamp,               IsDequantize,          ClampOfDequantize},
    {"idle_clamp",            IsClamp,               nullptr,               DropIdleClamp},
    {"abs_of_dequantize",     IsAbs,                 IsDequantize,          AbsOfDequantize},
    {"rank_of_dequantize",    IsRanking,             IsDequantize,          RankOfDequantize},
    {"scale_into_dequantize", IsScaling,             IsDequantize,          ScaleIntoDequantize},
    {"scale_into_quantize",   IsQuantize,            IsScaling,             ScaleIntoQuantize},
    {"idle_function",         IsQuantize,            nullptr,               DropIdleFunction},
    {"lookup_table",          IsQuantize,            nullptr,               FormLookupTable},
};
// clang-format on
constexpr absl::string_view kComposeRule = "compose_moves";
constexpr absl::string_view kLayoutRule = "layout";

class Saturation {
 public:
  Saturation(Rewriter& rewriter, absl::Span<const CustomRule> custom, const egraph::Limits& limits)
      : rewriter_(rewriter), egraph_(rewriter.egraph()), context_(rewriter), limits_(limits) {
    for (const CustomRule& rule : custom) custom_.emplace_back(rewriter, rule);
  }

  absl::StatusOr<egraph::StopReason> Run() {
    const auto rule = [&](absl::string_view name, void (Saturation::*pass)(Changed)) {
      return egraph::Rule::FromCode(
          std::string(name),
          [this, pass](egraph::EGraph&, Changed changed) { (this->*pass)(changed); });
    };
    const egraph::Rule compose = rule(kComposeRule, &Saturation::Compose);
    const egraph::StopReason reason =
        egraph::Run(egraph_,
                    {compose, rule("custom", &Saturation::MatchCustomRules),
                     rule("patterns", &Saturation::MatchPatterns), compose,
                     rule(kLayoutRule, &Saturation::SpreadLayouts)},
                    limits_)
            .stop_reason;
    if (!failure_.ok()) return failure_;
    return interrupted_.value_or(reason);
  }

 private:
  using Changed = absl::Span<const ClassId>;

  // The runner checks its limits only between passes.
  bool Interrupted() {
    if (egraph_.node_count() > limits_.max_nodes) interrupted_ = egraph::StopReason::kNodeLimit;
    if (watch_.Expired()) interrupted_ = egraph::StopReason::kTimeLimit;
    return interrupted_.has_value() || !failure_.ok();
  }

  // The nodes, other than moves and constants, that are in a changed class or read one. The
  // quantize of a constant is among them, or round trips of a constant would pile up without end.
  std::vector<NodeId> Touching(Changed changed) const {
    std::vector<NodeId> nodes;
    for (ClassId id : changed) {
      for (const egraph::NodeList& list : {egraph_.nodes(id), egraph_.parents(id)}) {
        for (NodeId node : list) {
          const Operator& op = rewriter_.language()[egraph_.op(node)];
          if (op.signature &&
              (!rewriter_.facts(egraph_.class_of(node)).stored || op.Is("quantize"))) {
            nodes.push_back(node);
          }
        }
      }
    }
    std::ranges::sort(nodes);
    nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
    return nodes;
  }

  void Compose(Changed changed) {
    rewriter_.BeginRule(kComposeRule);
    for (ClassId id : changed) {
      if (Interrupted()) return;
      if (!rewriter_.facts(id).stored) ComposeMoves(rewriter_, id);
    }
  }

  void SpreadLayouts(Changed changed) {
    rewriter_.BeginRule(kLayoutRule);
    for (NodeId node : Touching(changed)) {
      if (Interrupted()) return;
      const Term term = rewriter_.term(node);
      if (!term.from.relaid && !rewriter_.facts(term.result).stored) FollowLayouts(context_, term);
    }
  }

  // A change may complete a match far above it, so these look at every node.
  void MatchCustomRules(Changed /*changed*/) {
    for (CustomMatcher& matcher : custom_) {
      for (ClassId id : egraph_.classes()) {
        for (NodeId node : egraph_.nodes(id)) {
          if (Interrupted()) return;
          failure_ = matcher.MatchAt(node);
        }
      }
    }
  }

  void MatchPatterns(Changed changed) {
    for (NodeId node : Touching(changed)) {
      if (Interrupted()) return;
      const Term outer = rewriter_.term(node);
      for (const Pattern* pattern : PatternsFor(outer)) {
        if (pattern->inner != nullptr) {
          MatchOperands(*pattern, outer);
        } else if (!outer.from.relaid || pattern->scope == Scope::kEveryLayout) {
          rewriter_.BeginRule(pattern->name);
          pattern->apply(context_, {outer, outer, 0});
        }
      }
    }
  }

  void MatchOperands(const Pattern& pattern, const Term& outer) {
    for (size_t position = 0; position < outer.operands.size(); ++position) {
      for (NodeId node : egraph_.nodes(outer.operands[position])) {
        if (!pattern.inner(rewriter_.language()[egraph_.op(node)])) continue;
        const Term inner = rewriter_.term(node);
        const std::tuple key(&pattern, outer.id, node, position);
        if ((outer.from.relaid && inner.from.relaid) || fired_.contains(key)) continue;
        rewriter_.BeginRule(pattern.name);
        pattern.apply(context_, {outer, inner, position});
        if (rewriter_.fired()) fired_.insert(key);
      }
      if (pattern.scope == Scope::kFirstOperand) break;
    }
  }

  const std::vector<const Pattern*>& PatternsFor(const Term& term) {
    const auto [entry, fresh] = patterns_.try_emplace(term.op.info);
    for (size_t i = 0; fresh && i < std::size(kPatterns); ++i) {
      if (kPatterns[i].outer(term.op)) entry->second.push_back(&kPatterns[i]);
    }
    return entry->second;
  }

  Rewriter& rewriter_;
  egraph::EGraph& egraph_;
  RuleContext context_;
  std::vector<CustomMatcher> custom_;
  absl::Status failure_;
  const egraph::Limits& limits_;
  Watch watch_{limits_.deadline};
  std::optional<egraph::StopReason> interrupted_;
  absl::flat_hash_map<const OperatorInfo*, std::vector<const Pattern*>> patterns_;
  absl::flat_hash_set<std::tuple<const Pattern*, NodeId, NodeId, size_t>> fired_;
};

}  // namespace

absl::StatusOr<egraph::StopReason> Saturate(Rewriter& rewriter, absl::Span<const CustomRule> custom,
                                            const egraph::Limits& limits) {
  return Saturation(rewriter, custom, limits).Run();
}

std::vector<std::string> RuleNames() {
  std::vector<std::string> names = {std::string(kComposeRule), std::string(kLayoutRule)};
  for (const Pattern& pattern : kPatterns) names.emplace_back(pattern.name);
  return names;
}

}  // namespace tautomer::internal

#include "rewrites/rule_book.h"

#include "cost/nearest.h"
#include "egraph/syntax.h"
#include "ir/known_attributes.h"
#include "ir/status.h"
#include "rewrites/equations/apply.h"
#include "rewrites/equations/rule_file.h"
#include "rewrites/rules/match_graph.h"

namespace tautomer::internal {
namespace {

enum class Scope : uint8_t {
  // Every operand is tried, and no match that is made of relaid nodes alone.
  kUsual,
  // Relaid nodes too: the rule looks into the operands' classes, which differ between layouts.
  kEveryLayout,
  // The first operand speaks for all.
  kFirstOperand,
};

// A rule in C++ for a node, or for a node and one in the class of one of its operands.
struct Algorithm {
  const char* name;
  const char* outer;
  const char* inner;
  void (*apply)(RuleContext&, const Match&);
  // It looks at no e-nodes but those.
  bool local = true;
  Scope scope = Scope::kUsual;
  // The rule set that it belongs to, if it is not always on.
  absl::string_view set;
  Grade grade = Grade::kExact;
};

// Unless it names a dequantize, it keeps off integer kernels.
constexpr Algorithm InSet(const char* set, Grade grade, Algorithm rule) {
  rule.set = set;
  rule.grade = grade;
  return rule;
}

// clang-format off
constexpr Algorithm kAlgorithms[] = {
    {"slice_of_slice",      "slice",       "slice",      SliceOfSlice},
    {"slice_of_cat",        "slice",       "cat",        SliceOfCat},
    {"cat_of_cat",          "cat",         nullptr,      CatOfCat, false, Scope::kEveryLayout},
    {"cat_of_slices",       "cat",         nullptr,      CatOfSlices, false, Scope::kEveryLayout},
    {"absorb_expand",       "@broadcasts", "expand",     AbsorbExpand},
    {"transposed_operand",  "matmul",      nullptr,      TransposeOperands, false},
    {"channels_last",       "@window",     nullptr,      SwitchChannelsLast, false},
    {"innermost_axis",      "@axes",       nullptr,      MakeAxisInnermost, false},
    {"prelu_slope",         "prelu",       nullptr,      ExpandPreluSlope},
    {"hoist_quantize",      "quantize",    "@carrier",   HoistConversion},
    {"hoist_dequantize",    "dequantize",  "@carrier",   HoistConversion},
    {"sink_quantize",       "@carrier",    "quantize",   SinkConversion, false, Scope::kFirstOperand},
    {"sink_dequantize",     "@carrier",    "dequantize", SinkConversion, false, Scope::kFirstOperand},
    {"round_trip",          "quantize",    "dequantize", CancelRoundTrip},
    {"wrap_codes",          "dequantize",  nullptr,      AddRoundTrip, false},
    {"join_requantize",     "quantize",    "dequantize", FormRequantize},
    {"split_requantize",    "requantize",  nullptr,      OpenRequantize},
    {"quantize_of_clamp",   "quantize",    "clamp",      QuantizeOfClamp},
    {"clamp_of_dequantize", "clamp",       "dequantize", ClampOfDequantize},
    {"idle_clamp",          "clamp",       nullptr,      DropIdleClamp},
    {"abs_of_dequantize",   "abs",         "dequantize", AbsOfDequantize},
    {"rank_of_dequantize",  "@ranks",      "dequantize", RankOfDequantize},
    {"idle_function",       "quantize",    nullptr,      DropIdleFunction, false},
    {"lookup_table",        "quantize",    nullptr,      FormLookupTable, false},
    InSet("picks",       Grade::kExact,    {"take_as_slices",    "take",          nullptr,  TakeAsSlices}),
    InSet("picks",       Grade::kExact,    {"scatter_as_cat",    "slice_scatter", nullptr,  ScatterAsCat}),
    InSet("picks",       Grade::kExact,    {"where_as_cat",      "where",         nullptr,  WhereAsCat}),
    InSet("projections", Grade::kExact,    {"split_projection",  "slice",         "matmul", SplitProjection}),
    InSet("projections", Grade::kExact,    {"merge_projections", "matmul",        nullptr,  MergeProjections}),
    InSet("channels",    Grade::kExact,    {"reorder_channels",  "conv",          nullptr,  ReorderChannels, false}),
    InSet("channels",    Grade::kExact,    {"reorder_channels",  "matmul",        nullptr,  ReorderChannels, false}),
    InSet("channels",    Grade::kExact,    {"patches_as_linear", "conv",          nullptr,  PatchesAsLinear}),
    InSet("unfolding",   Grade::kRounding, {"unfold_conv",       "conv",          nullptr,  UnfoldConv}),
    InSet("depthwise",   Grade::kRounding, {"split_depthwise",   "conv",          nullptr,  SplitDepthwise}),
    InSet("depthwise",   Grade::kRounding, {"pool_as_conv",      "avg_pool",      nullptr,  PoolAsConv}),
    InSet("depthwise",   Grade::kExact,    {"group_depthwise",   "conv",          "dequantize", GroupDepthwise}),
    InSet("copies",      Grade::kExact,    {"expand_as_product", "expand",        nullptr,  ExpandAsProduct}),
    InSet("copies",      Grade::kExact,    {"resize_as_expand",  "resize_nearest", nullptr, ResizeAsExpand}),
    InSet("norms",       Grade::kRounding, {"open_group_norm",   "group_norm",    nullptr,  OpenGroupNorm}),
    InSet("norms",       Grade::kRounding, {"open_group_norm",   "instance_norm", nullptr,  OpenGroupNorm}),
    InSet("layer_norms", Grade::kRounding, {"as_layer_norm",     "group_norm",    nullptr,  GroupNormAsLayerNorm}),
    InSet("layer_norms", Grade::kRounding, {"as_layer_norm",     "instance_norm", nullptr,  GroupNormAsLayerNorm}),
};
// clang-format on

bool MayRespell(const Algorithm& rule, const StepGuard& guard, const Term& term) {
  const Call& call = term.call();
  const auto is_f32 = [](const Type& type) { return SameElements(type, {DType::kFloat32}); };
  if (term.op.Is("dequantize")) return HasKnownAttributes(call);
  Attributes attributes = call.attributes;
  if (rule.set == "channels" || rule.set == "projections") attributes.Erase(kRequantized);
  // Once it has passed the dequantize, movement is no kernel any more.
  const bool moves_codes = term.op.Has(kCopies) && IsInteger(call.result().dtype);
  if (!term.op.info->Knows(attributes) || (guard.IsIntegerKernel(term.from.node) && !moves_codes))
    return false;
  return rule.grade == Grade::kExact || (guard.MayRound(term.from.node) && is_f32(call.result()) &&
                                         std::ranges::all_of(call.operands, is_f32));
}

absl::Status ApplyAlgorithm(const Algorithm& rule, RuleContext& context, const egraph::Match& match,
                            absl::Span<const Term> terms) {
  const Term& outer = terms.front();
  const Term& inner = terms.back();
  // The quantize of a constant is rewritten, or round trips of a constant would pile up without
  // end.
  const bool folded = context.rewriter.facts(outer.result).stored && !outer.op.Is("quantize");
  const bool relaid = outer.from.relaid && inner.from.relaid && rule.scope != Scope::kEveryLayout;
  const bool anywhere = rule.inner != nullptr && rule.scope != Scope::kFirstOperand;
  if (!folded && !relaid && (rule.set.empty() || MayRespell(rule, context.guard, inner))) {
    rule.apply(context, {outer, inner, anywhere ? match.classes("?before").size() : 0});
  }
  return absl::OkStatus();
}

// A custom rule names an operator as its e-node does, and also finds opaque ones.
std::string CustomKind(absl::string_view op) { return absl::StrCat("=", op); }

}  // namespace

absl::StatusOr<RuleBook> RuleBook::For(const Options& options) {
  // Of two rules that find one equality, the first gets the credit.
  RuleBook book;
  for (const RuleFile& file : options.rule_files) book.AddEquations(file.equations());
  for (const CustomRule& rule : options.rules) {
    if (rule.name.empty() || rule.ops.empty() || !rule.rewrite) {
      return Invalid("the rule `", rule.name, "` needs a name, operators and a function");
    }
    book.AddCustomRule(rule);
  }
  book.AddAlgorithms("");
  const Backend& backend = options.profile.backend();
  const std::vector<std::string> unstated = {"clamps", "neutral", "scales"};
  for (const std::string& name : backend.rule_sets.value_or(unstated)) {
    const std::string nearest = Nearest(name, Sets());
    if (nearest != name) {
      return Invalid("the profile `", backend.name, "` has the unknown rule set `", name,
                     "` in `rules`; did you mean `", nearest, "`?");
    }
    book.AddEquations(BuiltInEquations(name));
    book.AddAlgorithms(name);
  }
  return book;
}

std::vector<std::string> RuleBook::Sets() {
  std::vector<std::string> sets = BuiltInRuleSets();
  for (const Algorithm& rule : kAlgorithms) {
    if (!rule.set.empty() && std::ranges::count(sets, rule.set) == 0) sets.emplace_back(rule.set);
  }
  return sets;
}

egraph::Pattern RuleBook::Compile(const std::string& text) {
  return egraph::Pattern::Parse(text, kinds_).value();
}

void RuleBook::AddEquations(absl::Span<const Equation> equations) {
  for (const Equation& equation : equations) {
    std::vector<std::string> calls;
    for (const std::string& pattern : PatternsOf(equation, calls)) {
      rules_.push_back({equation.name, equation.grade, Compile(pattern), calls,
                        std::bind_front(ApplyEquation, std::cref(equation)), /*local=*/true});
    }
  }
}

void RuleBook::AddCustomRule(const CustomRule& rule) {
  std::string pattern;
  std::vector<std::string> labels;
  for (const std::string& op : rule.ops) {
    const std::string& label = labels.emplace_back(absl::StrCat("?", labels.size()));
    if (!pattern.empty()) pattern = absl::StrCat(label, "a... ", pattern);
    pattern =
        absl::StrCat(label, "@(", QuoteSymbol(CustomKind(op)), " ", pattern, " ", label, "b...)");
  }
  rules_.push_back(
      {rule.name, Grade::kExact, Compile(pattern), labels,
       [&rule](RuleContext& context, const egraph::Match&, absl::Span<const Term> chain) {
         return ApplyCustomRule(context, rule, chain);
       }});
}

void RuleBook::AddAlgorithms(absl::string_view set) {
  for (const Algorithm& rule : kAlgorithms) {
    if (rule.set != set) continue;
    std::string inner;
    std::vector<std::string> nodes = {"?outer"};
    if (rule.inner != nullptr) {
      inner = absl::StrCat(rule.scope == Scope::kFirstOperand ? "" : "?before... ", "?inner@(",
                           rule.inner, " ?below...)");
      nodes.emplace_back("?inner");
    }
    rules_.push_back({rule.name, rule.grade,
                      Compile(absl::StrCat("?outer@(", rule.outer, " ", inner, " ?after...)")),
                      nodes, std::bind_front(ApplyAlgorithm, rule), rule.local,
                      /*repeats=*/inner.empty() && (set.empty() || !rule.local)});
  }
}

std::vector<OpId> RuleBook::KindsOf(const Operator& op) const {
  std::vector<OpId> kinds;
  const auto add = [&](absl::string_view kind, bool fits) {
    const std::optional<OpId> symbol = fits ? kinds_.Find(kind) : std::nullopt;
    if (symbol) kinds.push_back(*symbol);
  };
  const bool pure = op.role == Role::kCall || op.role == Role::kOpaque;
  add(CustomKind(op.call.op), pure && op.call.results.size() == 1);
  if (op.info == nullptr) return kinds;
  add(KindOf(*op.info), true);
  add("@axes", op.signature.has_value());
  add("@window", op.Is(Form::kWindow));
  add("@ranks", op.Has(kRanks));
  add("@broadcasts", op.Is(Form::kPointwise) || op.Is(Form::kChannel) || op.Is(Form::kMatmul));
  // Moves are left to the layout rule.
  add("@carrier", op.DataOperands() > 0 && !op.Is(Form::kMove));
  return kinds;
}

}  // namespace tautomer::internal

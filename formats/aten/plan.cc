#include "formats/aten/plan.h"

#include <algorithm>
#include <limits>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "formats/aten/looseness.h"
#include "ir/notes.h"
#include "ir/operators.h"
#include "ir/shape.h"
#include "ir/status.h"

namespace tautomer::internal::aten {
namespace {

// The memory of inputs and constants.
constexpr int64_t kOutsideMemory = -1;

// Copies a value where its reader needs that, and the values of `early` as soon as they exist.
class Planner {
 public:
  Planner(const Graph& graph, const AtenSource& source, std::vector<bool> early)
      : graph_(graph),
        source_(source),
        rules_(source.sizes.symbols()),
        looseness_(source),
        early_(std::move(early)),
        blame_(graph.values().size()) {}

  absl::Status Run() {
    for (const tautomer::Value& value : graph_.values()) {
      const std::optional<uint32_t> input = source_.InputOf(value);
      if (!input && !value.producer && value.data == nullptr) {
        return Invalid("`", value.name, "` is no input of the program that was read");
      }
      Append(value, input ? source_.values[*input].layout : ContiguousLayout(value.type.shape));
      if (!value.producer) facts_.back().memory = kOutsideMemory;
      facts_.back().overwritten = input && source_.IsOverwritten(*input);
      if (input) looseness_.AddInput(ValueId{static_cast<uint32_t>(facts_.size() - 1)}, *input);
    }
    for (tautomer::Node node : graph_.nodes()) {
      reader_origin_ = node.origin;
      reader_is_kernel_ = node.notes.Has(kOnCodes) || node.notes.Has(kPinned);
      for (ValueId& operand : node.operands) {
        const bool is_copied = Index(operand) < early_.size() && early_[Index(operand)];
        if (is_copied && (!IsOpaque(node.op) || MayCopyEarly(operand, node)))
          operand = ContiguousCopy(operand);
      }
      if (IsOpaque(node.op)) {
        RETURN_IF_ERROR(AddOpaque(std::move(node)));
      } else {
        AddKnown(std::move(node));
      }
    }
    reader_is_kernel_ = false;
    return AddOutputs();
  }

  Plan& plan() { return plan_; }
  using Cost = std::tuple<int, double, size_t>;
  Cost cost() const { return {parted_kernels_, copied_bytes_, plan_.steps.size()}; }

  // The views and arguments whose strides led to more copying than one copy of them would be.
  std::vector<bool> WorthCopyingEarly() const {
    std::vector<bool> early;
    for (uint32_t id = 0; id < blame_.size(); ++id)
      early.push_back(blame_[id] > Bytes(ValueId{id}) || early_[id]);
    return early;
  }

 private:
  struct Facts {
    int64_t memory;
    // The view from which it has strides that are not contiguous.
    std::optional<ValueId> cause;
    // Its contiguous copy.
    std::optional<ValueId> copy;
    // It is, or a memory planner may make it overlap, an input that an output is copied to.
    bool overwritten = false;
  };

  const Type& TypeOf(ValueId id) const { return plan_.values[Index(id)].type; }
  const Layout& LayoutOf(ValueId id) const { return plan_.layouts[Index(id)]; }
  double Bytes(ValueId id) const {
    return static_cast<double>(ExampleBytes(TypeOf(id), graph_.symbols()));
  }

  std::vector<Layout> LayoutsOf(absl::Span<const ValueId> ids) const {
    std::vector<Layout> layouts;
    for (ValueId id : ids) layouts.push_back(LayoutOf(id));
    return layouts;
  }

  ValueId Append(tautomer::Value value, Layout layout) {
    const auto id = static_cast<uint32_t>(plan_.values.size());
    plan_.values.push_back(std::move(value));
    plan_.layouts.push_back(std::move(layout));
    facts_.push_back({id});
    return ValueId{id};
  }

  // A new node takes its provenance from the one that gave its operand, or else from its reader.
  ValueId AddStep(tautomer::Node node, Type type, Layout layout) {
    const std::optional<uint32_t> producer = plan_.values[Index(node.operands[0])].producer;
    node.origin = producer ? graph_.nodes()[*producer].origin : reader_origin_;
    const ValueId result = Append({"", std::move(type), producer}, std::move(layout));
    node.results = {result};
    copied_bytes_ += Bytes(result);
    plan_.steps.push_back({std::move(node)});
    return result;
  }

  const tautomer::Node* ProducerOf(ValueId value) const {
    return Index(value) < graph_.values().size() ? graph_.producer(value) : nullptr;
  }

  // The value to copy in place of a dequantized one: what was quantized, unless the quantize is the
  // end of an integer kernel too.
  ValueId BeforeDequantize(const tautomer::Node& dequantize) const {
    const tautomer::Node* quantize = ProducerOf(dequantize.operands[0]);
    if (quantize == nullptr || !absl::StartsWith(quantize->op, "quantize"))
      return dequantize.operands[0];
    const tautomer::Node* before = ProducerOf(quantize->operands[0]);
    if (before != nullptr && HasTrait(before->op, kClamps) && !before->notes.Has(kPinned))
      before = ProducerOf(before->operands[0]);
    const bool ends_kernel = quantize->op == "quantize" && before != nullptr &&
                             (before->notes.Has(kOnCodes) || before->notes.Has(kPinned));
    return ends_kernel ? dequantize.operands[0] : quantize->operands[0];
  }

  ValueId Clone(ValueId value, const Ints& order) {
    // A back end finds an integer kernel by the dequantizes right before it.
    const tautomer::Node* producer = ProducerOf(value);
    if (producer != nullptr && (producer->op == "dequantize_dynamic" ||
                                (producer->op == "dequantize" && reader_is_kernel_))) {
      ++parted_kernels_;
      blame_[Index(BeforeDequantize(*producer))] = std::numeric_limits<double>::infinity();
    }
    if (const std::optional<ValueId> cause = facts_[Index(value)].cause)
      blame_[Index(*cause)] += Bytes(value);
    return AddStep({.op = "clone", .operands = {value}, .notes = {{kDimOrderNote, order}}},
                   TypeOf(value), DenseLayout(TypeOf(value).shape, order));
  }

  ValueId Permute(ValueId value, const Ints& dims) {
    const Type& type = TypeOf(value);
    const Call call{
        "permute", {{"dims", dims}}, {type}, {WithShape(type, InOrder(type.shape, dims))}};
    return AddStep({call.op, {value}, call.attributes}, call.result(),
                   rules_.Results(call, {LayoutOf(value)})->front());
  }

  // A copy without gaps, whose strides are ordered as `order` says.
  ValueId CopyInOrder(ValueId value, const Ints& order) {
    const Shape shape = TypeOf(value).shape;
    const Layout wanted = DenseLayout(shape, order);
    const Ints plain = Ascending(order.size());
    const Ints last = ChannelsLastOrder(std::ssize(shape));
    if (IsContiguous(shape, wanted)) return Clone(value, plain);
    if (source_.channels_last && (shape.size() == 4 || shape.size() == 5) &&
        SameStrides(shape, wanted, DenseLayout(shape, last))) {
      return Clone(value, last);
    }
    if (!source_.strided()) return Clone(value, order);
    return Permute(Clone(Permute(value, order), plain), InverseOrder(order));
  }

  ValueId ContiguousCopy(ValueId value) {
    if (!facts_[Index(value)].copy) {
      const Shape shape = TypeOf(value).shape;
      const ValueId copy = CopyInOrder(value, rules_.Order(shape, ContiguousLayout(shape)));
      facts_[Index(value)].copy = copy;
    }
    return *facts_[Index(value)].copy;
  }

  bool MayCopyEarly(ValueId value, const tautomer::Node& reader) const {
    if (reader.op == "choose_qparams" || reader.op == "quantize_dynamic") return true;
    const OriginalNode* origin = source_.OriginOf(reader);
    const std::optional<uint32_t> input = source_.InputOf(plan_.values[Index(value)]);
    return input && !source_.values[*input].unstable && origin != nullptr && !reader.effect;
  }

  // A copy of `value` whose strides are the same on every call, and are ordered like `wanted`.
  ValueId Settle(ValueId value, const Layout& wanted) {
    blame_[Index(*looseness_.ArgumentOf(value))] += Bytes(value);
    const Shape shape = TypeOf(value).shape;
    return IsContiguous(shape, wanted) ? ContiguousCopy(value)
                                       : CopyInOrder(value, rules_.Order(shape, wanted));
  }

  // `value`, fit for a reader that may fail on other strides than those which `original` can have.
  ValueId SettleAs(ValueId value, uint32_t original) {
    const OriginalValue& wanted = source_.values[original];
    if (looseness_.CanStandFor(value, original) || !IsCopyable(wanted)) return value;
    if (TypeOf(value).shape == wanted.type.shape) return Settle(value, wanted.layout);
    // An axis signature allows other layouts, and its reader has shown whether it takes any
    // strides.
    return wanted.loose ? value : Settle(value, ContiguousLayout(TypeOf(value).shape));
  }

  static bool IsCopyable(const OriginalValue& value) {
    return !value.unstable && IsReadable(value.type);
  }

  // `value` with the strides of `wanted`, or if those have gaps, with strides in their order.
  ValueId Conform(ValueId value, const Layout& wanted, bool allow_gaps) {
    const Shape shape = TypeOf(value).shape;
    const Layout& layout = LayoutOf(value);
    if (SameStrides(shape, layout, wanted)) return value;
    const Ints order = rules_.Order(shape, wanted);
    const Layout dense = DenseLayout(shape, order);
    if (SameStrides(shape, layout, dense)) return value;
    if (allow_gaps && !rules_.IsDense(shape, wanted) && rules_.Order(shape, layout) == order)
      return value;
    if (IsContiguous(shape, dense)) return ContiguousCopy(value);
    // Back ends expect a quantize and the node that chooses its parameters to read one value.
    if (!ordered_copies_.contains({value, order})) {
      ordered_copies_.emplace(std::pair(value, order), CopyInOrder(value, order));
    }
    return ordered_copies_.at({value, order});
  }

  // Copies operands until `predict` knows the results: first those that are plainly not contiguous,
  // then those that differ in any way from a new tensor.
  template <typename Predict>
  std::vector<Layout> CopyUntilKnown(tautomer::Node& node, const Call& call, Predict predict) {
    for (bool strictly : {false, true}) {
      for (ValueId& operand : node.operands) {
        if (auto layouts = predict(LayoutsOf(node.operands))) return *std::move(layouts);
        const Shape& shape = TypeOf(operand).shape;
        const Layout& layout = LayoutOf(operand);
        const bool as_new =
            layout.strides == ContiguousLayout(shape).strides && layout.offset.empty();
        if (!layout.certain || (strictly ? !as_new : !IsContiguous(shape, layout))) {
          operand = ContiguousCopy(operand);
        }
      }
    }
    return ContiguousResults(call, predict(LayoutsOf(node.operands)));
  }

  static std::vector<Layout> ContiguousResults(const Call& call,
                                               std::optional<std::vector<Layout>> unless = {}) {
    if (unless) return *std::move(unless);
    std::vector<Layout> layouts;
    for (const Type& result : call.results) layouts.push_back(ContiguousLayout(result.shape));
    return layouts;
  }

  const Layout& OriginalOperand(const OriginalNode& origin, size_t i) const {
    return source_.ValueNamed(origin.operands[i]->text).layout;
  }

  std::vector<Layout> OriginalResults(const OriginalNode& origin, bool certain) const {
    std::vector<Layout> layouts;
    for (size_t i = 0; i < origin.call.results.size(); ++i) {
      layouts.emplace_back(source_.values[origin.first_result + i].layout).certain &= certain;
    }
    return layouts;
  }

  bool HasOriginalOperands(const tautomer::Node& node, const OriginalNode& origin) const {
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const Layout& layout = LayoutOf(node.operands[i]);
      const Layout& original = OriginalOperand(origin, i);
      if (layout.strides != original.strides || layout.offset != original.offset) return false;
    }
    return true;
  }

  bool AreCertain(absl::Span<const ValueId> ids) const {
    return std::ranges::all_of(ids, [&](ValueId id) { return LayoutOf(id).certain; });
  }

  // The results of a node that is as it was, if it can be left so.
  std::optional<std::vector<Layout>> OfUnchanged(const tautomer::Node& node,
                                                 const Call& call) const {
    const OriginalNode* origin = source_.OriginOf(node);
    if (origin == nullptr || !origin->copyable || call != origin->call ||
        node.spelling != origin->target || node.notes.Has(kDimOrderNote)) {
      return std::nullopt;
    }
    if (!source_.strided()) return ContiguousResults(call);
    if (!HasOriginalOperands(node, *origin)) return std::nullopt;
    const std::optional<std::vector<Layout>> known = rules_.Results(call, LayoutsOf(node.operands));
    // A reshape that no view can do is a copy, and is written as one.
    if (!known && call.op == "view" && origin->target != "aten.view.default") return std::nullopt;
    const bool as_traced = IsStridedView(call.op) || call.op == "clone" || call.op == "cast";
    const Layout& traced = source_.values[origin->first_result].layout;
    const bool agrees =
        known && known->front().certain && SameStrides(call.result().shape, known->front(), traced);
    return OriginalResults(*origin, agrees || (as_traced && AreCertain(node.operands)));
  }

  // native_group_norm takes only contiguous operands, and no kernel pools channels-last integers.
  bool NeedsPlainOperands(const Call& call) const {
    return call.op == "group_norm" ? source_.targets.contains("aten.native_group_norm.default")
                                   : call.op == "max_pool" && !IsFloat(call.result().dtype);
  }

  void SettleOperands(tautomer::Node& node, const Call& call) {
    const OriginalNode* origin = source_.OriginOf(node);
    for (size_t i = 0; i < node.operands.size(); ++i) {
      ValueId& operand = node.operands[i];
      const bool as_before =
          origin != nullptr && call == origin->call &&
          looseness_.CanStandFor(operand, source_.ids.at(origin->operands[i]->text));
      if (!as_before && looseness_.ArgumentOf(operand))
        operand = Settle(operand, ContiguousLayout(call.operands[i].shape));
    }
  }

  void AddKnown(tautomer::Node node) {
    const Call call = plan_.CallOf(node);
    const bool may_fail = call.op == "view" && !looseness_.AlwaysWorks(call, node.operands[0]);
    // Core ATen has no reshape, which copies only when it has to.
    if (may_fail && source_.program.dialect == Dialect::kCore)
      node.operands[0] = Settle(node.operands[0], ContiguousLayout(call.operands[0].shape));
    if (NeedsPlainOperands(call)) SettleOperands(node, call);
    std::optional<std::vector<Layout>> layouts = OfUnchanged(node, call);
    if (may_fail && layouts && absl::StrContains(source_.OriginOf(node)->target, "view"))
      layouts.reset();
    const bool copied = layouts.has_value();
    if (call.op == "clone" && node.notes.Has(kDimOrderNote)) {
      layouts = {DenseLayout(call.result().shape, node.notes.GetInts(kDimOrderNote))};
    } else if (!source_.strided()) {
      layouts = ContiguousResults(call);
    } else if (!copied) {
      layouts = CopyUntilKnown(node, call, [&](const std::vector<Layout>& operands) {
        return rules_.Results(call, operands);
      });
    }
    const bool aliases = source_.strided() && IsStridedView(call.op);
    const bool may_overlap =
        HasForm(call.op, Form::kSlice) || call.op == "view" || call.op == "cat";
    for (size_t i = 0; i < node.results.size(); ++i) {
      Facts& facts = facts_[Index(node.results[i])];
      for (ValueId operand : node.operands)
        facts.overwritten |=
            !source_.strided() && may_overlap && facts_[Index(operand)].overwritten;
      if (facts.overwritten) facts.memory = kOutsideMemory;
      if (aliases) facts.memory = facts_[Index(node.operands[0])].memory;
      if (IsContiguous(call.results[i].shape, (*layouts)[i])) continue;
      for (ValueId operand : node.operands) {
        if (!facts.cause) facts.cause = facts_[Index(operand)].cause;
      }
      if (!facts.cause && aliases) facts.cause = node.results[i];
    }
    Finish({std::move(node), copied}, *std::move(layouts));
  }

  std::vector<Layout> LayOutOpaque(tautomer::Node& node, const OriginalNode& origin) {
    const Call call = plan_.CallOf(node);
    const bool same_types =
        call.operands == origin.call.operands && call.results == origin.call.results;
    if (!source_.strided()) {
      // A result that is not contiguous takes its dim order from the operands.
      const bool follows =
          same_types && !call.results.empty() &&
          !IsContiguous(call.result().shape, source_.values[origin.first_result].layout);
      for (size_t i = 0; follows && i < node.operands.size(); ++i) {
        node.operands[i] = Conform(node.operands[i], OriginalOperand(origin, i), false);
      }
      return same_types ? OriginalResults(origin, true) : ContiguousResults(call);
    }
    if (same_types && HasOriginalOperands(node, origin)) {
      return OriginalResults(origin, AreCertain(node.operands));
    }
    const Behavior::Strides rule = origin.behavior.strides;
    const auto has_strides = [&](size_t i) {
      const Shape& shape = call.operands[i].shape;
      const Layout& layout = LayoutOf(node.operands[i]);
      const Layout& original = OriginalOperand(origin, i);
      return SameStrides(shape, layout, original) &&
             rules_.LooksChannelsLast(shape, layout) == rules_.LooksChannelsLast(shape, original);
    };
    bool as_before = same_types;
    for (size_t i = 0; as_before && i < node.operands.size(); ++i) as_before = has_strides(i);

    if (rule == Behavior::Strides::kPointwise && call.results.size() == 1) {
      return CopyUntilKnown(node, call, [&](const std::vector<Layout>& operands) {
        const std::optional<Layout> layout = rules_.Pointwise(call, operands);
        return layout ? std::optional(std::vector{*layout}) : std::nullopt;
      });
    }
    if (!same_types || (rule == Behavior::Strides::kPlain && !as_before)) {
      for (ValueId& operand : node.operands) {
        const Shape shape = TypeOf(operand).shape;
        operand = Conform(operand, ContiguousLayout(shape), false);
      }
      return ContiguousResults(call);
    }
    bool certain = true;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      node.operands[i] = Conform(node.operands[i], OriginalOperand(origin, i), false);
      certain &= has_strides(i);
    }
    std::vector<Layout> layouts = OriginalResults(origin, certain && AreCertain(node.operands));
    if (origin.behavior.aliases == Behavior::Operands::kFirst && !node.operands.empty()) {
      FollowOperand(node, OriginalOperand(origin, 0), layouts);
    }
    return layouts;
  }

  // An opaque view lies wherever its operand now does, which need not be where that did `before`.
  void FollowOperand(tautomer::Node& node, const Layout& before, std::vector<Layout>& results) {
    ValueId& operand = node.operands[0];
    const Type type = TypeOf(operand);
    for (size_t i = 0; i < results.size(); ++i) {
      const Layout now = LayoutOf(operand);
      if (TypeOf(node.results[i]).dtype != type.dtype) {
        // Wider elements have to be aligned.
        const bool aligned = now.offset.empty() || now.offset == before.offset;
        if (!aligned) operand = CopyInOrder(operand, rules_.Order(type.shape, before));
      } else if (!SameStrides(type.shape, now, before)) {
        Shape& strides = results[i].strides;
        strides = rules_.OfMovedView(strides, type.shape, before, now).value_or(strides);
      }
    }
  }

  absl::Status AddOpaque(tautomer::Node node) {
    const OriginalNode* origin = source_.OriginOf(node);
    if (origin == nullptr || origin->call.op != node.op ||
        origin->operands.size() != node.operands.size() ||
        origin->call.results.size() != node.results.size()) {
      return Invalid("ATen has no spelling for the operator ", node.op);
    }
    // Where a result cannot be copied later, its strides have to be right from the start.
    const auto results =
        absl::MakeSpan(source_.values).subspan(origin->first_result, node.results.size());
    const auto is_bound = [](const OriginalValue& value) {
      return value.value->kind == Value::Kind::kTensor && !IsCopyable(value);
    };
    if (origin->behavior.minds_strides ||
        (!origin->ignores_strides && std::ranges::any_of(results, is_bound))) {
      for (size_t i = 0; i < LeadingOperands(node); ++i)
        node.operands[i] = SettleAs(node.operands[i], source_.ids.at(origin->operands[i]->text));
    }
    std::vector<Layout> layouts = LayOutOpaque(node, *origin);
    if (origin->behavior.aliases != Behavior::Operands::kNone && !node.operands.empty()) {
      int64_t memory = facts_[Index(node.operands[0])].memory;
      for (ValueId operand : node.operands) {
        const bool outside = facts_[Index(operand)].memory == kOutsideMemory;
        if (outside && origin->behavior.aliases == Behavior::Operands::kAll)
          memory = kOutsideMemory;
      }
      for (ValueId result : node.results) facts_[Index(result)].memory = memory;
    }
    Finish({std::move(node), true}, std::move(layouts));
    return absl::OkStatus();
  }

  // How many operands have a say in the strides of the results.
  size_t LeadingOperands(const tautomer::Node& node) const {
    const OriginalNode* origin = source_.OriginOf(node);
    const bool in_place =
        IsOpaque(node.op) && origin->behavior.mutates == Behavior::Operands::kFirst;
    return in_place ? std::min<size_t>(node.operands.size(), 1) : node.operands.size();
  }

  void FollowArguments(const Plan::Step& step) {
    const tautomer::Node& node = step.node;
    const OriginalNode* origin = source_.OriginOf(node);
    const Call call = plan_.CallOf(node);
    if (step.copied ? origin->ignores_strides : IsAlwaysContiguous(call)) return;
    const bool same =
        origin != nullptr && call == origin->call && HasOriginalOperands(node, *origin);
    looseness_.AddNode(call, absl::MakeSpan(node.operands).first(LeadingOperands(node)),
                       node.results, same ? origin : nullptr);
  }

  void Finish(Plan::Step step, std::vector<Layout> layouts) {
    FollowArguments(step);
    for (size_t i = 0; i < layouts.size(); ++i) {
      plan_.layouts[Index(step.node.results[i])] = std::move(layouts[i]);
    }
    plan_.steps.push_back(std::move(step));
  }

  absl::Status AddOutputs() {
    if (graph_.outputs().size() != source_.outputs.size()) {
      return Invalid("the graph has other outputs than the program that was read");
    }
    absl::flat_hash_set<int64_t> taken = {kOutsideMemory};
    for (size_t i = 0; i < source_.outputs.size(); ++i) {
      const OriginalValue& original = source_.values[source_.outputs[i]];
      const ValueId given = graph_.outputs()[i];
      if (TypeOf(given).shape != original.type.shape) {
        return Invalid("the output `", original.value->name, "` has changed its shape");
      }
      reader_origin_ = original.producer ? int64_t{*original.producer} : -1;
      ValueId output = Conform(given, original.layout, true);
      if (source_.program.nested) output = SettleAs(output, source_.outputs[i]);
      const bool distinct = i < source_.distinct_outputs.size() && source_.distinct_outputs[i];
      if (distinct && taken.contains(facts_[Index(output)].memory) &&
          original.type.dtype != DType::kUnknown) {
        output = CopyInOrder(output, rules_.Order(original.type.shape, original.layout));
      }
      plan_.distinct_outputs.push_back(taken.insert(facts_[Index(output)].memory).second);
      plan_.outputs.push_back(output);

      // The copy takes over the output's name.
      tautomer::Value& value = plan_.values[Index(given)];
      const bool is_input = source_.InputOf(graph_.value(given)).has_value();
      if (output != given && !is_input && value.name == original.value->name &&
          plan_.values[Index(output)].name.empty()) {
        std::swap(value.name, plan_.values[Index(output)].name);
      }
    }
    return absl::OkStatus();
  }

  const Graph& graph_;
  const AtenSource& source_;
  const StrideRules rules_;
  Looseness looseness_;
  const std::vector<bool> early_;
  Plan plan_;
  std::vector<Facts> facts_;
  // By value: the bytes that were copied because of its strides.
  std::vector<double> blame_;
  absl::flat_hash_map<std::pair<ValueId, Ints>, ValueId> ordered_copies_;
  double copied_bytes_ = 0;
  int parted_kernels_ = 0;
  int64_t reader_origin_ = -1;
  bool reader_is_kernel_ = false;
};

}  // namespace

Call Plan::CallOf(const tautomer::Node& node) const {
  Call call{node.op, node.attributes};
  for (ValueId operand : node.operands) call.operands.push_back(values[Index(operand)].type);
  for (ValueId result : node.results) call.results.push_back(values[Index(result)].type);
  return call;
}

absl::StatusOr<Plan> PlanStrides(const Graph& graph, const AtenSource& source) {
  // Copying one value early may show that another is to blame.
  constexpr int kMaxAttempts = 4;
  Plan best;
  Planner::Cost least;
  std::vector<bool> early(graph.values().size());
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    Planner planner(graph, source, early);
    RETURN_IF_ERROR(planner.Run());
    std::vector<bool> worth = planner.WorthCopyingEarly();
    if (attempt == 0 || planner.cost() < least) {
      least = planner.cost();
      best = std::move(planner.plan());
    }
    if (worth == early) break;
    early = std::move(worth);
  }
  return best;
}

absl::StatusOr<Graph> GraphOfPlan(const Plan& plan, Graph graph, const AtenSource& source) {
  if (plan.values.size() == graph.values().size()) return graph;
  Graph result;
  result.set_stage(graph.stage());
  result.set_source(graph.source());
  for (const Symbol& symbol : graph.symbols()) RETURN_IF_ERROR(result.AddSymbol(symbol).status());

  const auto is_free = [&](const std::string& name) {
    return !graph.FindValue(name) && !result.FindValue(name);
  };
  // A copy has no name yet, and nor has a value that left its name to one. Each is named after the
  // program's value that it descends from, and exactly like that if it comes from the same call.
  const auto named = [&](ValueId id, const tautomer::Node& maker) {
    tautomer::Value value = plan.values[Index(id)];
    if (!value.name.empty()) return value;
    std::string stem = maker.op;
    const OriginalNode* origin = source.OriginOf(maker);
    if (origin != nullptr && !origin->call.results.empty()) {
      value.name = source.values[origin->first_result].value->name;
      const bool same = maker.results.size() == 1 && origin->call == plan.CallOf(maker);
      if (same && is_free(value.name)) return value;
      stem = absl::StrCat(value.name, "_", maker.op);
    }
    int count = 0;
    do {
      value.name = absl::StrCat(stem, "_", ++count);
    } while (!is_free(value.name) || source.ids.contains(value.name));
    return value;
  };
  std::vector<ValueId> ids(plan.values.size());
  for (uint32_t id = 0; id < graph.values().size(); ++id) {
    if (plan.values[id].producer) continue;
    const tautomer::Value value = named(ValueId{id}, {.op = "constant"});
    ASSIGN_OR_RETURN(ids[id], value.data != nullptr
                                  ? result.AddConstant(value.name, value.type, value.data)
                                  : result.AddInput(value.name, value.type));
  }
  for (const Plan::Step& step : plan.steps) {
    tautomer::Node node = step.node;
    for (ValueId& operand : node.operands) operand = ids[Index(operand)];
    std::vector<tautomer::Value> values;
    for (ValueId id : node.results) values.push_back(named(id, step.node));
    ASSIGN_OR_RETURN(const std::vector<ValueId> added,
                     result.AddNode(std::move(node), std::move(values)));
    for (size_t i = 0; i < added.size(); ++i) ids[Index(step.node.results[i])] = added[i];
  }
  for (ValueId output : plan.outputs) RETURN_IF_ERROR(result.AddOutput(ids[Index(output)]));
  return result;
}

}  // namespace tautomer::internal::aten

#include "rewrites/lower/emit.h"

#include <algorithm>
#include <utility>

#include "ir/axes/notation.h"
#include "ir/notes.h"
#include "ir/quantization.h"
#include "ir/status.h"
#include "rewrites/lower/names.h"
#include "rewrites/lower/shapes.h"

namespace tautomer::internal {
namespace {

// A value of the new graph.
struct Made {
  ValueId value;
  ClassId id;
  // Set if it is the result of a step, and so may take the name of an output of that step.
  Maker step;
};

class Emitter {
 public:
  Emitter(Rewriter& rewriter, Speller& speller, const Lifted& lifted, const Selection& selection,
          absl::Span<const PricedCall> calls, const Graph& ancestor, Account& account)
      : rewriter_(rewriter),
        model_(rewriter.model()),
        speller_(speller),
        old_(lifted.graph),
        lifted_(lifted),
        selection_(selection),
        calls_(calls),
        account_(account),
        names_(rewriter, lifted, ancestor),
        results_(selection.steps.size()) {}

  absl::StatusOr<Graph> Run() && {
    new_.set_stage(old_.stage());
    new_.set_source(old_.source());
    for (const Symbol& symbol : old_.symbols()) RETURN_IF_ERROR(new_.AddSymbol(symbol).status());
    for (ValueId input : old_.inputs()) {
      RETURN_IF_ERROR(new_.AddInput(names_.Take(input), old_.type(input)).status());
    }
    for (size_t i = 0; i < old_.outputs().size(); ++i) {
      if (const Maker maker = selection_.outputs[i]) outputs_[*maker].push_back(old_.outputs()[i]);
    }
    FindSplits();
    for (uint32_t step = 0; step < results_.size(); ++step) {
      if (results_[step].empty()) RETURN_IF_ERROR(EmitStep(step));
    }
    for (size_t i = 0; i < old_.outputs().size(); ++i) {
      ASSIGN_OR_RETURN(const ValueId value, EmitOutput(old_.outputs()[i], selection_.outputs[i]));
      RETURN_IF_ERROR(new_.AddOutput(value));
    }
    return std::move(new_);
  }

 private:
  const Tile& tile(uint32_t step) const { return *selection_.steps[step].tile; }
  ClassId ClassOf(ValueId old) const { return rewriter_.Find(lifted_.values[Index(old)]); }

  absl::Status EmitStep(uint32_t step) {
    const Term term = rewriter_.term(tile(step).node);
    if (term.op.role == Role::kInput) {
      results_[step] = {*new_.FindValue(old_.values()[*term.op.index].name)};
    } else if (term.op.role == Role::kProjection) {
      results_[step] = {results_[*selection_.steps[step].operands[0]][*term.op.index]};
    } else if (term.op.role != Role::kCall && term.from.lifted && !tile(step).quantize) {
      ASSIGN_OR_RETURN(std::vector<ValueId> operands, EmitOperands(step, *calls_[step].call));
      ASSIGN_OR_RETURN(results_[step], CopyNode(old_.nodes()[term.from.node], std::move(operands)));
    } else if (splits_.contains(term.from.node) && IsPartOfSplit(step)) {
      return EmitSplit(step);
    } else {
      ASSIGN_OR_RETURN(const Made made, EmitKernel(step, term));
      results_[step] = {made.value};
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Made> EmitKernel(uint32_t step, const Term& term) {
    const Tile& own = tile(step);
    const Call* call = calls_[step].call;
    if (own.request.implied) call = &speller_.WithResultShape(term, call->result().shape);
    ASSIGN_OR_RETURN(std::vector<ValueId> operands, EmitOperands(step, *call));
    ASSIGN_OR_RETURN(Made made, EmitTerm(term, *call, std::move(operands),
                                         own.quantize ? Maker() : step, calls_[step].spelling));
    if (own.activation) {
      ASSIGN_OR_RETURN(made, EmitAround(*own.activation, made, ShapeOf(made)));
    }
    return own.quantize ? EmitAround(*own.quantize, made, ShapeOf(made), step) : made;
  }

  Shape ShapeOf(const Made& made) const { return new_.type(made.value).shape; }

  absl::StatusOr<std::vector<ValueId>> EmitOperands(uint32_t step, const Call& call) {
    const Tile& own = tile(step);
    std::vector<ValueId> operands;
    for (size_t i = 0; i < call.operands.size(); ++i) {
      const Maker maker = selection_.steps[step].operands[i];
      Shape shape = call.operands[i].shape;
      ASSIGN_OR_RETURN(Made made, maker ? Made{results_[*maker][0], own.operands[i], maker}
                                        : EmitConstant(own.operands[i], shape));
      const bool flexible = rewriter_.language()[own.request.op].role == Role::kCall;
      if (flexible && ReadsAsItIs(call, i, ShapeOf(made))) shape = ShapeOf(made);
      if (!own.dequantizes.empty() && own.dequantizes[i]) {
        ASSIGN_OR_RETURN(made, EmitAround(*own.dequantizes[i], made, shape));
      }
      ASSIGN_OR_RETURN(made, Viewed(made, shape));
      operands.push_back(made.value);
    }
    return operands;
  }

  // A dequantize, activation or quantize around a kernel, with that shape if it can have it.
  absl::StatusOr<Made> EmitAround(NodeId node, Made data, const Shape& shape, Maker step = {}) {
    const Term term = rewriter_.term(node);
    const Call& call = speller_.WithResultShape(term, shape);
    ASSIGN_OR_RETURN(data, Viewed(data, call.operands[0].shape));
    std::vector<ValueId> operands = {data.value};
    for (size_t i = 1; i < call.operands.size(); ++i) {
      ASSIGN_OR_RETURN(const Made parameter,
                       EmitConstant(term.operands[i], call.operands[i].shape));
      operands.push_back(parameter.value);
    }
    ASSIGN_OR_RETURN(const Made made, EmitTerm(term, call, std::move(operands), step));
    return Viewed(made, shape);
  }

  absl::StatusOr<Made> EmitTerm(const Term& term, const Call& call, std::vector<ValueId> operands,
                                Maker step, const std::string* spelling = nullptr) {
    const ClassId id = rewriter_.Find(term.result);
    const std::pair key(term.id, operands.empty() ? ValueId() : operands[0]);
    const bool shared = term.op.Is("dequantize") &&
                        !(model_.before_backend() && model_.backend().dequantize_per_consumer);
    if (const auto found = dequantized_.find(key); found != dequantized_.end()) {
      return Made{found->second, id, step};
    }
    std::optional<ValueId> name = OutputName(step, call.result().shape);
    const std::optional<ValueId> namesake = names_.Namesake(id, call.result().shape, call.op);
    // Of the input's nodes that this one equals, the one whose name it gets speaks for it.
    const Node* like = &old_.nodes()[term.from.node];
    if (term.from.lifted && namesake && !name) like = old_.producer(*namesake);
    if (!name) name = namesake;

    Node node{call.op, std::move(operands), call.attributes};
    if (!like->attributes.Has(kAxisSignature)) node.attributes.Erase(kAxisSignature);
    node.origin = like->origin;
    if (like->op == call.op) node.spelling = like->spelling;
    if (spelling != nullptr) node.spelling = *spelling;
    if (term.from.lifted && ReadsSame(*like, term)) node.notes = like->notes;
    if (node.attributes.Has(kOnCodes)) node.notes.Set(kOnCodes, true);
    node.attributes.Erase(kOnCodes);
    ASSIGN_OR_RETURN(const ValueId value, AddNode(std::move(node), call.result(), name));
    if (name != like->results[0]) {
      account_.sources.emplace(new_.value(value).name, old_.value(like->results[0]).name);
    }
    if (shared) dequantized_.emplace(key, value);
    return Made{value, id, step};
  }

  bool ReadsSame(const Node& node, const Term& term) const {
    const auto same = [&](ValueId a, ClassId b) { return ClassOf(a) == rewriter_.Find(b); };
    return std::ranges::equal(node.operands, term.operands, same);
  }

  std::optional<ValueId> OutputName(Maker step, const Shape& shape) const {
    const auto found = step ? outputs_.find(*step) : outputs_.end();
    if (found == outputs_.end()) return std::nullopt;
    for (ValueId output : found->second) {
      if (names_.IsFree(output) && old_.type(output).shape == shape) return output;
    }
    return std::nullopt;
  }

  absl::StatusOr<ValueId> AddNode(Node node, const Type& type, std::optional<ValueId> name) {
    const absl::string_view op = node.op;
    Value result{name ? names_.Take(*name) : names_.Fresh(op.substr(op.rfind('.') + 1)), type};
    ASSIGN_OR_RETURN(const std::vector<ValueId> results,
                     new_.AddNode(std::move(node), {std::move(result)}));
    return results.front();
  }

  // A node of the input on new operands, with its names as far as they are free.
  absl::StatusOr<std::vector<ValueId>> CopyNode(Node node, std::vector<ValueId> operands) {
    std::vector<Value> results;
    for (ValueId result : node.results) {
      results.push_back(
          {names_.IsFree(result) ? names_.Take(result) : names_.Fresh(old_.value(result).name),
           old_.type(result)});
    }
    node.operands = std::move(operands);
    return new_.AddNode(std::move(node), std::move(results));
  }

  absl::StatusOr<Made> EmitConstant(ClassId id, const Shape& shape) {
    id = rewriter_.Find(id);
    const auto [entry, fresh] = constants_.try_emplace({id, shape});
    if (fresh) {
      const Constants& constants = rewriter_.constants();
      const RecipeId recipe = *rewriter_.facts(id).recipe;
      const Operator& leaf = constants.Leaf(recipe);
      std::string name;
      if (leaf.index && constants.IsLeaf(recipe) && leaf.call.result().shape == shape) {
        name = names_.Take(ValueId{*leaf.index});
      } else {
        name = names_.Fresh(leaf.index ? old_.values()[*leaf.index].name : "table");
      }
      ASSIGN_OR_RETURN(entry->second,
                       new_.AddConstant(std::move(name), WithShape(rewriter_.elements(id), shape),
                                        constants.Loader(recipe, shape)));
    }
    return Made{entry->second, id};
  }

  absl::StatusOr<Made> Viewed(const Made& made, const Shape& shape) {
    if (ShapeOf(made) == shape) return made;
    if (new_.value(made.value).data) return EmitConstant(made.id, shape);
    const std::pair key(made.value, shape);
    if (!views_.contains(key)) {
      ASSIGN_OR_RETURN(const ValueId view,
                       EmitCopy("view", made, shape, OutputName(made.step, shape)));
      views_.emplace(key, view);
    }
    return Made{views_.at(key), made.id, made.step};
  }

  // A view or a clone. That of codes goes between a dequantize and a quantize if the back end asks.
  absl::StatusOr<ValueId> EmitCopy(const char* op, const Made& made, const Shape& shape,
                                   std::optional<ValueId> name) {
    if (const auto round_trip = RoundTripOf(made.id)) {
      ASSIGN_OR_RETURN(Made real, EmitAround(round_trip->first, made, ShapeOf(made)));
      ASSIGN_OR_RETURN(real.value, EmitCopy(op, real, shape, std::nullopt));
      ASSIGN_OR_RETURN(const Made codes, EmitAround(round_trip->second, real, shape, made.step));
      return codes.value;
    }
    if (!name) name = names_.Namesake(made.id, shape, op);
    Node node{op, {made.value}};
    if (const Node* like = name ? old_.producer(*name) : nullptr) {
      node.origin = like->origin;
      const Type& type = new_.type(made.value);
      const Call call{op, {}, {type}, {WithShape(type, shape)}};
      if (like->op == op && !SpellingCosts(call, like->spelling)) node.spelling = like->spelling;
      if (like->op == op && old_.type(like->operands[0]) == new_.type(made.value))
        node.notes = like->notes;
    } else if (const Node* maker = new_.producer(made.value)) {
      node.origin = maker->origin;
    }
    return AddNode(std::move(node), WithShape(new_.type(made.value), shape), name);
  }

  bool SpellingCosts(const Call& call, const std::string& spelling) const {
    return model_.AsksForSpelling(call.op) &&
           model_.AssignMovement(call, spelling).cost > model_.AssignMovement(call).cost;
  }

  // A dequantize and a quantize that together change nothing in `codes`.
  std::optional<std::pair<NodeId, NodeId>> RoundTripOf(ClassId codes) {
    if (!model_.Wraps(rewriter_.elements(codes).dtype) || rewriter_.facts(codes).stored) {
      return std::nullopt;
    }
    for (const Term& quantize : rewriter_.Terms(codes, "quantize")) {
      for (const Term& dequantize : rewriter_.Terms(quantize.operands[0], "dequantize")) {
        if (rewriter_.Same(dequantize.operands[0], codes) && IsPerTensor(quantize.call()) &&
            IsPerTensor(dequantize.call()) &&
            GridOf(quantize.call()) == GridOf(dequantize.call()) && speller_.CanWrite(quantize) &&
            speller_.CanWrite(dequantize)) {
          return std::pair(dequantize.id, quantize.id);
        }
      }
    }
    return std::nullopt;
  }

  // An output keeps its name, so one that has come to equal another value is a copy of it.
  absl::StatusOr<ValueId> EmitOutput(ValueId output, Maker maker) {
    const Shape& shape = old_.type(output).shape;
    if (names_.IsFree(output)) {
      ASSIGN_OR_RETURN(const Made made, maker ? Made{results_[*maker][0], ClassOf(output), maker}
                                              : EmitConstant(ClassOf(output), shape));
      if (names_.IsFree(output))
        return EmitCopy(ShapeOf(made) == shape ? "clone" : "view", made, shape, output);
    }
    return *new_.FindValue(old_.value(output).name);
  }

  bool IsPartOfSplit(uint32_t step) const {
    const KernelRequest& request = tile(step).request;
    return calls_[step].original && request.from.exemplar != nullptr && !request.fusion &&
           request.from.exemplar->op == "slice" && old_.nodes()[request.from.node].op == "split";
  }

  // Notes the splits whose slices are best written as one node again.
  void FindSplits() {
    for (uint32_t step = 0; step < results_.size(); ++step) {
      if (IsPartOfSplit(step)) splits_[tile(step).request.from.node].push_back(step);
    }
    absl::erase_if(splits_, [&](const auto& entry) {
      const auto& [node, steps] = entry;
      double apart = 0;
      for (uint32_t step : steps) {
        if (selection_.steps[step].operands != selection_.steps[steps[0]].operands) return true;
        apart += calls_[step].on.cost;
      }
      const Assignment whole = model_.AssignMovement(CallOf(old_, old_.nodes()[node]));
      return whole.device != tile(steps[0]).device || whole.cost > apart;
    });
  }

  absl::Status EmitSplit(uint32_t first) {
    const uint32_t index = tile(first).request.from.node;
    const Node& split = old_.nodes()[index];
    ASSIGN_OR_RETURN(std::vector<ValueId> operands, EmitOperands(first, *calls_[first].call));
    ASSIGN_OR_RETURN(const std::vector<ValueId> parts, CopyNode(split, std::move(operands)));
    for (uint32_t step : splits_.at(index)) {
      const auto own = [&](ValueId part) { return ClassOf(part) == tile(step).result; };
      results_[step] = {parts[std::ranges::find_if(split.results, own) - split.results.begin()]};
    }
    return absl::OkStatus();
  }

  Rewriter& rewriter_;
  const CostModel& model_;
  Speller& speller_;
  const Graph& old_;
  const Lifted& lifted_;
  const Selection& selection_;
  absl::Span<const PricedCall> calls_;
  Account& account_;
  Names names_;
  // By step: the outputs that it gives. By node: the steps that are its slices.
  absl::flat_hash_map<uint32_t, std::vector<ValueId>> outputs_;
  absl::flat_hash_map<uint32_t, std::vector<uint32_t>> splits_;

  Graph new_;
  // By step.
  std::vector<std::vector<ValueId>> results_;
  absl::flat_hash_map<std::pair<ClassId, Shape>, ValueId> constants_;
  absl::flat_hash_map<std::pair<ValueId, Shape>, ValueId> views_;
  absl::flat_hash_map<std::pair<NodeId, ValueId>, ValueId> dequantized_;
};

}  // namespace

absl::StatusOr<Graph> Emit(Rewriter& rewriter, Speller& speller, const Lifted& lifted,
                           const Selection& selection, absl::Span<const PricedCall> calls,
                           const Graph& ancestor, Account& account) {
  return Emitter(rewriter, speller, lifted, selection, calls, ancestor, account).Run();
}

}  // namespace tautomer::internal

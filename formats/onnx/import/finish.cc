#include "formats/onnx/import/finish.h"

#include <algorithm>
#include <utility>

#include "formats/onnx/markers.h"
#include "formats/onnx/names.h"
#include "ir/status.h"

namespace tautomer::internal::onnx {
namespace {

// An axis of a value.
struct AxisOfValue {
  ValueId value;
  int64_t axis;
};

class Finisher {
 public:
  Finisher(const Draft& draft, const Model& model)
      : draft_(draft), model_(model), carriers_(draft.symbols().size()), ids_(draft.size()) {
    for (const Declaration& output : model.outputs) names_.Take(output.name);
    for (size_t i = 0; i < draft.size(); ++i) {
      const auto id = static_cast<ValueId>(i);
      names_.Take(draft[id].name);
      for (size_t axis = 0; draft[id].typed() && axis < draft[id].shape->size(); ++axis) {
        const Dim& extent = (*draft[id].shape)[axis];
        if (extent.factor() != 1 || extent.symbols().size() != 1) continue;
        std::optional<AxisOfValue>& carrier = carriers_[static_cast<size_t>(extent.symbols()[0])];
        if (!carrier) carrier = {id, static_cast<int64_t>(axis)};
      }
    }
  }

  absl::StatusOr<Graph> Run(absl::Span<const ValueId> outputs) && {
    for (const Symbol& symbol : draft_.symbols())
      RETURN_IF_ERROR(graph_.AddSymbol(symbol).status());
    for (size_t i = 0; i < draft_.size(); ++i) {
      const Fact& fact = draft_[static_cast<ValueId>(i)];
      if (!fact.is_input) continue;
      ASSIGN_OR_RETURN(ids_[i], graph_.AddInput(fact.name, fact.type()));
    }
    const std::vector<bool> needed = NeededSteps(outputs);
    for (size_t i = 0; i < needed.size(); ++i) {
      if (needed[i]) RETURN_IF_ERROR(AddStep(draft_.steps()[i]));
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      RETURN_IF_ERROR(AddOutput(model_.outputs[i].name, outputs[i]));
    }
    return std::move(graph_);
  }

 private:
  // The node for sizes that have no step: it reads each symbol off the first value that has it, so
  // the values whose Shape the model asked for need not exist.
  Node SizesNode(const Sizes& sizes) const {
    Node node{std::string(kSizesOp)};
    Ints factors;
    Ints terms;
    for (const std::optional<Dim>& size : sizes) {
      for (SymbolId symbol : size->symbols()) {
        const AxisOfValue& carrier = *carriers_[static_cast<size_t>(symbol)];
        const auto operand =
            std::ranges::find(node.operands, carrier.value) - node.operands.begin();
        if (operand == std::ssize(node.operands)) node.operands.push_back(carrier.value);
        terms.insert(terms.end(), {std::ssize(factors), operand, carrier.axis});
      }
      factors.push_back(size->factor());
    }
    node.attributes = {{"factors", std::move(factors)}, {"terms", std::move(terms)}};
    return node;
  }

  std::vector<bool> NeededSteps(absl::Span<const ValueId> outputs) const {
    std::vector<bool> needed(draft_.steps().size());
    const auto need = [&](ValueId id) {
      const Fact& fact = draft_[id];
      const bool stepless = fact.step < 0 && fact.sizes;
      for (ValueId value : stepless ? SizesNode(*fact.sizes).operands : std::vector{id}) {
        if (draft_[value].step >= 0) needed[draft_[value].step] = true;
      }
    };
    std::ranges::for_each(outputs, need);
    for (size_t i = needed.size(); i-- > 0;) {
      if (draft_.steps()[i].effect) needed[i] = true;
      if (needed[i]) std::ranges::for_each(draft_.steps()[i].operands, need);
    }
    return needed;
  }

  std::string NameOf(const Fact& fact) { return fact.name.empty() ? names_.Fresh("t") : fact.name; }

  // Constants and sizes enter the graph when they are first read.
  absl::StatusOr<ValueId> IdOf(ValueId id) {
    std::optional<ValueId>& known = ids_[Index(id)];
    const Fact& fact = draft_[id];
    if (!known && fact.data != nullptr) {
      ASSIGN_OR_RETURN(known, graph_.AddConstant(NameOf(fact), fact.type(), fact.data));
    } else if (!known) {
      Node node = SizesNode(*fact.sizes);
      node.results = {id};
      RETURN_IF_ERROR(AddStep(std::move(node)));
    }
    return *known;
  }

  absl::Status AddStep(Node step) {
    for (ValueId& operand : step.operands) {
      ASSIGN_OR_RETURN(operand, IdOf(operand));
    }
    const std::vector<ValueId> drafted = step.results;
    std::vector<Value> results;
    for (ValueId result : drafted)
      results.push_back({NameOf(draft_[result]), draft_[result].type()});
    ASSIGN_OR_RETURN(const std::vector<ValueId> added,
                     graph_.AddNode(std::move(step), std::move(results)));
    for (size_t i = 0; i < added.size(); ++i) ids_[Index(drafted[i])] = added[i];
    return absl::OkStatus();
  }

  // An output that is another name for a value becomes a copy of it.
  absl::Status AddOutput(const std::string& name, ValueId drafted) {
    ASSIGN_OR_RETURN(const ValueId value, IdOf(drafted));
    if (!graph_.FindValue(name)) {
      RETURN_IF_ERROR(graph_.AddNode({"clone", {value}}, {{name, graph_.type(value)}}).status());
    }
    return graph_.AddOutput(*graph_.FindValue(name));
  }

  const Draft& draft_;
  const Model& model_;
  // For each symbol, the first axis that has it as its extent.
  std::vector<std::optional<AxisOfValue>> carriers_;
  std::vector<std::optional<ValueId>> ids_;
  Names names_;
  Graph graph_;
};

}  // namespace

absl::StatusOr<Graph> Finish(const Draft& draft, const Model& model,
                             absl::Span<const ValueId> outputs) {
  return Finisher(draft, model).Run(outputs);
}

}  // namespace tautomer::internal::onnx

#include "formats/onnx/import/finish.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "formats/onnx/markers.h"
#include "formats/onnx/names.h"
#include "ir/status.h"

namespace tautomer::internal::onnx {
namespace {

class Finisher {
 public:
  Finisher(const Draft& draft, const Model& model)
      : draft_(draft), model_(model), needed_(draft.steps().size()), ids_(draft.size()) {
    for (const Declaration& output : model.main().outputs) names_.Take(output.name);
    for (size_t i = 0; i < draft.size(); ++i) names_.Take(draft[static_cast<ValueId>(i)].name);
  }

  absl::StatusOr<Imported> Run(absl::Span<const ValueId> outputs) && {
    for (const Symbol& symbol : draft_.symbols()) {
      ASSIGN_OR_RETURN(const Dim added, graph_.AddSymbol(symbol));
      sizes_.formulas.push_back(draft_.algebra().formula(added.symbols()[0]));
    }
    for (size_t i = 0; i < draft_.size(); ++i) {
      const Fact& fact = draft_[static_cast<ValueId>(i)];
      if (!fact.is_input) continue;
      ASSIGN_OR_RETURN(ids_[i], graph_.AddInput(fact.name, fact.type()));
    }
    FindNeededSteps(outputs);
    for (size_t i = 0; i < needed_.size(); ++i) {
      if (needed_[i]) RETURN_IF_ERROR(AddStep(draft_.steps()[i]));
    }
    for (ValueId carrier : anchors_) {
      const Attributes scope = {{std::string(kScopeAttribute), int64_t{draft_[carrier].scope}}};
      RETURN_IF_ERROR(AddStep({std::string(kAnchorOp), {carrier}, scope, {}, /*effect=*/true}));
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      RETURN_IF_ERROR(AddOutput(model_.main().outputs[i].name, outputs[i]));
    }
    return Imported{std::move(graph_), std::move(sizes_)};
  }

 private:
  // Each symbol is read off the first value that has it, so the values whose Shape the model asked
  // for need not exist.
  void NeedSize(const Size& size, int scope) {
    for (SymbolId symbol : draft_.algebra().FreeSymbolsOf(size)) {
      if (!anchored_.emplace(symbol, scope).second) continue;
      const std::optional<ValueId> carrier = draft_.CarrierOf(symbol, scope);
      if (!carrier || draft_[*carrier].step < 0) continue;
      anchors_.insert(*carrier);
      Need(*carrier);
    }
  }

  void Need(ValueId id) {
    const Fact& fact = draft_[id];
    if (fact.step >= 0 && !needed_[fact.step]) pending_.push_back(fact.step);
    if (fact.step >= 0) needed_[fact.step] = true;
    if (fact.step >= 0 || !fact.sizes) return;
    for (const Size& size : *fact.sizes) NeedSize(size, fact.scope);
  }

  void FindNeededSteps(absl::Span<const ValueId> outputs) {
    for (ValueId output : outputs) Need(output);
    for (size_t i = 0; i < needed_.size(); ++i) {
      if (draft_.steps()[i].effect) pending_.push_back(i);
      if (draft_.steps()[i].effect) needed_[i] = true;
    }
    while (!pending_.empty()) {
      const Node& step = draft_.steps()[pending_.back()];
      pending_.pop_back();
      for (ValueId operand : step.operands) Need(operand);
      if (step.op != "expand") continue;
      const Fact& result = draft_[step.results[0]];
      NeedSize(*Product(*result.shape).DividedBy(Product(*draft_[step.operands[0]].shape)),
               result.scope);
    }
  }

  std::string NameOf(const Fact& fact) { return fact.name.empty() ? names_.Fresh("t") : fact.name; }

  // Constants and sizes enter the graph when they are first read.
  absl::StatusOr<ValueId> IdOf(ValueId id) {
    std::optional<ValueId>& known = ids_[Index(id)];
    const Fact& fact = draft_[id];
    if (!known && fact.data != nullptr) {
      ASSIGN_OR_RETURN(known, graph_.AddConstant(NameOf(fact), fact.type(), fact.data));
    } else if (!known) {
      std::string text = absl::StrJoin(*fact.sizes, ", ", [&](std::string* out, const Size& size) {
        *out += Describe(size, draft_.symbols());
      });
      // Names of dimensions may hold anything, so that two vectors could read alike.
      while (sizes_.vectors.try_emplace(text, *fact.sizes).first->second != *fact.sizes)
        text += ' ';
      RETURN_IF_ERROR(AddStep({std::string(kSizesOp), {}, {{"sizes", std::move(text)}}, {id}}));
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
  // By step.
  std::vector<bool> needed_;
  std::vector<size_t> pending_;
  std::set<std::pair<SymbolId, int>> anchored_;
  std::set<ValueId> anchors_;
  std::vector<std::optional<ValueId>> ids_;
  Names names_;
  Graph graph_;
  SizeNotes sizes_;
};

}  // namespace

absl::StatusOr<Imported> FinishDraft(Draft& draft, const Model& model,
                                     absl::Span<const ValueId> outputs) {
  ASSIGN_OR_RETURN(Imported imported, Finisher(draft, model).Run(outputs));
  imported.sizes.reshapes = std::move(draft.reshapes_by_scope());
  imported.frozen = draft.frozen();
  return imported;
}

}  // namespace tautomer::internal::onnx

#include "formats/onnx/import/import.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "formats/onnx/import/finish.h"
#include "formats/onnx/import/idioms.h"
#include "formats/onnx/import/operator_table.h"
#include "formats/onnx/import/order.h"
#include "ir/axes/notation.h"
#include "ir/shape.h"
#include "ir/status.h"

namespace tautomer::internal::onnx {
namespace {

// ONNX records no typical size for a dynamic axis. These are what the graph is priced at.
int64_t ExampleExtent(size_t axis) { return axis == 0 ? 2 : 64; }

bool IsRandom(const Operation& node) {
  return absl::StartsWith(node.op_type, "Random") || node.op_type == "Bernoulli" ||
         node.op_type == "Multinomial" || node.op_type == "Dropout";
}

std::string OpaqueName(const Site& site, bool known) {
  const Operation& node = site.node();
  if (known && site.size() <= 3 && node.op_type == "QuantizeLinear") return "quantize_dynamic";
  if (known && site.size() <= 3 && node.op_type == "DequantizeLinear") return "dequantize_dynamic";
  return absl::StrCat(node.domain.empty() ? "onnx" : node.domain, ".", node.op_type);
}

// Takes the nodes through the operator table, in order.
class Importer {
 public:
  // `value_info` is often stale. It is used where inference gives nothing, if `trusting`.
  Importer(const Model& model, bool trusting) : model_(model) {
    for (const Operation& node : model.nodes) {
      read_.insert(node.inputs.begin(), node.inputs.end());
      read_.insert(node.captures.begin(), node.captures.end());
    }
    read_.erase("");
    for (const Declaration& output : model.outputs) {
      read_.insert(output.name);
      // Outputs are declared loosely, as when an upscaler calls both its heights `height`.
      declared_.emplace(output.name, Declaration{output.name, output.dtype});
    }
    for (const Declaration& info : model.value_info) {
      if (trusting) declared_.emplace(info.name, info);
    }
  }

  // The symbols in `nonzero` are sizes of inputs at which the model is known to fail if they are 0.
  absl::StatusOr<Imported> Run(absl::Span<const int64_t> order,
                               absl::Span<const SymbolId> nonzero) && {
    AddInputs();
    for (SymbolId symbol : nonzero) draft_.reshapes().Add({{Dim(symbol)}, {Dim(symbol), -1}});
    for (int64_t index : order) {
      const absl::Status status = AddNode(index);
      if (!status.ok()) return At(DescribeNode(model_, index), status);
    }
    std::vector<ValueId> outputs;
    for (const Declaration& output : model_.outputs) outputs.push_back(scope_.at(output.name));
    JoinIdioms(draft_, outputs);
    ASSIGN_OR_RETURN(Graph graph, Finish(draft_, model_, outputs));
    return Imported{std::move(graph), std::move(draft_.reshapes()), draft_.frozen()};
  }

 private:
  void AddInputs() {
    for (const Declaration& input : model_.inputs) {
      Fact fact = Complete({}, &input);
      fact.is_input = true;
      Bind(input.name, draft_.Add(std::move(fact)));
    }
    draft_.SealInputs();
    for (const Initializer& tensor : model_.initializers) {
      // One that is also an input can be overridden.
      if (scope_.contains(tensor.name)) continue;
      Bind(tensor.name, draft_.Add({.dtype = tensor.type.dtype,
                                    .shape = tensor.type.shape,
                                    .data = tensor.data,
                                    .is_input = tensor.data == nullptr}));
    }
  }

  void Bind(const std::string& name, ValueId value) {
    if (draft_[value].name.empty()) draft_[value].name = name;
    scope_.emplace(name, value);
  }

  absl::Status AddNode(int64_t index) {
    const Operation& node = model_.nodes[index];
    std::vector<std::optional<ValueId>> inputs;
    for (const std::string& name : node.inputs) {
      inputs.push_back(name.empty() ? std::nullopt : std::optional(scope_.at(name)));
    }
    const Site site(draft_, model_, index, std::move(inputs));
    const KnownOperator* known =
        model_.rewritable ? FindKnownOperator(node, model_.opset) : nullptr;
    if (known != nullptr) {
      for (size_t i = 0; i < known->required_inputs; ++i) {
        if (!site.Has(i)) return Invalid("its input ", i + 1, " is missing");
      }
      if (node.outputs.empty()) return Invalid("it has no output");
    }
    const absl::Status translated = known == nullptr ? Opaque() : Translate(site, *known);
    if (absl::IsUnimplemented(translated)) {
      AddOpaque(site, index, known);
    } else {
      RETURN_IF_ERROR(translated);
    }
    return CheckDeclarations(node);
  }

  absl::Status Translate(const Site& site, const KnownOperator& known) {
    const std::vector<std::string>& outputs = site.node().outputs;
    const size_t count = site.op_type() == "Split" ? outputs.size() : 1;
    const auto typed = [&](ValueId id) { return draft_[id].typed(); };
    const auto is_read = [&](const std::string& name) { return read_.contains(name); };
    if (known.translate == nullptr || !std::ranges::all_of(site.Present(), typed) ||
        std::any_of(outputs.begin() + count, outputs.end(), is_read) || IsFusedWithProducer(site)) {
      return Opaque();
    }
    const size_t size = draft_.size();
    const absl::StatusOr<ValueId> first = known.translate(site);
    if (!first.ok()) {
      draft_.Truncate(size);
      return first.status();
    }
    for (size_t i = 0; i < count; ++i) {
      if (!outputs[i].empty()) Bind(outputs[i], static_cast<ValueId>(Index(*first) + i));
    }
    return absl::OkStatus();
  }

  void AddOpaque(const Site& site, int64_t index, const KnownOperator* known) {
    const Operation& node = site.node();
    Outlines outlines = known == nullptr ? Outlines() : known->outline(site);
    outlines.resize(node.outputs.size());
    std::vector<Fact> results;
    for (size_t i = 0; i < outlines.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      const auto declared = declared_.find(node.outputs[i]);
      results.push_back(
          Complete(outlines[i], declared == declared_.end() ? nullptr : &declared->second));
      results.back().name = node.outputs[i];
    }

    Node step{OpaqueName(site, known != nullptr), site.Present(), node.attributes};
    for (const std::string& name : node.captures) step.operands.push_back(scope_.at(name));
    step.origin = index;
    step.spelling = node.op_type;
    step.effect = !model_.rewritable || node.runs_foreign_code || IsRandom(node);
    // Nodes merge when they look alike, so one that the graph does not describe in full gets a
    // mark.
    if (known == nullptr || node.value || step.operands.size() != node.inputs.size() ||
        results.size() != node.outputs.size() || !std::ranges::all_of(results, &Fact::typed)) {
      step.attributes.Set("onnx_node", index);
    }
    if (const auto signature = known == nullptr ? std::nullopt : PointwiseSignature(site, *known)) {
      step.attributes.Set(kAxisSignature, *signature);
    }
    draft_.AddStep(std::move(step), std::move(results));
    for (ValueId result : draft_.steps().back().results) Bind(draft_[result].name, result);
  }

  // Fills the gaps of `outline` from the declaration, if there is one, and then with new symbols.
  Fact Complete(Outline outline, const Declaration* declared) {
    if (declared != nullptr && outline.dtype == DType::kUnknown) outline.dtype = declared->dtype;
    const auto* extents = declared != nullptr && declared->shape ? &*declared->shape : nullptr;
    if (!outline.shape && extents != nullptr) outline.shape = Sizes(extents->size());
    if (!outline.shape || outline.shape->size() > kMaxRank) return {.dtype = outline.dtype};
    Sizes& shape = *outline.shape;
    const bool fits = extents != nullptr && extents->size() == shape.size();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (!shape[axis])
        shape[axis] = ExtentOf(fits ? (*extents)[axis] : Declaration::Extent(), axis);
    }
    return {.dtype = outline.dtype, .shape = AllKnown(shape)};
  }

  std::optional<Dim> ExtentOf(const Declaration::Extent& extent, size_t axis) {
    if (extent.size) return *extent.size;
    if (extent.name.empty()) return draft_.NewSymbol("", ExampleExtent(axis));
    const auto [entry, is_new] = named_extents_.try_emplace(extent.name);
    if (is_new) entry->second = draft_.NewSymbol(extent.name, ExampleExtent(axis));
    return entry->second;
  }

  absl::Status CheckDeclarations(const Operation& node) const {
    const auto contradicts = [&](const Dim& dim, const Declaration::Extent& extent) {
      const auto of_input = [&](SymbolId symbol) { return draft_.IsInputSymbol(symbol); };
      return extent.size && dim != *extent.size && std::ranges::all_of(dim.symbols(), of_input);
    };
    for (const std::string& name : node.outputs) {
      const auto declared = declared_.find(name);
      const auto value = scope_.find(name);
      if (declared == declared_.end() || value == scope_.end()) continue;
      const std::optional<Shape>& shape = draft_[value->second].shape;
      const auto& extents = declared->second.shape;
      if (shape && extents && !std::ranges::equal(*shape, *extents, std::not_fn(contradicts))) {
        return Invalid("`", name, "` is declared with another shape");
      }
    }
    return absl::OkStatus();
  }

  const Model& model_;
  Draft draft_;
  absl::flat_hash_map<std::string, ValueId> scope_;
  absl::flat_hash_set<absl::string_view> read_;
  absl::flat_hash_map<absl::string_view, Declaration> declared_;
  absl::flat_hash_map<std::string, std::optional<Dim>> named_extents_;
};

// A late Reshape may rule out a size of 0 that kept an earlier one opaque.
absl::StatusOr<Imported> ImportInOrder(const Model& model, absl::Span<const int64_t> order,
                                       bool trusting) {
  ASSIGN_OR_RETURN(Imported first, Importer(model, trusting).Run(order, {}));
  std::vector<SymbolId> nonzero;
  for (ValueId input : first.graph.inputs()) {
    const Dim count = Count(first.graph.type(input));
    std::ranges::copy_if(count.symbols(), std::back_inserter(nonzero),
                         [&](SymbolId symbol) { return first.reshapes.RuleOutZero(symbol); });
  }
  if (nonzero.empty() || std::ranges::count(first.graph.nodes(), "onnx.Reshape", &Node::op) == 0) {
    return first;
  }
  return Importer(model, trusting).Run(order, nonzero);
}

}  // namespace

absl::StatusOr<Imported> Import(const Model& model) {
  ASSIGN_OR_RETURN(const std::vector<int64_t> order, ExecutionOrder(model));
  absl::StatusOr<Imported> imported = ImportInOrder(model, order, /*trusting=*/true);
  if (imported.ok() || model.value_info.empty()) return imported;
  return ImportInOrder(model, order, /*trusting=*/false);
}

}  // namespace tautomer::internal::onnx

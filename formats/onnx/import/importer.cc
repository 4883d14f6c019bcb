#include "formats/onnx/import/importer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "formats/onnx/import/finish.h"
#include "formats/onnx/import/held.h"
#include "formats/onnx/import/idioms.h"
#include "formats/onnx/import/order.h"
#include "formats/onnx/import/steps.h"
#include "formats/onnx/markers.h"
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

size_t TranslatedOutputs(const Site& site) {
  return site.op_type() == "Split" ? site.node().outputs.size() : 1;
}

// The same for two values that are sure to be equal.
std::string IdentityOf(const Draft& draft, ValueId id) {
  const std::optional<Sizes> sizes = draft.SizesOf(id);
  if (!sizes || !AllKnown(*sizes)) return absl::StrCat(Index(id));
  std::string text = absl::StrCat(ToString(draft[id].dtype), Describe(*draft[id].shape));
  for (const Size& size : *sizes) absl::StrAppend(&text, Describe(size), ",");
  return text;
}

}  // namespace

Importer::Importer(const Model& model, const Survey& survey, Lessons& lessons, bool trusting)
    : model_(model),
      survey_(survey),
      lessons_(lessons),
      draft_(model, lessons.algebra),
      environments_(1),
      reasons_(model.nodes.size()) {
  // Outputs are declared loosely, as when an upscaler calls both its heights `height`.
  for (const Declaration& output : model.main().outputs) {
    declared_.emplace(output.name, Declaration{output.name, output.dtype});
  }
  for (const Declaration& info : model.main().value_info) {
    if (trusting) declared_.emplace(info.name, info);
  }
}

absl::Status Importer::AddAll() {
  const Scope& main = model_.main();
  // The values of bodies make way for these.
  for (size_t i = 0; model_.scopes.size() > 1 && i < main.nodes.size(); ++i) {
    for (const std::string& name : model_.nodes[main.nodes[i]].outputs) names_.Take(name);
  }
  for (const std::string& name : model_.inner_names) names_.Take(name);
  lessons_.algebra.facts() = lessons_.facts[0];
  lessons_.algebra.FitExamples();
  for (const Declaration& input : main.inputs) {
    Fact fact = Complete({}, &input, "input " + input.name);
    fact.is_input = true;
    Bind(input.name, draft_.Add(std::move(fact)));
  }
  AddInitializers(main);
  RETURN_IF_ERROR(AddNodes(0));
  LeaveScope();
  return absl::OkStatus();
}

void Importer::LeaveScope() {
  SizeAlgebra& algebra = lessons_.algebra;
  for (size_t i = 0, count = algebra.symbols().size(); i < count; ++i) {
    const auto id = static_cast<SymbolId>(i);
    if (algebra.AtLeast(algebra.ToSize(Dim(id)), 1)) draft_.reshapes().NeverZero(id);
  }
  lessons_.facts[draft_.scope()] = algebra.facts();
}

absl::StatusOr<Imported> Importer::Finish() && {
  std::vector<ValueId> outputs;
  for (const Declaration& output : model_.main().outputs) outputs.push_back(Read(output.name));
  JoinIdioms(draft_, outputs);
  KeepSumsInOrder(draft_, model_.exact);
  ASSIGN_OR_RETURN(Imported imported, FinishDraft(draft_, model_, outputs));
  imported.reasons = std::move(reasons_);
  return imported;
}

void Importer::AddInitializers(const Scope& scope) {
  for (const Initializer& tensor : scope.initializers) {
    // One that is also an input can be overridden.
    if (environments_.back().contains(tensor.name)) continue;
    Bind(tensor.name, draft_.Add({.dtype = tensor.type.dtype,
                                  .shape = tensor.type.shape,
                                  .data = tensor.data,
                                  .is_input = tensor.data == nullptr}));
  }
}

void Importer::Bind(const std::string& name, ValueId value) {
  if (std::string& own = draft_[value].name; own.empty()) {
    own = environments_.size() == 1 ? name : names_.Fresh(name);
  }
  if (model_.scopes.size() > 1) names_.Take(name);
  environments_.back().emplace(name, value);
}

ValueId Importer::Read(const std::string& name) {
  auto environment = environments_.rbegin();
  while (!environment->contains(name)) ++environment;
  const ValueId value = environment->at(name);
  return draft_[value].scope == draft_.scope() || draft_[value].standalone() ? value
                                                                             : Capture(value);
}

absl::Status Importer::AddNodes(int scope) {
  for (int64_t index : survey_.orders[scope]) {
    // A runtime may skip a node that nothing needs, so its sizes need not fit.
    lessons_.algebra.set_learning(lessons_.learning && survey_.live[index]);
    const absl::Status status = AddNode(index);
    if (!status.ok()) return At(DescribeNode(model_, index), status);
  }
  return absl::OkStatus();
}

absl::Status Importer::AddNode(int64_t index) {
  const Operation& node = model_.nodes[index];
  std::vector<std::optional<ValueId>> inputs;
  for (const std::string& name : node.inputs) {
    inputs.push_back(name.empty() ? std::nullopt : std::optional(Read(name)));
  }
  const Site site(draft_, model_, index, std::move(inputs));
  if (!model_.rewritable) {
    AddOpaque(site, nullptr, {}, "the model is written back as it came");
  } else if (!node.bodies.empty()) {
    RETURN_IF_ERROR(AddControl(site));
  } else if (const KnownOperator* known = FindKnownOperator(node, model_.opset)) {
    const absl::Status status = AddKnown(site, *known);
    // A branch that would fail may never be taken.
    if (status.ok() || draft_.scope() == 0) RETURN_IF_ERROR(status);
    if (!status.ok()) AddOpaque(site, nullptr, {}, "it would fail if it ran");
  } else {
    AddOpaque(site, nullptr, {}, "the operator or one of its attributes is not known");
  }
  return CheckDeclarations(node);
}

absl::Status Importer::AddKnown(const Site& site, const KnownOperator& known) {
  for (size_t i = 0; i < known.required_inputs; ++i) {
    if (!site.Has(i)) return Invalid("its input ", i + 1, " is missing");
  }
  const std::vector<std::string>& outputs = site.node().outputs;
  if (outputs.empty()) return Invalid("it has no output");
  const size_t equalities = lessons_.algebra.facts().values.size();
  LearnSizes(site, known);
  if (lessons_.algebra.facts().values.size() != equalities) draft_.ResolveAll();

  const size_t size = draft_.size();
  const absl::StatusOr<ValueId> first = Translate(site, known);
  if (!first.ok()) {
    draft_.Truncate(size);
    if (!absl::IsUnimplemented(first.status())) return first.status();
    const auto typed = [&](ValueId id) { return draft_[id].typed(); };
    AddOpaque(site, &known, known.outline(site),
              known.translate == nullptr ? "no layout passes through the operator"
              : std::ranges::all_of(site.Present(), typed)
                  ? "these sizes or attributes are not modelled"
                  : "the type of an input is unknown");
    return absl::OkStatus();
  }
  const char* reason = ReasonToHold(site, draft_[*first], survey_.held[site.index()]);
  Outlines outlines;
  for (size_t i = 0; i < TranslatedOutputs(site); ++i) {
    const auto result = static_cast<ValueId>(Index(*first) + i);
    if (reason != nullptr) outlines.push_back(OutlineOf(draft_[result]));
    if (reason == nullptr && !outputs[i].empty()) Bind(outputs[i], result);
  }
  if (reason == nullptr) return absl::OkStatus();
  draft_.Truncate(size);
  AddOpaque(site, &known, std::move(outlines), reason);
  return absl::OkStatus();
}

absl::StatusOr<ValueId> Importer::Translate(const Site& site, const KnownOperator& known) {
  const std::vector<std::string>& outputs = site.node().outputs;
  const auto typed = [&](ValueId id) { return draft_[id].typed(); };
  const auto is_read = [&](const std::string& name) { return survey_.read.contains(name); };
  if (known.translate == nullptr || !std::ranges::all_of(site.Present(), typed) ||
      std::any_of(outputs.begin() + TranslatedOutputs(site), outputs.end(), is_read)) {
    return Opaque();
  }
  return known.translate(site);
}

void Importer::AddOpaque(const Site& site, const KnownOperator* known, Outlines outlines,
                         const char* reason) {
  const Operation& node = site.node();
  reasons_[site.index()] = reason;
  Node step{OpaqueName(site, known != nullptr), site.Present(), node.attributes};
  for (const std::string& name : node.captures) step.operands.push_back(Read(name));
  step.effect = !model_.rewritable ||
                (known == nullptr && (node.runs_foreign_code || !node.domain.empty())) ||
                IsRandom(node) || survey_.held[site.index()];
  if (known != nullptr) Annotate(site, *known, step.attributes);

  // Nodes merge when they look alike, so one that the graph does not describe in full gets a mark.
  // How a node rounds f16 values depends on its readers.
  const bool described = known != nullptr && !node.value && step.operands.size() == site.size() &&
                         std::ranges::count(node.outputs, "") == 0 && !ReadsHalves(site);
  // Those whose sizes depend on data have to merge here, or each would get symbols of its own.
  std::vector<std::string> operands;
  for (ValueId operand : step.operands) operands.push_back(IdentityOf(draft_, operand));
  const auto key = std::tuple(draft_.scope(), step.op, step.attributes, std::move(operands),
                              node.outputs.size());
  const bool pure = described && !step.effect;
  if (const auto found = pure_steps_.find(key); pure && found != pure_steps_.end()) {
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      Bind(node.outputs[i], static_cast<ValueId>(Index(found->second) + i));
    }
    return;
  }
  AddVerbatim(site, std::move(step), std::move(outlines));
  Node& added = draft_.steps().back();
  if (!described ||
      !std::ranges::all_of(added.results, [&](ValueId id) { return draft_[id].typed(); })) {
    added.attributes.Set("onnx_node", site.index());
  } else if (pure) {
    pure_steps_.emplace(key, added.results.front());
  }
}

void Importer::AddVerbatim(const Site& site, Node step, Outlines outlines) {
  const Operation& node = site.node();
  outlines.resize(node.outputs.size());
  std::vector<Fact> results;
  if (step.attributes.Has(kStepsAttribute))
    results.emplace_back(Fact{.dtype = DType::kBool}).shape.emplace();
  const size_t hidden = results.size();
  for (size_t i = 0; i < outlines.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    results.push_back(Complete(std::move(outlines[i]), DeclarationOf(node.outputs[i]),
                               absl::StrCat("node ", site.index(), " ", i)));
  }
  step.origin = site.index();
  step.spelling = node.op_type;
  if (step.effect && draft_.scope() != 0)
    step.attributes.Set(kScopeAttribute, int64_t{draft_.scope()});
  size_t result = Index(draft_.AddStep(std::move(step), std::move(results))) + hidden;
  for (const std::string& name : node.outputs) {
    if (!name.empty()) Bind(name, static_cast<ValueId>(result++));
  }
}

const Declaration* Importer::DeclarationOf(const std::string& name) const {
  const auto found = declared_.find(name);
  return found == declared_.end() || environments_.size() > 1 ? nullptr : &found->second;
}

// Fills the gaps of `outline` from the declaration, if there is one, and then with new symbols.
Fact Importer::Complete(Outline outline, const Declaration* declared, const std::string& key) {
  if (declared != nullptr && outline.dtype == DType::kUnknown) outline.dtype = declared->dtype;
  const auto* extents = declared != nullptr && declared->shape ? &*declared->shape : nullptr;
  if (!outline.shape && extents != nullptr) outline.shape = Extents(extents->size());
  if (!outline.shape || outline.shape->size() > kMaxRank) return {.dtype = outline.dtype};
  Extents& shape = *outline.shape;
  const bool fits = extents != nullptr && extents->size() == shape.size();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis]) continue;
    const auto [size, name] = fits ? (*extents)[axis] : Declaration::Extent();
    const std::string own = name.empty() ? absl::StrCat(key, " ", axis) : "named " + name;
    shape[axis] =
        size ? *size : draft_.Extent(lessons_.algebra.Free(own, ExampleExtent(axis), name));
  }
  return {.dtype = outline.dtype, .shape = AllKnown(shape), .sizes = std::move(outline.sizes)};
}

absl::Status Importer::CheckDeclarations(const Operation& node) const {
  const auto contradicts = [&](const Dim& dim, const Declaration::Extent& extent) {
    const auto of_input = [&](SymbolId symbol) {
      const std::optional<ValueId> carrier = draft_.CarrierOf(symbol, 0);
      return carrier && draft_[*carrier].is_input;
    };
    return extent.size && dim != *extent.size &&
           std::ranges::all_of(lessons_.algebra.FreeSymbolsOf(dim), of_input);
  };
  for (const std::string& name : node.outputs) {
    const Declaration* declared = DeclarationOf(name);
    const auto value = environments_[0].find(name);
    if (declared == nullptr || value == environments_[0].end()) continue;
    const std::optional<Shape>& shape = draft_[value->second].shape;
    if (shape && declared->shape &&
        !std::ranges::equal(*shape, *declared->shape, std::not_fn(contradicts))) {
      return Invalid("`", name, "` is declared with another shape");
    }
  }
  return absl::OkStatus();
}

}  // namespace tautomer::internal::onnx

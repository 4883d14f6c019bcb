#include "formats/onnx/export/export.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "formats/onnx/export/listing.h"
#include "formats/onnx/export/spelling.h"
#include "formats/onnx/export/values.h"
#include "formats/onnx/literals.h"
#include "formats/onnx/markers.h"
#include "ir/operators.h"
#include "ir/shape.h"
#include "ir/status.h"
#include "ir/uses.h"

namespace tautomer::internal::onnx {
namespace {

// What a graph from elsewhere is written in: the oldest opset that has all the table's norms.
constexpr int64_t kDefaultOpset = 23;
constexpr int64_t kDefaultIrVersion = 11;

// The model's node that an opaque node is, or null for any other node.
const Operation* OriginalOf(const Node& node, const Model& model) {
  const OperatorInfo* info = FindOperator(node.op);
  if ((info != nullptr && info->form != Form::kFixed) || node.origin < 0 ||
      node.origin >= std::ssize(model.nodes) || node.spelling != model.nodes[node.origin].op_type) {
    return nullptr;
  }
  return &model.nodes[node.origin];
}

std::vector<Pin> CapturesOf(const Node& node, const Model& model) {
  std::vector<Pin> pins;
  const Operation* original = OriginalOf(node, model);
  for (size_t i = 0;
       original != nullptr && original->bodies.empty() && i < original->captures.size(); ++i) {
    const size_t operand = node.operands.size() - original->captures.size() + i;
    pins.push_back({node.operands[operand], original->captures[i]});
  }
  return pins;
}

// The outputs, then all captures.
std::vector<Pin> PinsOf(const Graph& graph, const Model& model) {
  std::vector<Pin> pins;
  for (size_t i = 0; i < model.main().outputs.size(); ++i) {
    pins.push_back({graph.outputs()[i], model.main().outputs[i].name});
  }
  for (const Node& node : graph.nodes()) {
    std::ranges::move(CapturesOf(node, model), std::back_inserter(pins));
  }
  return pins;
}

bool IsSlice(const Node* node) {
  return node != nullptr && (node->op == "slice" || node->op == "slice_dynamic");
}

int ScopeOf(const Node& node) { return static_cast<int>(node.attributes.GetInt(kScopeAttribute)); }

// The nodes of one scope are those that its outputs and effects need, as far back as its captures.
class Exporter {
 public:
  Exporter(const Graph& graph, const ModelSource& source)
      : graph_(graph),
        source_(source),
        model_(source.model()),
        pins_(PinsOf(graph, model_)),
        main_(model_, source.sizes(), *this),
        values_(graph, source, pins_, main_.listing),
        joined_(graph.values().size()),
        marked_(model_.scopes.size()),
        revision_(model_.scopes.size()) {
    const std::vector<uint32_t> reads = CountUses(graph);
    for (const Node& node : graph.nodes()) {
      if ((node.effect || node.op == kArgumentOp) && model_.messages != nullptr)
        marked_[ScopeOf(node)].push_back(&node);
      // A slice that only another slice reads becomes part of that one.
      if (!IsSlice(&node) || reads[Index(node.operands[0])] != 1) continue;
      const Node* inner = graph.producer(node.operands[0]);
      if (!IsSlice(inner)) continue;
      const auto same_axis = [&](const Node* slice) {
        return slice->attributes.GetInt("axis") == node.attributes.GetInt("axis");
      };
      joined_[Index(node.operands[0])] = std::ranges::none_of(SlicesEndingIn(*inner), same_axis);
    }
  }

  absl::StatusOr<Revision> Run() && {
    std::vector<const Node*> roots;
    for (const Node& node : graph_.nodes()) {
      // A graph from elsewhere has no scopes.
      if (model_.messages == nullptr) roots.push_back(&node);
    }
    WriteScope(main_, graph_.outputs(), std::move(roots));
    RETURN_IF_ERROR(status_);
    for (const Pin& pin : pins_) values_.Provide(main_.listing, pin);
    for (ValueId output : graph_.outputs())
      main_.listing.part().output_types.push_back(graph_.type(output));
    Close(main_);
    RETURN_IF_ERROR(status_);
    values_.PlaceWeights(revision_);
    return std::move(revision_);
  }

 private:
  // A scope while it is written.
  struct Frame {
    Frame(const Model& model, const SizeNotes& sizes, Exporter& exporter)
        : listing(model, sizes, Fetcher(exporter)) {}
    Frame(Frame& outer, int scope, Exporter& exporter)
        : outer(&outer), listing(outer.listing, scope, Fetcher(exporter)) {}

    std::function<void(SymbolId)> Fetcher(Exporter& exporter) {
      return [this, &exporter](SymbolId symbol) { exporter.WriteAnchor(*this, symbol); };
    }

    Frame* outer = nullptr;
    Listing listing;
    absl::flat_hash_set<const Node*> written;
  };

  void Close(Frame& frame) {
    if (const std::optional<SymbolId> symbol = frame.listing.sizes().unseen()) {
      status_.Update(Invalid("no value has the size ", Describe(Dim(*symbol), graph_.symbols()),
                             " as an extent, so ONNX cannot compute it"));
    }
    revision_[frame.listing.scope()] = std::move(frame.listing.part());
  }

  // The operands that have to be written in the node's own scope.
  absl::Span<const ValueId> OwnOperands(const Node& node) const {
    if (node.op == kCaptureOp || node.op == kArgumentOp) return {};
    const Operation* original = OriginalOf(node, model_);
    if (original == nullptr || original->bodies.empty()) return node.operands;
    return absl::MakeSpan(node.operands)
        .first(original->inputs.size() - std::ranges::count(original->inputs, ""));
  }

  // Writes those nodes and all that they need, in the graph's order.
  void WriteNodes(Frame& frame, std::vector<const Node*> pending) {
    absl::flat_hash_set<const Node*> seen = {nullptr};
    std::vector<const Node*> nodes;
    while (!pending.empty()) {
      const Node* node = pending.back();
      pending.pop_back();
      if (frame.written.contains(node) || !seen.insert(node).second) continue;
      nodes.push_back(node);
      for (ValueId operand : OwnOperands(*node)) pending.push_back(graph_.producer(operand));
    }
    // Captures come first, so that sizes are read off values that the scope reads anyway.
    std::ranges::sort(nodes, {},
                      [](const Node* node) { return std::pair(node->op != kCaptureOp, node); });
    for (const Node* node : nodes) {
      if (!status_.ok() || !frame.written.insert(node).second) continue;
      const absl::Status status = Write(frame, *node);
      if (status.ok()) continue;
      status_.Update(
          At(absl::StrCat(
                 "`", node->results.empty() ? node->op : graph_.value(node->results[0]).name, "`"),
             status));
    }
  }

  void WriteScope(Frame& frame, absl::Span<const ValueId> outputs, std::vector<const Node*> roots) {
    std::ranges::copy_if(marked_[frame.listing.scope()], std::back_inserter(roots),
                         [](const Node* node) { return node->op != kAnchorOp; });
    for (ValueId output : outputs) roots.push_back(graph_.producer(output));
    WriteNodes(frame, std::move(roots));
  }

  std::string WriteAndRead(Frame& frame, ValueId value) {
    WriteNodes(frame, {graph_.producer(value)});
    return status_.ok() ? values_.Read(frame.listing, value) : "";
  }

  void WriteAnchor(Frame& inner, SymbolId symbol) {
    const auto carries = [&](const Dim& extent) {
      return extent.symbols() == Dim(symbol).symbols();
    };
    for (Frame* frame = &inner; frame != nullptr; frame = frame->outer) {
      for (const Node* node : marked_[frame->listing.scope()]) {
        if (node->op != kAnchorOp ||
            std::ranges::none_of(graph_.type(node->operands[0]).shape, carries))
          continue;
        WriteAndRead(*frame, node->operands[0]);
        return;
      }
    }
  }

  void WriteBody(Frame& outer, int scope, absl::Span<const ValueId> outputs) {
    Frame frame(outer, scope, *this);
    Listing& listing = frame.listing;
    RevisedScope& part = listing.part();
    part.inputs.resize(model_.scopes[scope].inputs.size());
    for (const Node* node : marked_[scope]) {
      if (node->op != kArgumentOp) continue;
      part.inputs[node->attributes.GetInt("index")] = Define(listing, node->results[0]);
      frame.written.insert(node);
    }
    for (size_t i = 0; i < part.inputs.size(); ++i) {
      if (part.inputs[i].empty())
        part.inputs[i] = listing.names().Fresh(model_.scopes[scope].inputs[i].name);
    }
    WriteScope(frame, outputs, {});
    for (size_t i = 0; status_.ok() && i < outputs.size(); ++i) {
      std::string name = values_.Read(listing, outputs[i]);
      // Each has to come from a node of the body, and from no other output.
      const auto gives = [&](const RevisedScope::Entry& entry) {
        return std::ranges::count(entry.node.outputs, name) != 0;
      };
      if (std::ranges::count(part.outputs, name) != 0 || std::ranges::none_of(part.nodes, gives)) {
        const std::string input =
            std::exchange(name, listing.names().Fresh(model_.scopes[scope].outputs[i].name));
        listing.View(input, graph_.type(outputs[i]), graph_.type(outputs[i]).shape, name, -1);
      }
      part.outputs.push_back(std::move(name));
    }
    Close(frame);
  }

  absl::Status Write(Frame& frame, const Node& node) {
    Listing& listing = frame.listing;
    const bool marker = node.origin < 0 && model_.messages != nullptr;
    if (const Operation* original = OriginalOf(node, model_)) {
      WriteOpaque(frame, node, *original);
    } else if (marker && node.op == kSizesOp) {
      WriteSizes(listing, node);
    } else if (marker && node.op == kCaptureOp) {
      Frame* outer = &frame;
      while (outer->listing.scope() != node.attributes.GetInt("from")) outer = outer->outer;
      values_.Record(listing, node.results[0], graph_.type(node.results[0]).shape,
                     WriteAndRead(*outer, node.operands[0]));
    } else if (IsSlice(&node)) {
      if (!joined_[Index(node.results[0])]) WriteSlices(listing, node);
    } else {
      ASSIGN_OR_RETURN(const NodeSequence spelling,
                       Spell(CallOf(graph_, node), model_.opset, Preferred(node)));
      WriteSteps(listing, node, spelling);
    }
    return absl::OkStatus();
  }

  // A global pool takes an empty tensor only if its batch is empty, which a new layout may change.
  absl::string_view Preferred(const Node& node) const {
    if (!node.spelling.starts_with("Global") || node.origin < 0 ||
        node.origin >= std::ssize(model_.nodes))
      return node.spelling;
    const Type& type = graph_.type(node.operands[0]);
    const bool safe =
        type.rank() == 0 || IsStatic(absl::MakeSpan(type.shape).subspan(1)) || source_.Pools(type);
    return safe ? absl::string_view(node.spelling) : "";
  }

  std::string Define(Listing& listing, ValueId result) {
    return values_.Define(listing, result, graph_.type(result).shape);
  }

  void WriteOpaque(Frame& frame, const Node& node, const Operation& original) {
    Listing& listing = frame.listing;
    Operation written = {.inputs = original.inputs, .outputs = original.outputs};
    const ValueId* operand = node.operands.data();
    for (std::string& input : written.inputs) {
      if (!input.empty()) input = values_.Read(listing, *operand++);
    }
    for (int scope : original.bodies) {
      const size_t count = model_.scopes[scope].outputs.size();
      WriteBody(frame, scope, {std::exchange(operand, operand + count), count});
    }
    for (const Pin& pin : CapturesOf(node, model_)) values_.Provide(listing, pin);
    auto result = node.results.begin() +
                  (!original.bodies.empty() && node.attributes.Has(kStepsAttribute) ? 1 : 0);
    for (std::string& output : written.outputs) {
      if (!output.empty()) output = Define(listing, *result++);
    }
    listing.Add(std::move(written), node.origin, /*verbatim=*/true);
  }

  void WriteSizes(Listing& listing, const Node& node) {
    const std::vector<Size>& sizes =
        source_.sizes().vectors.find(node.attributes.GetString("sizes"))->second;
    std::string name = listing.sizes().Write(sizes);
    if (const DType dtype = graph_.type(node.results[0]).dtype; dtype != DType::kInt64) {
      name = listing.Compute("Cast", {name}, {{"to", int64_t{CodeOfDType(dtype)}}});
    }
    values_.Record(listing, node.results[0], {std::ssize(sizes)}, std::move(name));
  }

  // `last`, then the slices that are joined with it.
  std::vector<const Node*> SlicesEndingIn(const Node& last) const {
    std::vector<const Node*> slices = {&last};
    while (joined_[Index(slices.back()->operands[0])]) {
      slices.push_back(graph_.producer(slices.back()->operands[0]));
    }
    return slices;
  }

  // One input of a Slice. `operand` is where a slice_dynamic has it, or 0.
  std::string SliceColumn(Listing& listing, absl::Span<const Node* const> slices,
                          absl::string_view name, size_t operand) {
    Ints numbers;
    std::vector<std::string> parts;
    const auto is_read = [&](const Node* slice) { return operand > 0 && slice->op != "slice"; };
    for (const Node* slice : slices)
      numbers.push_back(slice->attributes.GetInt(name, name == "step" ? 1 : 0));
    if (std::ranges::none_of(slices, is_read)) return listing.Literal(IntVector(numbers));
    for (size_t i = 0; i < slices.size(); ++i) {
      parts.push_back(is_read(slices[i]) ? values_.Read(listing, slices[i]->operands[operand])
                                         : listing.Literal(IntVector({numbers[i]})));
    }
    return parts.size() == 1 ? parts.front() : listing.Compute("Concat", std::move(parts));
  }

  void WriteSlices(Listing& listing, const Node& last) {
    std::vector<const Node*> slices = SlicesEndingIn(last);
    std::ranges::reverse(slices);
    Operation written = {.op_type = "Slice",
                         .inputs = {values_.Read(listing, slices.front()->operands[0])}};
    for (const auto& [name, operand] :
         {std::pair{"start", 1}, {"stop", 2}, {"axis", 0}, {"step", 0}}) {
      written.inputs.push_back(SliceColumn(listing, slices, name, operand));
    }
    written.outputs = {Define(listing, last.results[0])};
    listing.Add(std::move(written), last.origin);
  }

  void WriteSteps(Listing& listing, const Node& node, const NodeSequence& spelling) {
    std::vector<std::string> earlier;
    for (const NodeSequence::Step& step : spelling.steps) {
      Operation written = {.op_type = step.op_type, .attributes = step.attributes};
      for (const NodeSequence::Input& input : step.inputs) {
        written.inputs.push_back(NameOf(listing, input, node, earlier));
      }
      const bool last = &step == &spelling.steps.back();
      if (!last && node.op == "pad_dynamic") {
        earlier.push_back(listing.Compute(step.op_type, std::move(written.inputs)));
        continue;
      }
      for (size_t i = 0; i < step.outputs; ++i) {
        if (last && i < node.results.size()) {
          const ValueId result = node.results[i];
          written.outputs.push_back(
              values_.Define(listing, result, spelling.shape.value_or(graph_.type(result).shape)));
        } else {
          written.outputs.push_back(listing.names().Fresh(
              absl::StrCat(graph_.value(node.results[0]).name, "_", step.op_type)));
        }
      }
      earlier.push_back(written.outputs.front());
      listing.Add(std::move(written), last ? node.origin : -1);
    }
  }

  std::string NameOf(Listing& listing, const NodeSequence::Input& input, const Node& node,
                     const std::vector<std::string>& earlier) {
    if (const auto* operand = std::get_if<NodeSequence::Operand>(&input)) {
      const ValueId value = node.operands[operand->index];
      return values_.Read(listing, value, operand->shape.value_or(graph_.type(value).shape));
    }
    if (const auto* output = std::get_if<NodeSequence::Earlier>(&input))
      return earlier[output->step];
    if (const auto* tensor = std::get_if<Tensor>(&input)) return listing.Literal(*tensor);
    if (const auto* extents = std::get_if<Shape>(&input)) return listing.sizes().Write(*extents);
    return "";
  }

  const Graph& graph_;
  const ModelSource& source_;
  const Model& model_;
  std::vector<Pin> pins_;
  Frame main_;
  Values values_;
  // The results of slices that are written as part of their reader.
  std::vector<bool> joined_;
  // By scope, its effects and arguments.
  std::vector<std::vector<const Node*>> marked_;
  Revision revision_;
  absl::Status status_;
};

absl::StatusOr<Declaration> Declare(const Graph& graph, ValueId value, std::string name) {
  const Type& type = graph.type(value);
  if (type.dtype == DType::kUnknown) return Invalid("ONNX needs the type of `", name, "`");
  Declaration declaration = {std::move(name), type.dtype, std::vector<Declaration::Extent>()};
  for (const Dim& extent : type.shape) {
    declaration.shape->push_back(extent.is_static()
                                     ? Declaration::Extent{extent.factor()}
                                     : Declaration::Extent{{}, Describe(extent, graph.symbols())});
  }
  return declaration;
}

}  // namespace

absl::StatusOr<std::optional<Revision>> Export(const Graph& graph, const ModelSource& source) {
  if (!source.model().rewritable) return std::nullopt;
  if (graph.outputs().size() != source.model().main().outputs.size()) {
    return Invalid("the graph no longer has the outputs of the model that it came from");
  }
  return Exporter(graph, source).Run();
}

absl::StatusOr<Model> ModelAround(const Graph& graph) {
  Model model = {.ir_version = kDefaultIrVersion, .opset = kDefaultOpset};
  Names names;
  for (ValueId input : graph.inputs()) {
    ASSIGN_OR_RETURN(model.scopes[0].inputs.emplace_back(),
                     Declare(graph, input, names.Fresh(graph.value(input).name)));
  }
  for (ValueId output : graph.outputs()) {
    ASSIGN_OR_RETURN(model.scopes[0].outputs.emplace_back(),
                     Declare(graph, output, names.Fresh(graph.value(output).name)));
  }
  return model;
}

}  // namespace tautomer::internal::onnx

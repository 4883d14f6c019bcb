#include "formats/onnx/export/export.h"

#include <algorithm>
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
  for (size_t i = 0; original != nullptr && i < original->captures.size(); ++i) {
    const size_t operand = node.operands.size() - original->captures.size() + i;
    pins.push_back({node.operands[operand], original->captures[i]});
  }
  return pins;
}

// The outputs, then all captures.
std::vector<Pin> PinsOf(const Graph& graph, const Model& model) {
  std::vector<Pin> pins;
  for (size_t i = 0; i < model.outputs.size(); ++i) {
    pins.push_back({graph.outputs()[i], model.outputs[i].name});
  }
  for (const Node& node : graph.nodes()) {
    std::ranges::move(CapturesOf(node, model), std::back_inserter(pins));
  }
  return pins;
}

class Exporter {
 public:
  Exporter(const Graph& graph, const ModelSource& source)
      : graph_(graph),
        source_(source),
        model_(source.model()),
        pins_(PinsOf(graph, model_)),
        listing_(model_, source.reshapes()),
        values_(graph, source, pins_, listing_),
        reads_(CountUses(graph)),
        joined_(graph.values().size()) {
    // A slice that only another slice reads becomes part of that one.
    for (const Node& node : graph.nodes()) {
      if (node.op != "slice" || reads_[Index(node.operands[0])] != 1) continue;
      const Node* inner = graph.producer(node.operands[0]);
      if (inner == nullptr || inner->op != "slice") continue;
      const auto same_axis = [&](const Node* slice) {
        return slice->attributes.GetInt("axis") == node.attributes.GetInt("axis");
      };
      joined_[Index(node.operands[0])] = std::ranges::none_of(SlicesEndingIn(*inner), same_axis);
    }
  }

  absl::StatusOr<Revision> Run() && {
    for (const Node& node : graph_.nodes()) {
      const absl::Status status = Write(node);
      if (status.ok()) continue;
      return At(absl::StrCat(
                    "`", node.results.empty() ? node.op : graph_.value(node.results[0]).name, "`"),
                status);
    }
    for (const Pin& pin : pins_) values_.Provide(pin);
    if (const std::optional<SymbolId> symbol = listing_.unseen()) {
      return Invalid("no value has the size ", Describe(Dim(*symbol), graph_.symbols()),
                     " as an extent, so ONNX cannot compute it");
    }
    return std::move(listing_.revision());
  }

 private:
  absl::Status Write(const Node& node) {
    if (const Operation* original = OriginalOf(node, model_)) {
      WriteOpaque(node, *original);
    } else if (node.op == kSizesOp && node.origin < 0 && model_.messages != nullptr) {
      WriteSizes(node);
    } else if (node.op == "slice") {
      if (!joined_[Index(node.results[0])]) WriteSlices(node);
    } else {
      ASSIGN_OR_RETURN(const NodeSequence spelling,
                       Spell(CallOf(graph_, node), model_.opset, Preferred(node)));
      WriteSteps(node, spelling);
    }
    return absl::OkStatus();
  }

  // A global pool takes an empty tensor only if its batch is empty, which a new layout may change.
  absl::string_view Preferred(const Node& node) const {
    if (!node.spelling.starts_with("Global") || node.origin < 0 ||
        node.origin >= std::ssize(model_.nodes))
      return node.spelling;
    const Type& type = graph_.type(node.operands[0]);
    const bool safe = type.rank() == 0 || IsStatic(absl::MakeSpan(type.shape).subspan(1)) ||
                      source_.Had(model_.nodes[node.origin].inputs[0], type);
    return safe ? absl::string_view(node.spelling) : "";
  }

  std::string Define(ValueId result) { return values_.Define(result, graph_.type(result).shape); }

  void WriteOpaque(const Node& node, const Operation& original) {
    Operation written = {.inputs = original.inputs, .outputs = original.outputs};
    auto operand = node.operands.begin();
    for (std::string& input : written.inputs) {
      if (!input.empty()) input = values_.Read(*operand++);
    }
    for (const Pin& pin : CapturesOf(node, model_)) values_.Provide(pin);
    auto result = node.results.begin();
    for (std::string& output : written.outputs) {
      if (!output.empty()) output = Define(*result++);
    }
    listing_.Add(std::move(written), node.origin, /*verbatim=*/true);
  }

  void WriteSizes(const Node& node) {
    Shape extents = ToShape(node.attributes.GetInts("factors"));
    const absl::Span<const int64_t> terms = node.attributes.GetInts("terms");
    for (size_t i = 0; i < terms.size(); i += 3) {
      const ValueId carrier = node.operands[terms[i + 1]];
      values_.Read(carrier);
      extents[terms[i]] = extents[terms[i]] * graph_.type(carrier).shape[terms[i + 2]];
    }
    values_.Record(node.results[0], {std::ssize(extents)}, listing_.Sizes(extents));
  }

  // `last`, then the slices that are joined with it.
  std::vector<const Node*> SlicesEndingIn(const Node& last) const {
    std::vector<const Node*> slices = {&last};
    while (joined_[Index(slices.back()->operands[0])]) {
      slices.push_back(graph_.producer(slices.back()->operands[0]));
    }
    return slices;
  }

  void WriteSlices(const Node& last) {
    std::vector<const Node*> slices = SlicesEndingIn(last);
    std::ranges::reverse(slices);
    Operation written = {.op_type = "Slice", .inputs = {values_.Read(slices.front()->operands[0])}};
    for (const auto& [name, fallback] :
         {std::pair{"start", 0}, {"stop", 0}, {"axis", 0}, {"step", 1}}) {
      Ints column;
      for (const Node* slice : slices) column.push_back(slice->attributes.GetInt(name, fallback));
      written.inputs.push_back(listing_.Literal(IntVector(column)));
    }
    written.outputs = {Define(last.results[0])};
    listing_.Add(std::move(written), last.origin);
  }

  void WriteSteps(const Node& node, const NodeSequence& spelling) {
    std::vector<std::string> earlier;
    for (const NodeSequence::Step& step : spelling.steps) {
      Operation written = {.op_type = step.op_type, .attributes = step.attributes};
      for (const NodeSequence::Input& input : step.inputs) {
        written.inputs.push_back(NameOf(input, node, earlier));
      }
      const bool last = &step == &spelling.steps.back();
      for (size_t i = 0; i < step.outputs; ++i) {
        if (last && i < node.results.size()) {
          const ValueId result = node.results[i];
          written.outputs.push_back(
              values_.Define(result, spelling.shape.value_or(graph_.type(result).shape)));
        } else {
          written.outputs.push_back(listing_.names().Fresh(
              absl::StrCat(graph_.value(node.results[0]).name, "_", step.op_type)));
        }
      }
      earlier.push_back(written.outputs.front());
      listing_.Add(std::move(written), last ? node.origin : -1);
    }
  }

  std::string NameOf(const NodeSequence::Input& input, const Node& node,
                     const std::vector<std::string>& earlier) {
    if (const auto* operand = std::get_if<NodeSequence::Operand>(&input)) {
      const ValueId value = node.operands[operand->index];
      return values_.Read(value, operand->shape.value_or(graph_.type(value).shape));
    }
    if (const auto* output = std::get_if<NodeSequence::Earlier>(&input))
      return earlier[output->step];
    if (const auto* tensor = std::get_if<Tensor>(&input)) return listing_.Literal(*tensor);
    if (const auto* extents = std::get_if<Shape>(&input)) return listing_.Sizes(*extents);
    return "";
  }

  const Graph& graph_;
  const ModelSource& source_;
  const Model& model_;
  std::vector<Pin> pins_;
  Listing listing_;
  Values values_;
  std::vector<uint32_t> reads_;
  // The results of slices that are written as part of their reader.
  std::vector<bool> joined_;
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
  if (graph.outputs().size() != source.model().outputs.size()) {
    return Invalid("the graph no longer has the outputs of the model that it came from");
  }
  return Exporter(graph, source).Run();
}

absl::StatusOr<Model> ModelAround(const Graph& graph) {
  Model model = {.ir_version = kDefaultIrVersion, .opset = kDefaultOpset};
  Names names;
  for (ValueId input : graph.inputs()) {
    ASSIGN_OR_RETURN(model.inputs.emplace_back(),
                     Declare(graph, input, names.Fresh(graph.value(input).name)));
  }
  for (ValueId output : graph.outputs()) {
    ASSIGN_OR_RETURN(model.outputs.emplace_back(),
                     Declare(graph, output, names.Fresh(graph.value(output).name)));
  }
  return model;
}

}  // namespace tautomer::internal::onnx

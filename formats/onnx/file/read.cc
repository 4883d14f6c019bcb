#include <algorithm>
#include <limits>
#include <set>
#include <utility>

#include "formats/onnx/file/file.h"
#include "formats/onnx/file/messages.h"
#include "ir/file.h"
#include "ir/status.h"

namespace tautomer::internal::onnx {
namespace {

// ModelProto.configuration, which our schema predates. Nodes then name their tensors in fields
// that we would not update.
constexpr int kDeviceConfigurationField = 26;

bool IsStandard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

absl::Status InTensor(const pb::TensorProto& tensor, const absl::Status& status) {
  return status.ok() ? status : At(absl::StrCat("tensor `", tensor.name(), "`"), status);
}

Declaration DecodeDeclaration(const pb::ValueInfoProto& info) {
  const pb::TypeProto::Tensor& type = info.type().tensor_type();
  Declaration declaration = {info.name(), DTypeOfCode(type.elem_type())};
  if (!type.has_shape()) return declaration;
  declaration.shape.emplace();
  for (const pb::TensorShapeProto::Dimension& dim : type.shape().dim()) {
    Declaration::Extent& extent = declaration.shape->emplace_back();
    if (dim.has_dim_value() && dim.dim_value() >= 0) extent.size = dim.dim_value();
    // Some tools write these for "unknown", not for one size.
    const std::string& name = dim.dim_param();
    if (name != "?" && name != "*" && name != "-1" && name != "None") extent.name = name;
  }
  return declaration;
}

// Adds the outer values that `graph` reads to `captures`, and those it defines to `inner_names`.
void ScanSubgraph(const pb::GraphProto& graph, std::set<std::string>& captures,
                  absl::flat_hash_set<std::string>& inner_names) {
  absl::flat_hash_set<absl::string_view> local = {""};
  for (const auto& input : graph.input()) local.insert(input.name());
  for (const auto& tensor : graph.initializer()) local.insert(tensor.name());
  for (const auto& tensor : graph.sparse_initializer()) local.insert(tensor.values().name());
  std::set<std::string> reads;
  for (const pb::NodeProto& node : graph.node()) {
    local.insert(node.output().begin(), node.output().end());
    reads.insert(node.input().begin(), node.input().end());
    for (const pb::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) ScanSubgraph(attribute.g(), reads, inner_names);
      for (const pb::GraphProto& inner : attribute.graphs())
        ScanSubgraph(inner, reads, inner_names);
    }
  }
  for (const auto& output : graph.output()) reads.insert(output.name());
  for (const std::string& name : reads) {
    if (!local.contains(name)) captures.insert(name);
  }
  for (absl::string_view name : local) inner_names.emplace(name);
}

std::optional<Attribute> DecodeAttribute(const pb::AttributeProto& attribute) {
  switch (attribute.type()) {
    case pb::AttributeProto::INT:
      return attribute.i();
    case pb::AttributeProto::FLOAT:
      return double{attribute.f()};
    case pb::AttributeProto::STRING:
      return attribute.s();
    case pb::AttributeProto::INTS:
      return Ints(attribute.ints().begin(), attribute.ints().end());
    case pb::AttributeProto::FLOATS:
      return Floats(attribute.floats().begin(), attribute.floats().end());
    default:
      return std::nullopt;
  }
}

absl::StatusOr<Operation> DecodeNode(const pb::NodeProto& proto, Model& model) {
  if (proto.op_type().empty()) return Invalid("it has no operator");
  Operation node = {.name = proto.name(),
                    .domain = IsStandard(proto.domain()) ? "" : proto.domain(),
                    .op_type = proto.op_type(),
                    .inputs = {proto.input().begin(), proto.input().end()},
                    .outputs = {proto.output().begin(), proto.output().end()}};
  const auto is_called = [&](const pb::FunctionProto& function) {
    return IsStandard(function.domain()) && function.name() == proto.op_type();
  };
  node.runs_foreign_code =
      !node.domain.empty() || std::ranges::any_of(model.messages->shell.functions(), is_called);
  std::set<std::string> captures;
  for (const pb::AttributeProto& attribute : proto.attribute()) {
    if (std::optional<Attribute> value = DecodeAttribute(attribute)) {
      node.attributes.Set(attribute.name(), *std::move(value));
    } else if (attribute.name() == "value" && attribute.has_t()) {
      ASSIGN_OR_RETURN(node.value, DecodeTensor(attribute.t(), model.messages));
    } else {
      node.has_other_attributes = true;
    }
    node.runs_foreign_code |= attribute.has_g() || attribute.graphs_size() > 0;
    if (attribute.has_g()) ScanSubgraph(attribute.g(), captures, model.inner_names);
    for (const auto& graph : attribute.graphs()) ScanSubgraph(graph, captures, model.inner_names);
  }
  node.captures.assign(captures.begin(), captures.end());
  return node;
}

absl::Status CheckHeader(const pb::ModelProto& proto) {
  const auto lacks = [](absl::string_view part) {
    return Invalid("the model has no ", part, "; the file is truncated, or is no ONNX model");
  };
  if (proto.ir_version() <= 0) return lacks("IR version");
  if (!proto.has_graph()) return lacks("graph");
  // Opsets came with IR version 3.
  if (proto.opset_import().empty() && proto.ir_version() >= 3) return lacks("opset");
  return absl::OkStatus();
}

bool IsRewritable(const pb::ModelProto& proto, int64_t opset) {
  for (int i = 0; i < proto.unknown_fields().field_count(); ++i) {
    if (proto.unknown_fields().field(i).number() == kDeviceConfigurationField) return false;
  }
  return kOldestOpset <= opset && opset <= kNewestOpset && proto.training_info().empty();
}

absl::StatusOr<Model> DecodeModel(const std::shared_ptr<const Messages>& messages) {
  const pb::ModelProto& proto = messages->shell;
  const pb::GraphProto& graph = proto.graph();
  Model model = {.ir_version = proto.ir_version(), .messages = messages};
  for (const pb::OperatorSetIdProto& opset : proto.opset_import()) {
    if (IsStandard(opset.domain())) model.opset = opset.version();
  }
  model.rewritable = IsRewritable(proto, model.opset);
  std::ranges::transform(graph.input(), std::back_inserter(model.inputs), DecodeDeclaration);
  std::ranges::transform(graph.output(), std::back_inserter(model.outputs), DecodeDeclaration);
  std::ranges::transform(graph.value_info(), std::back_inserter(model.value_info),
                         DecodeDeclaration);
  for (const pb::TensorProto& tensor : messages->initializers) {
    absl::StatusOr<Initializer> initializer = DecodeTensor(tensor, messages);
    RETURN_IF_ERROR(InTensor(tensor, initializer.status()));
    model.initializers.push_back(*std::move(initializer));
  }
  for (const pb::SparseTensorProto& tensor : graph.sparse_initializer()) {
    const Type type = {DTypeOfCode(tensor.values().data_type()),
                       {tensor.dims().begin(), tensor.dims().end()}};
    model.initializers.push_back({tensor.values().name(), type});
  }
  for (const pb::NodeProto& node : messages->nodes) {
    absl::StatusOr<Operation> operation = DecodeNode(node, model);
    if (!operation.ok()) return At(absl::StrCat("node ", model.nodes.size()), operation.status());
    model.nodes.push_back(*std::move(operation));
  }
  return model;
}

absl::StatusOr<Model> ParseBeside(absl::string_view bytes, std::unique_ptr<DataFolder> folder) {
  if (bytes.size() > std::numeric_limits<int>::max()) {
    return Invalid("an ONNX file holds at most 2 GB; save the model with external data");
  }
  auto messages = std::make_shared<Messages>();
  pb::ModelProto& proto = messages->shell;
  if (!proto.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    return Invalid("this does not parse as an ONNX model; the file is truncated or damaged");
  }
  RETURN_IF_ERROR(CheckHeader(proto));
  RETURN_IF_ERROR(ForEachTensor(proto, [&](const pb::TensorProto& tensor) {
    if (folder == nullptr || !IsExternal(tensor)) return absl::OkStatus();
    return InTensor(tensor, MapExternal(tensor, *folder).status());
  }));
  messages->folder = std::move(folder);
  messages->nodes.Swap(proto.mutable_graph()->mutable_node());
  messages->initializers.Swap(proto.mutable_graph()->mutable_initializer());
  return DecodeModel(messages);
}

}  // namespace

absl::StatusOr<Model> ReadModel(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string bytes,
                   ReadFile(path, size_t{std::numeric_limits<int>::max()} + 1));
  return ParseBeside(bytes, std::make_unique<DataFolder>(path));
}

absl::StatusOr<Model> ParseModel(absl::string_view bytes) { return ParseBeside(bytes, nullptr); }

}  // namespace tautomer::internal::onnx

#include <google/protobuf/io/zero_copy_stream_impl.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <limits>
#include <map>
#include <set>
#include <utility>

#include "formats/onnx/file/boundary.h"
#include "formats/onnx/file/file.h"
#include "formats/onnx/file/functions.h"
#include "formats/onnx/file/messages.h"
#include "formats/onnx/file/pin.h"
#include "ir/shape.h"
#include "ir/status.h"

namespace tautomer::internal::onnx {
namespace {

// ModelProto.configuration, which our schema predates. Nodes then name their tensors in fields
// that we would not update.
constexpr int kDeviceConfigurationField = 26;

absl::Status InTensor(const pb::TensorProto& tensor, const absl::Status& status) {
  return status.ok() ? status : At(absl::StrCat("tensor `", tensor.name(), "`"), status);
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

bool HasGraph(const pb::AttributeProto& attribute) {
  return attribute.has_g() || attribute.graphs_size() > 0;
}

// Whether the bodies have as many inputs and outputs as the standard says.
bool HasFittingBodies(const pb::NodeProto& node) {
  std::map<std::string, const pb::GraphProto*> bodies;
  int64_t scanned = 0;
  for (const pb::AttributeProto& attribute : node.attribute()) {
    if (HasGraph(attribute) &&
        (!attribute.has_g() || !bodies.emplace(attribute.name(), &attribute.g()).second))
      return false;
    if (attribute.name() == "num_scan_inputs" && attribute.type() == pb::AttributeProto::INT)
      scanned = attribute.i();
  }
  const auto fits = [&](const std::string& name, int inputs, int outputs) {
    return bodies.contains(name) && bodies[name]->input_size() == inputs &&
           bodies[name]->output_size() == outputs;
  };
  const int inputs = node.input_size();
  const int outputs = node.output_size();
  const auto given_from = [&](int first) {
    return inputs >= first && std::count(node.input().begin() + first, node.input().end(), "") == 0;
  };
  if (node.op_type() == "If") {
    return bodies.size() == 2 && inputs == 1 && given_from(0) && fits("then_branch", 0, outputs) &&
           fits("else_branch", 0, outputs);
  }
  if (bodies.size() != 1) return false;
  if (node.op_type() == "Loop")
    return given_from(2) && outputs >= inputs - 2 && fits("body", inputs, outputs + 1);
  return node.op_type() == "Scan" && scanned >= 1 && scanned <= inputs && given_from(0) &&
         outputs >= inputs - scanned && fits("body", inputs, outputs);
}

// Whether all subgraphs in and below the node can be taken apart.
bool CanOpen(const pb::NodeProto& node, const Messages& messages) {
  if (std::ranges::none_of(node.attribute(), HasGraph)) return true;
  const auto has_data = [&](const pb::TensorProto& tensor) {
    return DTypeOfCode(tensor.data_type()) != DType::kUnknown && tensor.dims_size() <= kMaxRank &&
           !tensor.has_segment() && (!IsExternal(tensor) || messages.folder != nullptr);
  };
  const auto is_named = [](const pb::ValueInfoProto& info) { return !info.name().empty(); };
  return IsStandard(node.domain()) && HasFittingBodies(node) &&
         std::ranges::all_of(node.attribute(), [&](const pb::AttributeProto& attribute) {
           const pb::GraphProto& body = attribute.g();
           return body.sparse_initializer().empty() &&
                  std::ranges::all_of(body.output(), is_named) &&
                  std::ranges::all_of(body.initializer(), has_data) &&
                  std::ranges::all_of(body.node(),
                                      [&](const auto& inner) { return CanOpen(inner, messages); });
         });
}

absl::StatusOr<Operation> DecodeNode(const pb::NodeProto& proto, bool opens, Model& model) {
  if (proto.op_type().empty()) return Invalid("it has no operator");
  Operation node = {.name = proto.name(),
                    .domain = IsStandard(proto.domain()) ? "" : proto.domain(),
                    .op_type = proto.op_type(),
                    .inputs = {proto.input().begin(), proto.input().end()},
                    .outputs = {proto.output().begin(), proto.output().end()}};
  const auto is_called = [&](const pb::FunctionProto& function) {
    return (IsStandard(function.domain()) ? "" : function.domain()) == node.domain &&
           function.name() == proto.op_type();
  };
  node.runs_foreign_code = (!node.domain.empty() && node.domain != kRuntimeDomain) ||
                           std::ranges::any_of(model.messages->shell.functions(), is_called);
  std::set<std::string> captures;
  absl::flat_hash_set<std::string> opened;
  absl::flat_hash_set<std::string>& inner_names = opens ? opened : model.inner_names;
  for (const pb::AttributeProto& attribute : proto.attribute()) {
    if (std::optional<Attribute> value = DecodeAttribute(attribute)) {
      node.attributes.Set(attribute.name(), *std::move(value));
    } else if (attribute.name() == "value" && attribute.has_t()) {
      ASSIGN_OR_RETURN(node.value, DecodeTensor(attribute.t(), model.messages));
    } else {
      node.has_other_attributes = true;
    }
    node.runs_foreign_code |= HasGraph(attribute);
    if (attribute.has_g()) ScanSubgraph(attribute.g(), captures, inner_names);
    for (const auto& graph : attribute.graphs()) ScanSubgraph(graph, captures, inner_names);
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

int64_t OpsetOf(const pb::ModelProto& proto) {
  int64_t version = 0;
  for (const pb::OperatorSetIdProto& opset : proto.opset_import()) {
    if (IsStandard(opset.domain())) version = opset.version();
  }
  return version;
}

bool IsRewritable(const pb::ModelProto& proto) {
  const int64_t opset = OpsetOf(proto);
  for (int i = 0; i < proto.unknown_fields().field_count(); ++i) {
    if (proto.unknown_fields().field(i).number() == kDeviceConfigurationField) return false;
  }
  return kOldestOpset <= opset && opset <= kNewestOpset && proto.training_info().empty();
}

// Fills in the model's last scope, and adds those of its bodies.
absl::Status DecodeScope(const pb::GraphProto& graph, Messages& messages, Model& model) {
  const auto index = static_cast<int>(messages.graphs.size());
  messages.graphs.push_back(&graph);
  Scope& scope = model.scopes[index];
  std::ranges::transform(graph.input(), std::back_inserter(scope.inputs), DecodeDeclaration);
  std::ranges::transform(graph.output(), std::back_inserter(scope.outputs), DecodeDeclaration);
  std::ranges::transform(graph.value_info(), std::back_inserter(scope.value_info),
                         DecodeDeclaration);
  for (const pb::TensorProto& tensor : index == 0 ? messages.initializers : graph.initializer()) {
    absl::StatusOr<Initializer> initializer = DecodeTensor(tensor, model.messages);
    RETURN_IF_ERROR(InTensor(tensor, initializer.status()));
    scope.initializers.push_back(*std::move(initializer));
  }
  for (const pb::SparseTensorProto& tensor : graph.sparse_initializer()) {
    const Type type = {DTypeOfCode(tensor.values().data_type()),
                       {tensor.dims().begin(), tensor.dims().end()}};
    scope.initializers.push_back({tensor.values().name(), type});
  }
  for (const pb::NodeProto& node : index == 0 ? messages.nodes : graph.node()) {
    const int64_t position = std::ssize(model.nodes);
    const bool opens = model.rewritable && CanOpen(node, messages);
    absl::StatusOr<Operation> operation = DecodeNode(node, opens, model);
    if (!operation.ok()) return At(absl::StrCat("node ", position), operation.status());
    model.nodes.push_back(*std::move(operation));
    model.scopes[index].nodes.push_back(position);
    messages.all_nodes.push_back(&node);
    for (const pb::AttributeProto& attribute : node.attribute()) {
      if (!opens || !attribute.has_g()) continue;
      model.nodes[position].bodies.push_back(static_cast<int>(model.scopes.size()));
      model.scopes.push_back({index, attribute.name()});
      RETURN_IF_ERROR(DecodeScope(attribute.g(), messages, model));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Model> ParseBeside(google::protobuf::io::ZeroCopyInputStream& stream, uintmax_t size,
                                  std::unique_ptr<DataFolder> folder, const Declarations& wanted) {
  if (size > std::numeric_limits<int>::max()) {
    return Invalid("an ONNX file holds at most 2 GB; save the model with external data");
  }
  auto messages = std::make_shared<Messages>();
  pb::ModelProto& proto = messages->shell;
  if (!proto.ParseFromZeroCopyStream(&stream)) {
    return Invalid("this does not parse as an ONNX model; the file is truncated or damaged");
  }
  RETURN_IF_ERROR(CheckHeader(proto));
  RETURN_IF_ERROR(ForEachTensor(proto, [&](const pb::TensorProto& tensor) {
    if (folder == nullptr || !IsExternal(tensor)) return absl::OkStatus();
    return InTensor(tensor, MapExternal(tensor, *folder).status());
  }));
  messages->folder = std::move(folder);
  Model model = {.ir_version = proto.ir_version(),
                 .opset = OpsetOf(proto),
                 .rewritable = IsRewritable(proto),
                 .pinned = !wanted.shapes.empty(),
                 .stored = CountNodes(proto),
                 .messages = messages};
  RETURN_IF_ERROR(PinInputs(wanted.shapes, *proto.mutable_graph()));
  ChangeBoundary(wanted.changes, *proto.mutable_graph());
  if (model.rewritable) RETURN_IF_ERROR(InlineFunctions(proto));
  model.inlined = CountNodes(proto);
  messages->nodes.Swap(proto.mutable_graph()->mutable_node());
  messages->initializers.Swap(proto.mutable_graph()->mutable_initializer());
  RETURN_IF_ERROR(DecodeScope(proto.graph(), *messages, model));
  return model;
}

}  // namespace

absl::StatusOr<Model> ReadModel(const std::string& path, const Declarations& wanted) {
  // Streamed, since one more copy of the weights would take longer than all the rest.
  std::ifstream file(path, std::ios::binary);
  if (!file) return absl::ErrnoToStatus(errno, "cannot read");
  google::protobuf::io::IstreamInputStream stream(&file, kStreamBlock);
  std::error_code is_pipe;
  const uintmax_t size = std::filesystem::file_size(path, is_pipe);
  return ParseBeside(stream, is_pipe ? 0 : size, std::make_unique<DataFolder>(path), wanted);
}

absl::StatusOr<Model> ParseModel(absl::string_view bytes, const Declarations& wanted) {
  google::protobuf::io::ArrayInputStream stream(bytes.data(), static_cast<int>(bytes.size()));
  return ParseBeside(stream, bytes.size(), nullptr, wanted);
}

}  // namespace tautomer::internal::onnx

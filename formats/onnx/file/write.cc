#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <limits>
#include <system_error>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "formats/onnx/file/file.h"
#include "formats/onnx/file/messages.h"
#include "ir/file.h"
#include "ir/shape.h"
#include "ir/status.h"

namespace tautomer::internal::onnx {
namespace {

// Smaller tensors stay in the model, where shape inference can read them.
constexpr int64_t kLeastExternalBytes = 1024;
// Runtimes can map a tensor that starts on such a boundary. Worth the gap for large ones only.
constexpr int64_t kExternalAlignment = 1 << 16;
constexpr int64_t kLeastAlignedBytes = 1 << 20;
// Protobuf's limit, with room for the nodes.
constexpr int64_t kMostInlineBytes = (int64_t{1} << 31) - (int64_t{1} << 26);

// A model whose new constants have no data yet, so that they can be loaded one at a time.
struct Assembly {
  pb::ModelProto proto;
  std::vector<std::pair<pb::TensorProto*, std::shared_ptr<const TensorLoader>>> unloaded;
};

void EncodeDeclaration(const Declaration& declaration, pb::ValueInfoProto& info) {
  info.set_name(declaration.name);
  pb::TypeProto::Tensor& type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(CodeOfDType(declaration.dtype));
  pb::TensorShapeProto& shape = *type.mutable_shape();
  for (const Declaration::Extent& extent : *declaration.shape) {
    extent.size ? shape.add_dim()->set_dim_value(*extent.size)
                : shape.add_dim()->set_dim_param(extent.name);
  }
}

pb::ModelProto NewShell(const Model& model) {
  pb::ModelProto proto;
  proto.set_ir_version(model.ir_version);
  proto.set_producer_name("tautomer");
  proto.add_opset_import()->set_version(model.opset);
  pb::GraphProto& graph = *proto.mutable_graph();
  graph.set_name("main");
  for (const Declaration& input : model.inputs) EncodeDeclaration(input, *graph.add_input());
  for (const Declaration& output : model.outputs) EncodeDeclaration(output, *graph.add_output());
  return proto;
}

void EncodeAttribute(const Attributes& attributes, const std::string& name,
                     pb::AttributeProto& proto) {
  const Attribute* value = attributes.Find(name);
  proto.set_name(name);
  if (const auto* text = std::get_if<std::string>(value)) {
    proto.set_type(pb::AttributeProto::STRING);
    proto.set_s(*text);
  } else if (const auto* ints = std::get_if<Ints>(value)) {
    proto.set_type(pb::AttributeProto::INTS);
    proto.mutable_ints()->Assign(ints->begin(), ints->end());
  } else if (const auto* number = std::get_if<double>(value)) {
    proto.set_type(pb::AttributeProto::FLOAT);
    proto.set_f(static_cast<float>(*number));
  } else {
    proto.set_type(pb::AttributeProto::INT);
    proto.set_i(attributes.GetInt(name));
  }
}

void EncodeNode(const Model& model, const Revision::Entry& entry, pb::NodeProto& proto) {
  const Operation& node = entry.node;
  if (entry.origin >= 0) proto = model.messages->nodes[static_cast<int>(entry.origin)];
  if (!node.name.empty()) proto.set_name(node.name);
  proto.mutable_input()->Assign(node.inputs.begin(), node.inputs.end());
  proto.mutable_output()->Assign(node.outputs.begin(), node.outputs.end());
  if (entry.verbatim) return;
  proto.set_op_type(node.op_type);
  proto.clear_domain();
  proto.clear_attribute();
  for (const auto& [name, value] : node.attributes) {
    EncodeAttribute(node.attributes, name, *proto.add_attribute());
  }
}

// Until IR version 4 every initializer had to be an input, so a constant had to be a node.
pb::TensorProto& AddConstantSlot(const Model& model, const std::string& name,
                                 pb::GraphProto& graph) {
  if (model.ir_version >= 4) return *graph.add_initializer();
  pb::NodeProto& node = *graph.add_node();
  node.set_op_type("Constant");
  node.add_output(name);
  pb::AttributeProto& value = *node.add_attribute();
  value.set_name("value");
  value.set_type(pb::AttributeProto::TENSOR);
  return *value.mutable_t();
}

void AddConstants(const Model& model, const Revision& revision, Assembly& assembly) {
  pb::GraphProto& graph = *assembly.proto.mutable_graph();
  absl::flat_hash_set<absl::string_view> wanted;
  for (const Declaration& input : model.inputs) wanted.insert(input.name);
  for (const pb::TensorAnnotation& annotation : graph.quantization_annotation()) {
    for (const auto& entry : annotation.quant_parameter_tensor_names())
      wanted.insert(entry.value());
  }
  for (const Initializer& constant : revision.constants) wanted.erase(constant.name);

  absl::flat_hash_map<const TensorLoader*, const pb::TensorProto*> originals;
  for (int i = 0; model.messages != nullptr && i < model.messages->initializers.size(); ++i) {
    const pb::TensorProto& original = model.messages->initializers[i];
    const TensorLoader* data = model.initializers[i].data.get();
    originals.emplace(data, &original);
    if (data == nullptr || wanted.contains(original.name())) *graph.add_initializer() = original;
  }
  for (const Initializer& constant : revision.constants) {
    pb::TensorProto& tensor = AddConstantSlot(model, constant.name, graph);
    if (const auto original = originals.find(constant.data.get()); original != originals.end()) {
      tensor = *original->second;
    } else {
      tensor.set_data_type(CodeOfDType(constant.type.dtype));
      for (const Dim& extent : constant.type.shape) tensor.add_dims(extent.factor());
      assembly.unloaded.emplace_back(&tensor, constant.data);
    }
    tensor.set_name(constant.name);
  }
}

template <typename Field, typename Predicate>
void KeepIf(Field& messages, Predicate keep) {
  messages.erase(std::stable_partition(messages.begin(), messages.end(), keep), messages.end());
}

void Assemble(const Model& model, const std::optional<Revision>& revision, Assembly& assembly) {
  assembly.proto = model.messages == nullptr ? NewShell(model) : model.messages->shell;
  pb::GraphProto& graph = *assembly.proto.mutable_graph();
  if (!revision) {
    *graph.mutable_node() = model.messages->nodes;
    *graph.mutable_initializer() = model.messages->initializers;
    return;
  }
  const auto unchanged = [&](const std::string& name) {
    return revision->unchanged.contains(name);
  };
  KeepIf(*graph.mutable_value_info(), [&](const auto& info) { return unchanged(info.name()); });
  KeepIf(*graph.mutable_quantization_annotation(),
         [&](const auto& annotation) { return unchanged(annotation.tensor_name()); });
  AddConstants(model, *revision, assembly);
  for (const Revision::Entry& entry : revision->nodes) EncodeNode(model, entry, *graph.add_node());
}

absl::Status LoadInline(pb::TensorProto& tensor, const TensorLoader& data) {
  ASSIGN_OR_RETURN(const Tensor loaded, data());
  tensor.set_raw_data(EncodeBytes(loaded));
  return absl::OkStatus();
}

absl::StatusOr<std::string> ToBytes(const pb::ModelProto& proto) {
  if (proto.ByteSizeLong() > std::numeric_limits<int>::max()) {
    return absl::ResourceExhaustedError("the model exceeds 2 GB without external data");
  }
  return proto.SerializeAsString();
}

// Appends tensors to one file of external data, and points them at it.
class DataWriter {
 public:
  DataWriter(const std::string& path, std::string location)
      : stream_(path, std::ios::binary), location_(std::move(location)) {}

  void Copy(pb::TensorProto& tensor, const MappedBytes& data) {
    Place(tensor, std::ssize(data.bytes));
    data.CopyTo(stream_);
  }

  void MoveOut(pb::TensorProto& tensor) {
    if (std::ssize(tensor.raw_data()) < kLeastExternalBytes) return;
    const std::unique_ptr<std::string> bytes(tensor.release_raw_data());
    Place(tensor, std::ssize(*bytes));
    stream_ << *bytes;
  }

  absl::Status Close() {
    stream_.close();
    if (stream_) return absl::OkStatus();
    return {absl::ErrnoToStatusCode(errno),
            absl::StrCat("cannot write: ", std::generic_category().message(errno))};
  }

 private:
  void Place(pb::TensorProto& tensor, int64_t length) {
    const int64_t alignment = length >= kLeastAlignedBytes ? kExternalAlignment : 64;
    const int64_t offset = (size_ + alignment - 1) / alignment * alignment;
    stream_ << std::string(offset - size_, '\0');
    size_ = offset + length;
    tensor.set_data_location(pb::TensorProto::EXTERNAL);
    // A checksum is of the old file.
    tensor.clear_external_data();
    for (const auto& [key, value] : {std::pair<std::string, std::string>{"location", location_},
                                     {"offset", absl::StrCat(offset)},
                                     {"length", absl::StrCat(length)}}) {
      pb::StringStringEntryProto& entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
  }

  std::ofstream stream_;
  std::string location_;
  int64_t size_ = 0;
};

bool NeedsDataFile(const Revision* revision, const DataFolder* folder) {
  int64_t bytes = 0;
  for (size_t i = 0; revision != nullptr && i < revision->constants.size(); ++i) {
    bytes += ExampleBytes(revision->constants[i].type, {});
  }
  return bytes > kMostInlineBytes || (folder != nullptr && !folder->empty());
}

absl::Status WriteData(Assembly& assembly, DataFolder* folder, DataWriter writer) {
  RETURN_IF_ERROR(ForEachTensor(assembly.proto, [&](pb::TensorProto& tensor) -> absl::Status {
    if (!IsExternal(tensor)) {
      writer.MoveOut(tensor);
    } else if (folder != nullptr) {
      ASSIGN_OR_RETURN(const MappedBytes data, MapExternal(tensor, *folder));
      writer.Copy(tensor, data);
    }
    return absl::OkStatus();
  }));
  for (const auto& [tensor, data] : assembly.unloaded) {
    RETURN_IF_ERROR(LoadInline(*tensor, *data));
    writer.MoveOut(*tensor);
  }
  return writer.Close();
}

}  // namespace

absl::StatusOr<std::string> SerializeModel(const Model& model,
                                           const std::optional<Revision>& revision) {
  Assembly assembly;
  Assemble(model, revision, assembly);
  for (const auto& [tensor, data] : assembly.unloaded) RETURN_IF_ERROR(LoadInline(*tensor, *data));
  return ToBytes(assembly.proto);
}

absl::Status WriteModel(const Model& model, const std::optional<Revision>& revision,
                        const std::string& path) {
  DataFolder* folder = model.messages == nullptr ? nullptr : model.messages->folder.get();
  if (!NeedsDataFile(revision ? &*revision : nullptr, folder)) {
    ASSIGN_OR_RETURN(const std::string bytes, SerializeModel(model, revision));
    return WriteFile(path, bytes);
  }
  std::string data_path = path + ".data";
  while (folder != nullptr && folder->StillNeeds(data_path, path)) data_path += ".data";
  Assembly assembly;
  Assemble(model, revision, assembly);
  // Nested, so that both files are complete before either takes its place.
  return ReplaceFile(path, [&](const std::string& new_model) {
    return ReplaceFile(data_path, [&](const std::string& new_data) -> absl::Status {
      RETURN_IF_ERROR(WriteData(assembly, folder,
                                DataWriter(new_data, std::filesystem::path(data_path).filename())));
      ASSIGN_OR_RETURN(const std::string bytes, ToBytes(assembly.proto));
      return WriteFile(new_model, bytes);
    });
  });
}

}  // namespace tautomer::internal::onnx

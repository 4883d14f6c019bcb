#include <google/protobuf/io/zero_copy_stream_impl.h>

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
  // Tensors that stay as they are need not be copied, unless they go to a file of their own.
  bool borrows = false;
  // It frees nothing that is borrowed.
  google::protobuf::Arena arena;
  pb::ModelProto& proto = *google::protobuf::Arena::CreateMessage<pb::ModelProto>(&arena);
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
  for (const Declaration& input : model.main().inputs) EncodeDeclaration(input, *graph.add_input());
  for (const Declaration& output : model.main().outputs)
    EncodeDeclaration(output, *graph.add_output());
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

template <typename Field, typename Predicate>
void KeepIf(Field& messages, Predicate keep) {
  messages.erase(std::stable_partition(messages.begin(), messages.end(), keep), messages.end());
}

void DeclareFixedSizes(const Type& type, pb::ValueInfoProto& output) {
  if (output.type().tensor_type().shape().dim_size() != type.rank()) return;
  for (int axis = 0; axis < type.rank(); ++axis) {
    if (!type.shape[axis].is_static()) continue;
    output.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim(axis)->set_dim_value(
        type.shape[axis].factor());
  }
}

// Puts a revision into the model's messages.
class Assembler {
 public:
  Assembler(const Model& model, const Revision& revision, Assembly& assembly)
      : model_(model), revision_(revision), assembly_(assembly) {
    for (size_t scope = 0; model.messages != nullptr && scope < model.scopes.size(); ++scope) {
      const auto& tensors =
          scope == 0 ? model.messages->initializers : model.messages->graphs[scope]->initializer();
      for (int i = 0; i < tensors.size(); ++i) {
        originals_.emplace(model.scopes[scope].initializers[i].data.get(), &tensors[i]);
      }
    }
  }

  void AddMain(pb::GraphProto& graph) {
    KeepIf(*graph.mutable_quantization_annotation(), [&](const auto& annotation) {
      return revision_[0].unchanged.contains(annotation.tensor_name());
    });
    absl::flat_hash_set<absl::string_view> wanted;
    for (const Declaration& input : model_.main().inputs) wanted.insert(input.name);
    for (const pb::TensorAnnotation& annotation : graph.quantization_annotation()) {
      for (const auto& entry : annotation.quant_parameter_tensor_names())
        wanted.insert(entry.value());
    }
    for (const RevisedScope& part : revision_) {
      for (const Initializer& constant : part.constants) wanted.erase(constant.name);
    }
    for (int i = 0; model_.messages != nullptr && i < model_.messages->initializers.size(); ++i) {
      const pb::TensorProto& original = model_.messages->initializers[i];
      if (model_.main().initializers[i].data == nullptr || wanted.contains(original.name())) {
        *graph.add_initializer() = original;
      }
    }
    for (int i = 0; model_.pinned && i < graph.output_size(); ++i) {
      DeclareFixedSizes(revision_[0].output_types[i], *graph.mutable_output(i));
    }
    AddContents(revision_[0], graph);
  }

 private:
  void AddBody(int scope, pb::GraphProto& graph) {
    const pb::GraphProto& original = *model_.messages->graphs[scope];
    const RevisedScope& part = revision_[scope];
    graph.set_name(original.name());
    if (original.has_doc_string()) graph.set_doc_string(original.doc_string());
    graph.mutable_unknown_fields()->MergeFrom(original.unknown_fields());
    *graph.mutable_input() = original.input();
    *graph.mutable_output() = original.output();
    *graph.mutable_value_info() = original.value_info();
    for (int i = 0; i < graph.input_size(); ++i) graph.mutable_input(i)->set_name(part.inputs[i]);
    for (int i = 0; i < graph.output_size(); ++i)
      graph.mutable_output(i)->set_name(part.outputs[i]);
    AddContents(part, graph);
  }

  void AddContents(const RevisedScope& part, pb::GraphProto& graph) {
    KeepIf(*graph.mutable_value_info(),
           [&](const auto& info) { return part.unchanged.contains(info.name()); });
    for (const Initializer& constant : part.constants) {
      const auto original = originals_.find(constant.data.get());
      if (assembly_.borrows && model_.ir_version >= 4 && original != originals_.end() &&
          original->second->name() == constant.name) {
        graph.mutable_initializer()->UnsafeArenaAddAllocated(
            const_cast<pb::TensorProto*>(original->second));
        continue;
      }
      pb::TensorProto& tensor = AddConstantSlot(model_, constant.name, graph);
      if (original != originals_.end()) {
        tensor = *original->second;
      } else {
        tensor.set_data_type(CodeOfDType(constant.type.dtype));
        for (const Dim& extent : constant.type.shape) tensor.add_dims(extent.factor());
        assembly_.unloaded.emplace_back(&tensor, constant.data);
      }
      tensor.set_name(constant.name);
    }
    for (const RevisedScope::Entry& entry : part.nodes) AddNode(entry, *graph.add_node());
  }

  void AddNode(const RevisedScope::Entry& entry, pb::NodeProto& proto) {
    const Operation& node = entry.node;
    if (entry.origin >= 0) proto = *model_.messages->all_nodes[entry.origin];
    if (!node.name.empty()) proto.set_name(node.name);
    proto.mutable_input()->Assign(node.inputs.begin(), node.inputs.end());
    proto.mutable_output()->Assign(node.outputs.begin(), node.outputs.end());
    if (entry.verbatim) {
      for (int scope : model_.nodes[entry.origin].bodies) {
        const auto attribute =
            std::ranges::find_if(*proto.mutable_attribute(), [&](const auto& own) {
              return own.has_g() && own.name() == model_.scopes[scope].attribute;
            });
        attribute->set_allocated_g(nullptr);
        AddBody(scope, *attribute->mutable_g());
      }
      return;
    }
    proto.set_op_type(node.op_type);
    proto.clear_domain();
    proto.clear_attribute();
    for (const auto& [name, value] : node.attributes) {
      EncodeAttribute(node.attributes, name, *proto.add_attribute());
    }
  }

  const Model& model_;
  const Revision& revision_;
  Assembly& assembly_;
  absl::flat_hash_map<const TensorLoader*, const pb::TensorProto*> originals_;
};

void Assemble(const Model& model, const std::optional<Revision>& revision, Assembly& assembly) {
  assembly.proto = model.messages == nullptr ? NewShell(model) : model.messages->shell;
  pb::GraphProto& graph = *assembly.proto.mutable_graph();
  if (revision) return Assembler(model, *revision, assembly).AddMain(graph);
  *graph.mutable_node() = model.messages->nodes;
  *graph.mutable_initializer() = model.messages->initializers;
}

absl::Status LoadInline(pb::TensorProto& tensor, const TensorLoader& data) {
  ASSIGN_OR_RETURN(const Tensor loaded, data());
  tensor.set_raw_data(EncodeBytes(loaded));
  return absl::OkStatus();
}

absl::Status CheckSize(const pb::ModelProto& proto) {
  if (proto.ByteSizeLong() <= std::numeric_limits<int>::max()) return absl::OkStatus();
  return absl::ResourceExhaustedError("the model exceeds 2 GB without external data");
}

absl::Status CloseStream(std::ofstream& stream) {
  stream.close();
  if (stream) return absl::OkStatus();
  return {absl::ErrnoToStatusCode(errno),
          absl::StrCat("cannot write: ", std::generic_category().message(errno))};
}

absl::Status WriteProto(const pb::ModelProto& proto, const std::string& path) {
  RETURN_IF_ERROR(CheckSize(proto));
  std::ofstream file(path, std::ios::binary);
  {
    google::protobuf::io::OstreamOutputStream stream(&file, kStreamBlock);
    proto.SerializeToZeroCopyStream(&stream);
  }
  return CloseStream(file);
}

absl::Status AssembleInline(const Model& model, const std::optional<Revision>& revision,
                            Assembly& assembly) {
  assembly.borrows = true;
  Assemble(model, revision, assembly);
  for (const auto& [tensor, data] : assembly.unloaded) RETURN_IF_ERROR(LoadInline(*tensor, *data));
  return absl::OkStatus();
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

  absl::Status Close() { return CloseStream(stream_); }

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
  for (size_t i = 0; revision != nullptr && i < revision->size(); ++i) {
    for (const Initializer& constant : (*revision)[i].constants)
      bytes += ExampleBytes(constant.type, {});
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
  RETURN_IF_ERROR(AssembleInline(model, revision, assembly));
  RETURN_IF_ERROR(CheckSize(assembly.proto));
  return assembly.proto.SerializeAsString();
}

int64_t CountWritten(const Model& model, const std::optional<Revision>& revision) {
  if (!revision) return model.inlined.all;
  // What is in functions, and in the subgraphs that are copied, stays.
  int64_t count = model.inlined.all - std::ssize(model.nodes);
  for (const RevisedScope& part : *revision) {
    count += std::ssize(part.nodes) + (model.ir_version >= 4 ? 0 : std::ssize(part.constants));
  }
  return count;
}

absl::Status WriteModel(const Model& model, const std::optional<Revision>& revision,
                        const std::string& path) {
  DataFolder* folder = model.messages == nullptr ? nullptr : model.messages->folder.get();
  if (!NeedsDataFile(revision ? &*revision : nullptr, folder)) {
    Assembly assembly;
    RETURN_IF_ERROR(AssembleInline(model, revision, assembly));
    const auto write = [&](const std::string& file) { return WriteProto(assembly.proto, file); };
    // A pipe or a device is written as it is.
    std::error_code ignored;
    return std::filesystem::is_other(path, ignored) ? write(path) : ReplaceFile(path, write);
  }
  std::string data_path = path + ".data";
  while (folder != nullptr && folder->StillNeeds(data_path, path)) data_path += ".data";
  Assembly assembly;
  Assemble(model, revision, assembly);
  return ReplaceFiles({data_path, path}, [&](absl::Span<const std::string> files) -> absl::Status {
    RETURN_IF_ERROR(WriteData(assembly, folder,
                              DataWriter(files[0], std::filesystem::path(data_path).filename())));
    return WriteProto(assembly.proto, files[1]);
  });
}

}  // namespace tautomer::internal::onnx

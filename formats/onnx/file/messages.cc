#include "formats/onnx/file/messages.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "absl/strings/numbers.h"
#include "ir/elements.h"
#include "ir/shape.h"
#include "ir/status.h"

namespace tautomer::internal::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX stores tensors little-endian");

using Bytes = absl::Span<const std::byte>;
using TensorVisitor = absl::FunctionRef<absl::Status(pb::TensorProto&)>;

bool IsNibble(DType dtype) { return dtype == DType::kInt4 || dtype == DType::kUint4; }

template <typename Container>
Bytes BytesOf(const Container& items) {
  return {reinterpret_cast<const std::byte*>(items.data()), items.size() * sizeof(*items.data())};
}

// Stored items, each `stride` bytes long, of which the first `width` count.
struct Storage {
  Bytes bytes;
  size_t stride;
  size_t width;

  size_t size() const { return bytes.size() / stride * width; }
};

Storage InlineStorage(const pb::TensorProto& tensor, DType dtype) {
  if (tensor.has_raw_data()) return {BytesOf(tensor.raw_data()), 1, 1};
  const auto width = static_cast<size_t>(ByteWidth(dtype));
  switch (dtype) {
    case DType::kFloat32:
      return {BytesOf(tensor.float_data()), width, width};
    case DType::kFloat64:
      return {BytesOf(tensor.double_data()), width, width};
    case DType::kInt64:
      return {BytesOf(tensor.int64_data()), width, width};
    case DType::kUint32:
    case DType::kUint64:
      return {BytesOf(tensor.uint64_data()), sizeof(uint64_t), width};
    default:
      return {BytesOf(tensor.int32_data()), sizeof(int32_t), width};
  }
}

absl::StatusOr<Tensor> Load(const Type& type, const Storage& storage,
                            std::shared_ptr<const void> owner) {
  if (IsNibble(type.dtype)) {
    Ints codes(Count(type).factor());
    for (size_t i = 0; i < codes.size(); ++i) {
      const auto pair = std::to_integer<int64_t>(storage.bytes[i / 2 * storage.stride]);
      codes[i] = WrapTo(type.dtype, pair >> (i % 2 * 4));
    }
    return FromInts(type, codes);
  }
  if (storage.stride == storage.width) return Tensor::Borrow(type, storage.bytes, std::move(owner));
  std::vector<std::byte> bytes(storage.size());
  for (size_t i = 0; i * storage.width < bytes.size(); ++i) {
    std::memcpy(&bytes[i * storage.width], &storage.bytes[i * storage.stride], storage.width);
  }
  return Tensor::FromBytes(type, std::move(bytes));
}

absl::Status VisitSparse(pb::SparseTensorProto& tensor, TensorVisitor visit) {
  if (tensor.has_values()) RETURN_IF_ERROR(visit(*tensor.mutable_values()));
  return tensor.has_indices() ? visit(*tensor.mutable_indices()) : absl::OkStatus();
}

absl::Status VisitGraph(pb::GraphProto& graph, TensorVisitor visit);

// The parser limits how deep graphs nest.
absl::Status VisitNode(pb::NodeProto& node, TensorVisitor visit) {
  for (pb::AttributeProto& attribute : *node.mutable_attribute()) {
    if (attribute.has_t()) RETURN_IF_ERROR(visit(*attribute.mutable_t()));
    if (attribute.has_g()) RETURN_IF_ERROR(VisitGraph(*attribute.mutable_g(), visit));
    if (attribute.has_sparse_tensor()) {
      RETURN_IF_ERROR(VisitSparse(*attribute.mutable_sparse_tensor(), visit));
    }
    for (auto& tensor : *attribute.mutable_tensors()) RETURN_IF_ERROR(visit(tensor));
    for (auto& graph : *attribute.mutable_graphs()) RETURN_IF_ERROR(VisitGraph(graph, visit));
    for (auto& tensor : *attribute.mutable_sparse_tensors()) {
      RETURN_IF_ERROR(VisitSparse(tensor, visit));
    }
  }
  return absl::OkStatus();
}

absl::Status VisitGraph(pb::GraphProto& graph, TensorVisitor visit) {
  for (auto& tensor : *graph.mutable_initializer()) RETURN_IF_ERROR(visit(tensor));
  for (auto& tensor : *graph.mutable_sparse_initializer())
    RETURN_IF_ERROR(VisitSparse(tensor, visit));
  for (auto& node : *graph.mutable_node()) RETURN_IF_ERROR(VisitNode(node, visit));
  return absl::OkStatus();
}

}  // namespace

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

absl::StatusOr<MappedBytes> MapExternal(const pb::TensorProto& tensor, DataFolder& folder) {
  std::string location;
  uint64_t offset = 0;
  std::optional<uint64_t> length;
  for (const pb::StringStringEntryProto& entry : tensor.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() != "offset" && entry.key() != "length") continue;
    if (!absl::SimpleAtoi(entry.value(), entry.key() == "offset" ? &offset : &length.emplace())) {
      return Invalid("the ", entry.key(), " of its external data is `", entry.value(),
                     "`, which is no size");
    }
  }
  std::optional<Dim> count = 1;
  for (int64_t extent : tensor.dims()) count = count ? count->Times(extent) : count;
  const DType dtype = DTypeOfCode(tensor.data_type());
  if (!length && dtype != DType::kUnknown && count && count->factor() <= kMaxElements) {
    length = ExampleBytes({dtype, {*count}}, {});
  }
  return folder.Map(location, offset, length);
}

absl::StatusOr<Initializer> DecodeTensor(const pb::TensorProto& tensor,
                                         const std::shared_ptr<const Messages>& messages) {
  Initializer result = {tensor.name(), {DTypeOfCode(tensor.data_type())}};
  Type& type = result.type;
  type.shape.assign(tensor.dims().begin(), tensor.dims().end());
  double elements = 1;
  for (int64_t extent : tensor.dims())
    elements *= static_cast<double>(std::max<int64_t>(extent, 1));
  if (std::ranges::any_of(tensor.dims(), [](int64_t extent) { return extent < 0; }) ||
      elements > static_cast<double>(kMaxElements)) {
    return Invalid("its shape ", Describe(type.shape), " is impossible");
  }
  if (tensor.data_type() == pb::TensorProto::UNDEFINED) return Invalid("it has no element type");
  if (type.dtype == DType::kUnknown || type.rank() > kMaxRank || tensor.has_segment() ||
      (IsExternal(tensor) && messages->folder == nullptr)) {
    return result;
  }

  Storage storage = InlineStorage(tensor, type.dtype);
  std::shared_ptr<const void> owner = messages;
  if (IsExternal(tensor)) {
    ASSIGN_OR_RETURN(MappedBytes mapped, MapExternal(tensor, *messages->folder));
    storage = {mapped.bytes, 1, 1};
    owner = std::move(mapped.mapping);
  }
  if (static_cast<int64_t>(storage.size()) != ExampleBytes(type, {})) {
    return Invalid("it has ", storage.size(), " bytes of data, and its type ", ToString(type.dtype),
                   Describe(type.shape), " calls for ", ExampleBytes(type, {}));
  }
  result.data = std::make_shared<TensorLoader>(
      [type, storage, owner = std::move(owner)] { return Load(type, storage, owner); });
  return result;
}

std::string EncodeBytes(const Tensor& tensor) {
  const Bytes bytes = tensor.bytes();
  if (!IsNibble(tensor.type().dtype)) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }
  std::string packed((bytes.size() + 1) / 2, '\0');
  for (size_t i = 0; i < bytes.size(); ++i) {
    packed[i / 2] |= static_cast<char>((std::to_integer<int>(bytes[i]) & 0xf) << (i % 2 * 4));
  }
  return packed;
}

absl::Status ForEachTensor(pb::ModelProto& model, TensorVisitor visit) {
  RETURN_IF_ERROR(VisitGraph(*model.mutable_graph(), visit));
  for (pb::FunctionProto& function : *model.mutable_functions()) {
    for (pb::NodeProto& node : *function.mutable_node()) RETURN_IF_ERROR(VisitNode(node, visit));
  }
  for (pb::TrainingInfoProto& info : *model.mutable_training_info()) {
    if (info.has_initialization())
      RETURN_IF_ERROR(VisitGraph(*info.mutable_initialization(), visit));
    if (info.has_algorithm()) RETURN_IF_ERROR(VisitGraph(*info.mutable_algorithm(), visit));
  }
  return absl::OkStatus();
}

}  // namespace tautomer::internal::onnx

// The protobuf side of a Model. Only the files of this folder see protobuf.
#pragma once

#include <onnx/onnx_pb.h>

#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "formats/onnx/file/data_folder.h"
#include "formats/onnx/model.h"

namespace tautomer::internal::onnx {

namespace pb = ::onnx;

inline constexpr int kStreamBlock = 1 << 18;

struct Messages {
  // Without its main graph's nodes and initializers, so that it is cheap to copy.
  pb::ModelProto shell;
  google::protobuf::RepeatedPtrField<pb::NodeProto> nodes;
  google::protobuf::RepeatedPtrField<pb::TensorProto> initializers;
  // Behind each of the Model's nodes, and each of its scopes.
  std::vector<const pb::NodeProto*> all_nodes;
  std::vector<const pb::GraphProto*> graphs;
  // Null for a model that was parsed from memory.
  std::unique_ptr<DataFolder> folder;
};

inline bool IsStandard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

Declaration DecodeDeclaration(const pb::ValueInfoProto& info);

inline bool IsExternal(const pb::TensorProto& tensor) {
  return tensor.data_location() == pb::TensorProto::EXTERNAL;
}

absl::StatusOr<MappedBytes> MapExternal(const pb::TensorProto& tensor, DataFolder& folder);

// Checks that the tensor has as much data as its type calls for. `tensor` belongs to `messages`.
absl::StatusOr<Initializer> DecodeTensor(const pb::TensorProto& tensor,
                                         const std::shared_ptr<const Messages>& messages);

// The tensor's bytes as ONNX stores them, with 4-bit elements packed.
std::string EncodeBytes(const Tensor& tensor);

// Visits every tensor of the model, those of attributes, subgraphs and functions too.
absl::Status ForEachTensor(pb::ModelProto& model,
                           absl::FunctionRef<absl::Status(pb::TensorProto&)> visit);

}  // namespace tautomer::internal::onnx

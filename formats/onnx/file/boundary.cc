#include "formats/onnx/file/boundary.h"

#include <algorithm>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"

namespace tautomer::internal::onnx {
namespace {

// Visits every name of a value, but for those of the graph's own inputs and outputs.
void ForEachInnerName(pb::GraphProto& graph, absl::FunctionRef<void(std::string&)> visit) {
  for (pb::ValueInfoProto& info : *graph.mutable_value_info()) visit(*info.mutable_name());
  for (pb::TensorProto& tensor : *graph.mutable_initializer()) visit(*tensor.mutable_name());
  for (pb::NodeProto& node : *graph.mutable_node()) {
    std::ranges::for_each(*node.mutable_input(), visit);
    std::ranges::for_each(*node.mutable_output(), visit);
    for (pb::AttributeProto& attribute : *node.mutable_attribute()) {
      if (!attribute.has_g()) continue;
      pb::GraphProto& body = *attribute.mutable_g();
      for (auto* list : {body.mutable_input(), body.mutable_output()}) {
        for (pb::ValueInfoProto& info : *list) visit(*info.mutable_name());
      }
      ForEachInnerName(body, visit);
    }
  }
}

class BoundaryEditor {
 public:
  explicit BoundaryEditor(pb::GraphProto& graph) : graph_(graph) {
    for (const pb::ValueInfoProto& input : graph.input()) names_.insert(input.name());
    ForEachInnerName(graph, [&](const std::string& name) { names_.insert(name); });
  }

  void Apply(const BoundaryChange& change) {
    const std::string inner = Fresh(change.name);
    ForEachInnerName(graph_, [&](std::string& name) { name = name == change.name ? inner : name; });
    const int before = graph_.node_size();
    const bool both = change.codes && !change.order.empty();
    const std::string middle = both ? Fresh(change.name) : change.codes ? inner : change.name;
    if (change.is_input) {
      if (change.codes) Convert("DequantizeLinear", change.name, middle, *change.codes);
      if (!change.order.empty()) Transpose(middle, inner, change.InverseOrder());
      auto& nodes = *graph_.mutable_node();
      std::rotate(nodes.pointer_begin(), nodes.pointer_begin() + before, nodes.pointer_end());
    } else {
      if (!change.order.empty()) Transpose(inner, middle, change.order);
      if (change.codes) Convert("QuantizeLinear", middle, change.name, *change.codes);
    }
    for (auto& info : *(change.is_input ? graph_.mutable_input() : graph_.mutable_output())) {
      if (info.name() == change.name) Declare(change, *info.mutable_type()->mutable_tensor_type());
    }
  }

 private:
  static void Declare(const BoundaryChange& change, pb::TypeProto::Tensor& type) {
    if (change.codes) type.set_elem_type(CodeOfDType(change.codes->dtype));
    const pb::TensorShapeProto shape = type.shape();
    if (shape.dim_size() != std::ssize(change.order)) return;
    for (int axis = 0; axis < shape.dim_size(); ++axis) {
      *type.mutable_shape()->mutable_dim(axis) = shape.dim(static_cast<int>(change.order[axis]));
    }
  }

  std::string Fresh(std::string name) {
    while (!names_.insert(name += "_").second) continue;
    return name;
  }

  pb::NodeProto& AddNode(const char* op_type, const std::string& output) {
    pb::NodeProto& node = *graph_.add_node();
    node.set_op_type(op_type);
    node.add_output(output);
    return node;
  }

  pb::TensorProto& AddScalar(const std::string& name, DType dtype) {
    pb::AttributeProto& value = *AddNode("Constant", name).add_attribute();
    value.set_name("value");
    value.set_type(pb::AttributeProto::TENSOR);
    value.mutable_t()->set_data_type(CodeOfDType(dtype));
    return *value.mutable_t();
  }

  void Convert(const char* op_type, const std::string& from, const std::string& to,
               const Codes& codes) {
    const std::string scale = Fresh(to + "_scale");
    const std::string zero_point = Fresh(to + "_zero_point");
    AddScalar(scale, DType::kFloat32).add_float_data(static_cast<float>(codes.grid.scale));
    AddScalar(zero_point, codes.dtype).add_int32_data(static_cast<int>(codes.grid.zero_point));
    pb::NodeProto& node = AddNode(op_type, to);
    for (const std::string& input : {from, scale, zero_point}) node.add_input(input);
  }

  void Transpose(const std::string& from, const std::string& to, const Ints& order) {
    pb::NodeProto& node = AddNode("Transpose", to);
    node.add_input(from);
    pb::AttributeProto& perm = *node.add_attribute();
    perm.set_name("perm");
    perm.set_type(pb::AttributeProto::INTS);
    perm.mutable_ints()->Assign(order.begin(), order.end());
  }

  pb::GraphProto& graph_;
  absl::flat_hash_set<std::string> names_;
};

}  // namespace

void ChangeBoundary(absl::Span<const BoundaryChange> changes, pb::GraphProto& graph) {
  for (const BoundaryChange& change : changes) BoundaryEditor(graph).Apply(change);
}

}  // namespace tautomer::internal::onnx

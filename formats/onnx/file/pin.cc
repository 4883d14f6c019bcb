#include "formats/onnx/file/pin.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_join.h"
#include "ir/status.h"

namespace tautomer::internal::onnx {
namespace {

using NamedSizes = std::map<std::string, int64_t>;

absl::Status PinInput(const Ints& sizes, pb::ValueInfoProto& input, NamedSizes& named) {
  if (!input.type().has_tensor_type()) return Invalid("it is no tensor");
  const Declaration declared = DecodeDeclaration(input);
  if (declared.shape && declared.shape->size() != sizes.size()) {
    return Invalid("it has ", declared.shape->size(), " axes, not ", sizes.size());
  }
  pb::TensorShapeProto& shape = *input.mutable_type()->mutable_tensor_type()->mutable_shape();
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    const Declaration::Extent extent =
        declared.shape ? (*declared.shape)[axis] : Declaration::Extent();
    const int64_t size = sizes[axis];
    if (size < 0) return Invalid("a size is negative");
    if (extent.size.value_or(size) != size) {
      return Invalid("its axis ", axis, " is fixed at ", *extent.size, ", not ", size);
    }
    if (!extent.name.empty() && named.try_emplace(extent.name, size).first->second != size) {
      return Invalid("the dimension `", extent.name, "` is given as both ", named[extent.name],
                     " and ", size);
    }
    (declared.shape ? shape.mutable_dim(axis) : shape.add_dim())->set_dim_value(size);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status PinInputs(const InputShapes& shapes, pb::GraphProto& graph) {
  NamedSizes named;
  for (const auto& [name, sizes] : shapes) {
    const auto input = std::ranges::find(*graph.mutable_input(), name, &pb::ValueInfoProto::name);
    if (input == graph.mutable_input()->end()) {
      const auto append = [](std::string* out, const pb::ValueInfoProto& info) {
        *out += info.name();
      };
      return Invalid("there is no input `", name, "` to give a shape; the inputs are ",
                     absl::StrJoin(graph.input(), ", ", append));
    }
    RETURN_IF_ERROR(At(absl::StrCat("the input `", name, "` cannot have that shape"),
                       PinInput(sizes, *input, named)));
  }
  for (auto* list : {graph.mutable_input(), graph.mutable_value_info()}) {
    for (pb::ValueInfoProto& info : *list) {
      if (!info.type().tensor_type().has_shape()) continue;
      for (auto& dim :
           *info.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) {
        if (const auto found = named.find(dim.dim_param()); found != named.end())
          dim.set_dim_value(found->second);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace tautomer::internal::onnx

// What a graph keeps of the ONNX model that it came from.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "formats/onnx/import/import.h"
#include "formats/onnx/model.h"
#include "ir/source.h"

namespace tautomer::internal::onnx {

class ModelSource : public Source {
 public:
  // `imported` is what was made of `model`.
  ModelSource(Model model, const Imported& imported);

  // True for a call that is one node of the model's opset, on element types for which ONNX Runtime
  // has a kernel or with which the model already uses that operator.
  bool CanWrite(const Call& call, bool preserved) const override;

  // Exporters name a node by its modules: "/layers.3/mlp/MatMul".
  std::string ModuleOf(const Node& node) const override;

  const Model& model() const { return model_; }
  const SizeNotes& sizes() const { return sizes_; }
  // The model's nodes that are opaque in the imported graph, by op_type and reason.
  const std::map<std::pair<std::string, std::string>, int64_t>& opaque() const { return opaque_; }
  // Whether the model has a global pool of such a value.
  bool Pools(const Type& type) const { return pooled_.contains(type); }
  // Whether the imported graph had a value of this name and type.
  bool Had(const std::string& name, const Type& type) const;

 private:
  Model model_;
  SizeNotes sizes_;
  std::map<std::pair<std::string, std::string>, int64_t> opaque_;
  absl::flat_hash_set<Type> pooled_;
  absl::flat_hash_map<std::string, Type> types_;
  absl::flat_hash_set<std::pair<std::string, DType>> used_;
};

}  // namespace tautomer::internal::onnx

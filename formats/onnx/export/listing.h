// The nodes of one scope as they are written, one by one, with the constants and the size
// arithmetic that they need.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "formats/onnx/export/size_writer.h"
#include "formats/onnx/import/import.h"
#include "formats/onnx/model.h"
#include "formats/onnx/names.h"
#include "formats/onnx/reshapes.h"

namespace tautomer::internal::onnx {

class Listing {
 public:
  // For the main graph, and for a body. `fetch` is for the SizeWriter.
  Listing(const Model& model, const SizeNotes& sizes, std::function<void(SymbolId)> fetch);
  Listing(Listing& outer, int scope, std::function<void(SymbolId)> fetch);

  int scope() const { return scope_; }
  int64_t opset() const { return model_.opset; }
  // For the values of all scopes. The names that the model's interface and subgraphs use are taken.
  Names& names() { return shared_->values; }
  RevisedScope& part() { return part_; }
  SizeWriter& sizes() { return sizes_; }

  // `origin` is the model's node that it stands for, or -1.
  void Add(Operation node, int64_t origin = -1, bool verbatim = false);

  // Each returns the name of the value. Equal ones are written once.
  std::string Literal(const Tensor& tensor);
  // A node that works on sizes.
  std::string Compute(const std::string& op_type, std::vector<std::string> inputs,
                      Attributes attributes = {});
  // The 4-bit codes of that name as floats.
  std::string Unpacked(const std::string& name);

  // Gives the elements of `input` the shape `to`, under the name `output`.
  void View(const std::string& input, const Type& from, const Shape& to, const std::string& output,
            int64_t origin);

 private:
  // The type, shape and bytes of a tensor.
  using Content = std::tuple<DType, Shape, std::string>;
  struct Shared {
    Names values;
    Names nodes;
    // What the model called its own small constants, so that a scale keeps its name.
    absl::flat_hash_map<Content, std::string> former_names;
  };

  static Content ContentOf(const Tensor& tensor);
  // Writes a Reshape, or a Squeeze, Unsqueeze or Flatten where the model had one or sizes would
  // have to be computed.
  void WriteReshape(const std::string& input, const Shape& from, const Shape& to,
                    const std::string& output, int64_t origin);
  void AddWithAxes(Operation node, const Ints& axes, int64_t origin);
  void Unsqueeze(std::string input, Ints axes, const std::string& output, int64_t origin);

  const Model& model_;
  const SizeNotes& notes_;
  int scope_ = 0;
  const Reshapes& reshapes_;
  std::shared_ptr<Shared> shared_;
  RevisedScope part_;
  SizeWriter sizes_;
  absl::flat_hash_map<Content, std::string> literals_;
  absl::flat_hash_map<std::tuple<std::string, std::vector<std::string>, Attributes>, std::string>
      computed_;
};

}  // namespace tautomer::internal::onnx

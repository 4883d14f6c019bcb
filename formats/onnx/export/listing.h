// The nodes of a Revision as they are written, one by one, with the constants and the size
// arithmetic that they need.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "formats/onnx/model.h"
#include "formats/onnx/names.h"
#include "formats/onnx/reshapes.h"

namespace tautomer::internal::onnx {

class Listing {
 public:
  Listing(const Model& model, const Reshapes& reshapes);

  // For values. The names that the model's interface and subgraphs use are taken.
  Names& names() { return names_; }
  Revision& revision() { return revision_; }

  // `origin` is the model's node that it stands for, or -1.
  void Add(Operation node, int64_t origin = -1, bool verbatim = false);

  // Each returns the name of the value. Equal ones are written once.
  std::string Literal(const Tensor& tensor);
  // A vector of i64 that holds `extents`, whose symbols must have been seen.
  std::string Sizes(const Shape& extents);

  // Says that the value `name` has that type, so that its symbols can be read off it.
  void See(const std::string& name, const Type& type);
  // The first symbol that Sizes needed before it was seen.
  std::optional<SymbolId> unseen() const { return unseen_; }

  // Gives the elements of `input` the shape `to`, under the name `output`.
  void View(const std::string& input, const Type& from, const Shape& to, const std::string& output,
            int64_t origin);

 private:
  // The type, shape and bytes of a tensor.
  using Content = std::tuple<DType, Shape, std::string>;
  // An axis of a value, whose extent is `factor` times one symbol.
  struct Carrier {
    std::string value;
    int64_t axis;
    int64_t factor;
    bool packed;
  };

  static Content ContentOf(const Tensor& tensor);
  // Adds a node that works on sizes, unless an equal one exists.
  std::string Compute(const std::string& op_type, std::vector<std::string> inputs);
  std::string Extent(const Dim& extent);
  // The 4-bit codes of that name as floats.
  std::string Unpacked(const std::string& name);
  // Writes a Reshape, or a Squeeze, Unsqueeze or Flatten where the model had one or sizes would
  // have to be computed.
  void WriteReshape(const std::string& input, const Shape& from, const Shape& to,
                    const std::string& output, int64_t origin);
  std::vector<std::string> InputsWithoutAllowZero(const std::string& input, const Shape& from,
                                                  const Shape& to);
  void AddWithAxes(Operation node, const Ints& axes, int64_t origin);
  void Unsqueeze(std::string input, Ints axes, const std::string& output, int64_t origin);

  const Model& model_;
  const Reshapes& reshapes_;
  Revision revision_;
  Names names_;
  Names node_names_;
  absl::flat_hash_map<Content, std::string> literals_;
  // What the model called its own small constants, so that a scale keeps its name.
  absl::flat_hash_map<Content, std::string> former_names_;
  absl::flat_hash_map<std::pair<std::string, std::vector<std::string>>, std::string> computed_;
  absl::flat_hash_map<SymbolId, Carrier> carriers_;
  std::optional<SymbolId> unseen_;
};

}  // namespace tautomer::internal::onnx

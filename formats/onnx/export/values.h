// The names under which a graph's values are written.
//
// A view or a clone is no node of its own: it shares the elements of its operand, and a Reshape is
// written only when a reader wants them in a shape that they have not had yet.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "formats/onnx/export/listing.h"
#include "formats/onnx/source.h"

namespace tautomer::internal::onnx {

// A value that must be available under a given name: an output, or one that a subgraph reads.
struct Pin {
  ValueId value;
  std::string name;
};

class Values {
 public:
  Values(const Graph& graph, const ModelSource& source, absl::Span<const Pin> pins,
         Listing& listing);

  // The name for a node's output that holds the elements of `result` in that shape.
  std::string Define(ValueId result, const Shape& shape);
  // Says that `name` holds the elements of `value` in that shape, and returns it.
  std::string Record(ValueId value, const Shape& shape, std::string name);
  // The name under which to read the elements of `value` in that shape.
  std::string Read(ValueId value, const Shape& shape);
  std::string Read(ValueId value) { return Read(value, graph_.type(value).shape); }
  void Provide(const Pin& pin);

  // The value that first had the elements of `value`.
  ValueId Root(ValueId value) const { return roots_[Index(value)]; }

 private:
  void ChooseNames(absl::Span<const Pin> pins);
  std::string NameFor(ValueId value, const Shape& shape);
  std::string AddConstant(ValueId value, const Shape& shape);

  const Graph& graph_;
  const ModelSource& source_;
  Listing& listing_;
  std::vector<ValueId> roots_;
  // The name set aside for each value, if any.
  std::vector<std::string> names_;
  // For each root, the shapes in which its elements have been written.
  std::vector<std::vector<std::pair<Shape, std::string>>> written_;
  absl::flat_hash_set<std::string> defined_;
};

}  // namespace tautomer::internal::onnx

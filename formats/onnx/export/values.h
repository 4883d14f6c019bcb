// The names under which a graph's values are written.
//
// A view or a clone is no node of its own: it shares the elements of its operand, and a Reshape is
// written only when a reader wants them in a shape that they have not had yet.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "formats/onnx/export/listing.h"
#include "formats/onnx/source.h"

namespace tautomer::internal::onnx {

// A value that must be available under a given name: an output, or one that a subgraph reads which
// is copied as it is.
struct Pin {
  ValueId value;
  std::string name;
};

// Each method works in the scope of `listing`.
class Values {
 public:
  // `listing` is that of the main graph.
  Values(const Graph& graph, const ModelSource& source, absl::Span<const Pin> pins,
         Listing& listing);

  // The name for a node's output that holds the elements of `result` in that shape.
  std::string Define(Listing& listing, ValueId result, const Shape& shape);
  // Says that `name` holds the elements of `value` in that shape, and returns it.
  std::string Record(Listing& listing, ValueId value, const Shape& shape, std::string name);
  // The name under which to read the elements of `value` in that shape.
  std::string Read(Listing& listing, ValueId value, const Shape& shape);
  std::string Read(Listing& listing, ValueId value) {
    return Read(listing, value, graph_.type(value).shape);
  }
  void Provide(Listing& listing, const Pin& pin);

  // Puts each large constant into the innermost scope that holds all its readers.
  void PlaceWeights(Revision& revision);

 private:
  struct Weight {
    Initializer constant;
    int scope;
  };

  // The value that first had the elements of `value`.
  ValueId Root(ValueId value) const { return roots_[Index(value)]; }
  void ChooseNames(absl::Span<const Pin> pins, Names& names);
  std::string NameFor(Listing& listing, ValueId value, const Shape& shape);
  void StoreConstant(Listing& listing, ValueId value, const Shape& shape);

  const Graph& graph_;
  const ModelSource& source_;
  std::vector<ValueId> roots_;
  // The name set aside for each value, if any.
  std::vector<std::string> names_;
  // By scope and root, the shapes in which its elements have been written.
  absl::flat_hash_map<std::pair<int, ValueId>, std::vector<std::pair<Shape, std::string>>> written_;
  absl::flat_hash_set<std::string> defined_;
  // The values whose names only the main graph may define.
  absl::flat_hash_set<ValueId> pinned_;
  std::vector<Weight> weights_;
  // By root, an index into those.
  absl::flat_hash_map<ValueId, size_t> weight_of_;
};

}  // namespace tautomer::internal::onnx

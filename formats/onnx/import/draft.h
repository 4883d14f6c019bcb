// The graph under construction. Unlike a Graph it holds values of partly known type, and nodes can
// be taken back; most nodes of a typical export compute sizes, and never reach the Graph.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "formats/onnx/reshapes.h"
#include "ir/call.h"
#include "ir/fold.h"
#include "tautomer/graph.h"

namespace tautomer::internal::onnx {

// Extents, or the elements of a small integer tensor, of which some may be unknown.
using Sizes = std::vector<std::optional<Dim>>;

// Longer tensors are not taken for sizes.
inline constexpr int64_t kMaxSizes = 64;

// Nothing unless all are known.
std::optional<Shape> AllKnown(const Sizes& sizes);

// What is known of a value.
struct Fact {
  std::string name;
  DType dtype = DType::kUnknown;
  std::optional<Shape> shape;
  // For a constant.
  std::shared_ptr<const TensorLoader> data;
  // For a value that is computed from shapes, and is no constant.
  std::optional<Sizes> sizes;
  // The index of the step that computes it, or -1.
  int step = -1;
  bool is_input = false;

  bool typed() const { return dtype != DType::kUnknown && shape.has_value(); }
  Type type() const { return typed() ? Type{dtype, *shape} : Type{}; }
};

class Draft {
 public:
  const Fact& operator[](ValueId id) const { return facts_[Index(id)]; }
  Fact& operator[](ValueId id) { return facts_[Index(id)]; }
  size_t size() const { return facts_.size(); }
  const std::vector<Node>& steps() const { return steps_; }
  std::vector<Node>& steps() { return steps_; }
  // Null for an input or a constant.
  const Node* producer(ValueId id) const;

  // Whether a Graph could hold a value of this shape.
  bool Fits(const Shape& shape) const;
  // A shape that does not fit is forgotten.
  ValueId Add(Fact fact);
  ValueId AddConstant(Tensor tensor);
  // A constant if all of `sizes` are numbers. Needs no step if all are known.
  ValueId AddSizes(Type type, Sizes sizes);
  // Returns the first result; the others follow it.
  ValueId AddStep(Node step, std::vector<Fact> results);
  // Takes back the values from `size` on, with their steps.
  void Truncate(size_t size);
  Call CallOf(const Node& step) const;

  // The data of a constant of at most `max_elements`.
  std::optional<Tensor> ConstantOf(ValueId id, int64_t max_elements = kMaxSizes) const;
  // The elements of a small tensor of integers, each as far as it is known.
  std::optional<Sizes> SizesOf(ValueId id) const;

  // The result of a checked call on small constants. Only the optimizer sees all readers, so a
  // result whose last bits depend on the runtime is left to it.
  std::optional<ValueId> Fold(const Call& call, absl::Span<const ValueId> operands);

  // Says that the model has to be written back as it came.
  void Freeze() { frozen_ = true; }
  bool frozen() const { return frozen_; }

  Reshapes& reshapes() { return reshapes_; }

  const std::vector<Symbol>& symbols() const { return symbols_; }
  // Nothing once there are too many.
  std::optional<Dim> NewSymbol(std::string name, int64_t example);
  // One symbol for all extents that are the same function `key` of the same sizes.
  std::optional<Dim> DerivedSymbol(const std::string& key, int64_t example);
  // The extent to which both broadcast.
  std::optional<Dim> BroadcastExtent(const Dim& a, const Dim& b);
  // The symbols so far are the sizes of inputs.
  void SealInputs() { input_symbols_ = symbols_.size(); }
  bool IsInputSymbol(SymbolId id) const { return static_cast<size_t>(id) < input_symbols_; }

 private:
  std::vector<Fact> facts_;
  std::vector<Node> steps_;
  ConstantFolder folder_{/*eager=*/true};
  bool frozen_ = false;
  Reshapes reshapes_;

  std::vector<Symbol> symbols_;
  size_t input_symbols_ = 0;
  absl::flat_hash_map<std::string, Dim> derived_;
  // For a symbol that came of broadcasting, the extents that went into it, by their description.
  absl::flat_hash_map<Dim, std::map<std::string, Dim>> broadcast_of_;
};

}  // namespace tautomer::internal::onnx

// The graph under construction. Unlike a Graph it holds values of partly known type, and nodes can
// be taken back; most nodes of a typical export compute sizes, and never reach the Graph.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/onnx/model.h"
#include "formats/onnx/reshapes.h"
#include "ir/call.h"
#include "ir/fold.h"
#include "ir/size_algebra.h"
#include "tautomer/graph.h"

namespace tautomer::internal::onnx {

// The extents of a tensor, of which some may be unknown.
using Extents = std::vector<std::optional<Dim>>;
// The elements of a small integer tensor, likewise.
using Sizes = std::vector<Size>;

// Longer tensors are not taken for sizes.
inline constexpr int64_t kMaxSizes = 64;

// Nothing unless all are known.
std::optional<Shape> AllKnown(const Extents& extents);
bool AllKnown(const Sizes& sizes);
// Nothing unless all are numbers.
std::optional<Ints> NumbersOf(const Sizes& sizes);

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
  // The scope in which it is computed.
  int scope = 0;

  bool typed() const { return dtype != DType::kUnknown && shape.has_value(); }
  Type type() const { return typed() ? Type{dtype, *shape} : Type{}; }
  // It can be written in any scope, without reading another value.
  bool standalone() const { return step < 0 && !is_input; }
};

class Draft {
 public:
  Draft(const Model& model, SizeAlgebra& algebra)
      : model_(model), algebra_(algebra), reshapes_(model.scopes.size()) {}

  const Fact& operator[](ValueId id) const { return facts_[Index(id)]; }
  Fact& operator[](ValueId id) { return facts_[Index(id)]; }
  size_t size() const { return facts_.size(); }
  const std::vector<Node>& steps() const { return steps_; }
  std::vector<Node>& steps() { return steps_; }
  // Null for an input or a constant.
  const Node* producer(ValueId id) const;

  // The scope to which values are added. That of an inlined branch is the one around it.
  int scope() const { return scope_; }
  void set_scope(int scope) { scope_ = scope; }

  // Whether a Graph could hold a value of this shape.
  bool Fits(const Shape& shape) const;
  // A shape that does not fit is forgotten.
  ValueId Add(Fact fact);
  ValueId AddConstant(Tensor tensor);
  // A constant if all of `sizes` are numbers. Needs no step, so all must be known.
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

  Reshapes& reshapes() { return reshapes_[scope_]; }
  std::vector<Reshapes>& reshapes_by_scope() { return reshapes_; }

  SizeAlgebra& algebra() const { return algebra_; }
  absl::Span<const Symbol> symbols() const { return algebra_.symbols(); }
  // `size` as the extent of a tensor that exists, so that it is not negative.
  std::optional<Dim> Extent(const Size& size) const;
  // A symbol that depends on data, or on the runtime: one for all extents with that `key`.
  std::optional<Dim> FreeExtent(const std::string& key, int64_t example) const;
  // The extent to which both broadcast.
  std::optional<Dim> BroadcastExtent(const Dim& a, const Dim& b) const;
  // Says that the model fails unless both are equal.
  void Equate(const Dim& a, const Dim& b) const;
  // Brings the shape into the simplest terms that are known, or every shape of this scope.
  void Resolve(Fact& fact) const;
  void ResolveAll();
  // Whether a value of this scope has that symbolic size as an extent.
  bool HasExtent(const Size& size) const;
  // The first value that `scope` can read, and that has a multiple of `symbol` as an extent.
  std::optional<ValueId> CarrierOf(SymbolId symbol, int scope) const;

 private:
  const Model& model_;
  SizeAlgebra& algebra_;
  std::vector<Fact> facts_;
  std::vector<Node> steps_;
  ConstantFolder folder_{/*eager=*/true};
  int scope_ = 0;
  bool frozen_ = false;
  std::vector<Reshapes> reshapes_;
};

}  // namespace tautomer::internal::onnx

// The tensor graph that Tautomer reads, optimizes and writes.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "tautomer/attributes.h"
#include "tautomer/tensor.h"
#include "tautomer/type.h"

namespace tautomer {
namespace internal {
class Source;
}

// An index into Graph::values().
enum class ValueId : uint32_t {};
constexpr uint32_t Index(ValueId id) { return static_cast<uint32_t>(id); }

// A size that is known only when the graph runs.
struct Symbol {
  std::string name;
  // The size at which the graph is verified, and priced unless it has a typical one.
  int64_t example = 2;
  int64_t typical = 0;
};

// A graph input, a constant, or a result of a node.
struct Value {
  std::string name;
  Type type;
  // The index of the node that computes this value, if one does.
  std::optional<uint32_t> producer;
  // Set for constants only.
  std::shared_ptr<const TensorLoader> data;
};

struct Node {
  // An operator of docs/operators.md. Any other name makes the node opaque: it keeps its exact
  // operand types and attributes, and the graph around it is still optimized.
  std::string op;
  std::vector<ValueId> operands;
  Attributes attributes;
  // Filled in by the graph.
  std::vector<ValueId> results;
  // An effect is never changed, merged, dropped, or reordered with another effect.
  bool effect = false;

  // The caller's handle on its own node, or -1. Rewritten nodes inherit it from those they replace.
  int64_t origin = -1;
  // The caller's name for the operator. Kept while the node applies the same `op` as its origin.
  std::string spelling;
  // Remarks that hold for this node alone, such as a back end's mark on a permute that it inserted.
  // Kept only while the node computes the same elements from the same elements.
  Attributes notes;
};

// How far a graph has come on its way to a back end, which decides what may be written.
enum class Stage : uint8_t {
  // The back end has yet to insert its layout conversions and to fuse quantized kernels. Both are
  // priced, and neither is written.
  kBeforeBackend,
  // Every conversion is explicit. Channels-last and fused operators may be written.
  kInsideBackend,
};

// A program in static single assignment, with its nodes in the order in which they run. Every
// method checks its arguments, so a Graph is always well formed. An empty name gets a fresh one.
//
//   Graph graph;
//   ValueId x = *graph.AddInput("x", {DType::kFloat32, {2, 3}});
//   graph.AddOutput(*graph.Add("permute", {x}, {{"dims", Ints{1, 0}}})).IgnoreError();
class Graph {
 public:
  absl::StatusOr<Dim> AddSymbol(Symbol symbol);
  // Has the graph priced with a symbol at that size. `name` is the symbol's, or "x.1" for the one
  // that is axis 1 of the input x. NotFound lists the names that there are.
  absl::Status SetTypicalSize(absl::string_view name, int64_t size);
  absl::StatusOr<ValueId> AddInput(std::string name, Type type);
  absl::StatusOr<ValueId> AddConstant(std::string name, Tensor tensor);
  absl::StatusOr<ValueId> AddConstant(std::string name, Type type,
                                      std::shared_ptr<const TensorLoader> data);

  // Appends a node with one result. Its type is inferred, unless the operands and attributes leave
  // it open (view, expand, cast, quantize, an opaque operator) and it has to be given.
  absl::StatusOr<ValueId> Add(std::string op, std::vector<ValueId> operands,
                              Attributes attributes = {}, std::optional<Type> type = std::nullopt);

  // Appends any node, given the names and types of its results. A call that is wrong gives
  // InvalidArgument. One that may be right but cannot be shown to be, such as a view between
  // unrelated symbolic sizes, gives Unimplemented: add it under an opaque name instead.
  absl::StatusOr<std::vector<ValueId>> AddNode(Node node, std::vector<Value> results);

  absl::Status AddOutput(ValueId value);

  absl::Span<const Symbol> symbols() const { return symbols_; }
  absl::Span<const Value> values() const { return values_; }
  absl::Span<const Node> nodes() const { return nodes_; }
  absl::Span<const ValueId> inputs() const { return inputs_; }
  absl::Span<const ValueId> outputs() const { return outputs_; }

  const Value& value(ValueId id) const { return values_[Index(id)]; }
  const Type& type(ValueId id) const { return value(id).type; }
  // The node that computes `id`, or null for an input or a constant.
  const Node* producer(ValueId id) const;
  std::optional<ValueId> FindValue(absl::string_view name) const;

  Stage stage() const { return stage_; }
  void set_stage(Stage stage) { stage_ = stage; }

  // What a reader kept of the file that this graph came from, for the writer. May be null.
  const std::shared_ptr<const internal::Source>& source() const { return source_; }
  void set_source(std::shared_ptr<const internal::Source> source) { source_ = std::move(source); }

 private:
  absl::Status CheckValue(const Value& value) const;
  ValueId Append(Value value);

  std::vector<Symbol> symbols_;
  std::vector<Value> values_;
  std::vector<Node> nodes_;
  std::vector<ValueId> inputs_;
  std::vector<ValueId> outputs_;
  absl::flat_hash_map<std::string, ValueId> by_name_;
  Stage stage_ = Stage::kBeforeBackend;
  std::shared_ptr<const internal::Source> source_;
};

}  // namespace tautomer

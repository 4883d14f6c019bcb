// A graph that passes change in place, as they do in a compiler with hand-ordered passes.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "cost/cost_model.h"
#include "ir/call.h"
#include "tautomer/graph.h"

namespace tautomer::greedy {

using internal::Call;
using Id = uint32_t;

// The `op`s of what is no node of a Graph. A node with several results has a kResult for each.
inline constexpr char kInput[] = "#input";
inline constexpr char kConstant[] = "#constant";
inline constexpr char kResult[] = "#result";

struct Op {
  Call call;
  std::vector<Id> operands;
  // For a constant.
  std::shared_ptr<const TensorLoader> data;
  // The node of the original graph, if this is one.
  const Node* node = nullptr;
  // The value of the original graph, if this is one.
  const Value* value = nullptr;
  // How often it is an operand, an output or an effect.
  int uses = 0;

  bool effect() const { return node != nullptr && node->effect; }
  bool Is(absl::string_view name) const { return call.op == name && !effect(); }
  const Type& type() const { return call.result(); }
};

class Program {
 public:
  // Both arguments must outlive the program.
  Program(const Graph& graph, const internal::Backend& backend);

  absl::StatusOr<Graph> ToGraph() const;

  const Op& operator[](Id id) const { return ops_[id]; }
  // What the outputs and the effects depend on, operands first.
  std::vector<Id> Live() const;

  // Takes the operand types from `operands`.
  Id Add(Call call, std::vector<Id> operands);
  Id AddConstant(Type type, TensorLoader data);
  // `id` itself if it has that shape.
  Id View(Id id, Shape shape);
  Id Permute(Id id, const Ints& dims);
  // Changes an operator without changing its readers.
  void Set(Id id, Call call, std::vector<Id> operands);

  // Calls `rewrite` on every live operator with one result and no effect, operands first. All
  // readers of the operator then read what it returns, if anything.
  void Sweep(absl::FunctionRef<std::optional<Id>(Id)> rewrite);

  // Whether the back end has a kernel for `call`, with the operands of `like` as constant as they
  // are.
  bool HasKernel(const Call& call, const Op& like) const;
  // Whether `call` may take the place of `original`: it has a kernel, or neither has.
  bool MayReplace(const Call& call, const Op& original) const {
    return HasKernel(call, original) || !HasKernel(original.call, original);
  }
  bool inside_backend() const { return !model_.before_backend(); }

 private:
  void Acquire(Id id);
  void Release(Id id);

  const Graph& graph_;
  internal::CostModel model_;
  // A deque, so that references to operators outlast Add.
  std::deque<Op> ops_;
  std::vector<Id> inputs_;
  // The effects in their order, then the outputs.
  std::vector<Id> roots_;
};

}  // namespace tautomer::greedy

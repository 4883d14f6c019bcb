// A random graph under construction.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "tautomer/graph.h"

namespace tautomer::testing {

// A step picks its arguments freely and lets the graph judge them. One that does not fit adds
// nothing, and gives its first operand back.
class Draft {
 public:
  explicit Draft(uint64_t seed);

  // Draw at most once per expression, since compilers evaluate arguments in different orders.
  int64_t Below(int64_t bound);
  int64_t Between(int64_t low, int64_t high) { return low + Below(high - low + 1); }
  bool Chance(int percent) { return Below(100) < percent; }
  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Below(std::ssize(choices))];
  }

  // Copies, since adding to the graph moves its values.
  Type type(ValueId x) const { return graph_.type(x); }
  Shape shape(ValueId x) const { return graph_.type(x).shape; }
  int rank(ValueId x) const { return graph_.type(x).rank(); }
  bool is_float(ValueId x) const { return IsFloat(graph_.type(x).dtype); }
  bool inside() const { return graph_.stage() == Stage::kInsideBackend; }
  const Graph& graph() const { return graph_; }

  int64_t Axis(ValueId x) { return Below(rank(x)); }
  // Few distinct extents, so that a wrong axis rarely shows in a shape.
  int64_t Extent() { return OneOf<int64_t>({1, common_extent_, common_extent_, 2, 2, 3, 4, 6}); }

  ValueId Input(const Type& type);
  // An input if `type` is symbolic.
  ValueId Constant(const Type& type);
  ValueId Constant(const Type& type, double low, double high);
  // `x` or another value of the same type.
  ValueId Sibling(ValueId x);

  ValueId Apply(const std::string& op, const std::vector<ValueId>& operands,
                const Attributes& attributes = {}, const std::optional<Type>& result = {});
  ValueId View(ValueId x, Shape shape);
  // Empty if the node does not fit.
  std::vector<ValueId> ApplyNode(const Node& node, const std::vector<Type>& results);

  // One of the graph's few sets of quantization parameters, so that they often agree.
  struct Quantization {
    DType dtype;
    Attributes attributes;
  };
  const Quantization& SomeQuantization();

  // Inputs and results, a recent one more likely than not.
  ValueId SomeValue();

  // Makes outputs of most values that nothing reads, and of a few others.
  Graph Finish() &&;

 private:
  Type RandomInputType();
  Quantization RandomQuantization();

  uint64_t seed_;
  uint64_t draws_ = 0;
  int64_t common_extent_;
  std::vector<Quantization> quantizations_;
  std::vector<ValueId> pool_;
  Graph graph_;
};

}  // namespace tautomer::testing

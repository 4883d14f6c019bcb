#pragma once

#include <cstddef>
#include <random>
#include <vector>

#include "tautomer/egraph/extract.h"

namespace tautomer::egraph {

// Builds extraction problems shaped like those of tensor graphs: a value is one class per layout,
// with moves between all of them, and an operator exists in every layout. Costs are random.
class LayoutProblem {
 public:
  using Value = std::vector<ClassId>;

  // Each of the `types` has all the layouts, and conversions join the same layout of two types.
  explicit LayoutProblem(size_t layouts, size_t types = 1) : layouts_(layouts), types_(types) {}

  Value Input() {
    const Value value = NewValue();
    problem_.AddNode(value[0], 0, {});
    return AddMoves(value);
  }

  // One operator in four is legal in a single layout.
  Value Op(const std::vector<Value>& operands) {
    const Value value = NewValue();
    const bool pinned = random_() % 4 == 0;
    const size_t only = random_() % value.size();
    for (size_t layout = 0; layout < value.size(); ++layout) {
      if (pinned && layout != only) continue;
      std::vector<ClassId> children;
      children.reserve(operands.size());
      for (const Value& operand : operands) children.push_back(operand[layout]);
      problem_.AddNode(value[layout], 100 + random_() % 8, children);
    }
    return AddMoves(value);
  }

  void Output(const Value& value) { problem_.AddRoot(value[0]); }

  // Residual blocks that all read one mask and one table, and each have two outputs of their own.
  static ExtractionProblem Decoder(size_t layouts, size_t layers, size_t types = 1) {
    LayoutProblem graph(layouts, types);
    const Value mask = graph.Op({graph.Input()});
    const Value table = graph.Op({graph.Input()});
    Value x = graph.Input();
    for (size_t layer = 0; layer < layers; ++layer) {
      const Value key = graph.Op({graph.Op({x}), table});
      const Value value = graph.Op({x});
      graph.Output(graph.Op({graph.Input(), key}));
      graph.Output(graph.Op({graph.Input(), value}));
      x = graph.Op({x, graph.Op({graph.Op({key, mask}), value})});
      x = graph.Op({x, graph.Op({graph.Op({x})})});
    }
    graph.Output(x);
    return graph.problem_;
  }

  // Residual blocks of attention, with three branches, and a perceptron.
  static ExtractionProblem Encoder(size_t layouts, size_t layers, size_t types = 1) {
    LayoutProblem graph(layouts, types);
    Value x = graph.Input();
    for (size_t layer = 0; layer < layers; ++layer) {
      const Value normed = graph.Op({x});
      const Value query = graph.Op({normed}), key = graph.Op({normed}), value = graph.Op({normed});
      x = graph.Op({x, graph.Op({graph.Op({graph.Op({query, key})}), value})});
      x = graph.Op({x, graph.Op({graph.Op({x})})});
    }
    graph.Output(x);
    return graph.problem_;
  }

  // Branches from one value to one concatenation.
  static ExtractionProblem Fan(size_t layouts, size_t branches, size_t types = 1) {
    LayoutProblem graph(layouts, types);
    const Value source = graph.Op({graph.Input()});
    std::vector<Value> ends(branches);
    for (Value& end : ends) end = graph.Op({graph.Op({source})});
    graph.Output(graph.Op(ends));
    return graph.problem_;
  }

  // A chain whose every step also feeds one concatenation.
  static ExtractionProblem Recurrence(size_t layouts, size_t steps, size_t types = 1) {
    LayoutProblem graph(layouts, types);
    Value state = graph.Input();
    std::vector<Value> ends(steps);
    for (Value& end : ends) {
      state = graph.Op({state, graph.Input()});
      end = graph.Op({state});
    }
    graph.Output(graph.Op(ends));
    return graph.problem_;
  }

 private:
  Value NewValue() {
    Value value(layouts_ * types_);
    for (ClassId& id : value) id = problem_.AddClass();
    return value;
  }

  Value AddMoves(const Value& value) {
    const int size = 50 + random_() % 100;
    for (size_t to = 0; to < value.size(); ++to) {
      for (size_t from = 0; from < value.size(); ++from) {
        if ((from / layouts_ == to / layouts_) == (from % layouts_ == to % layouts_)) continue;
        problem_.AddNode(value[to], size + size * (random_() % 3) / 4.0, {value[from]});
      }
    }
    return value;
  }

  size_t layouts_;
  size_t types_;
  std::mt19937 random_{1};
  ExtractionProblem problem_;
};

}  // namespace tautomer::egraph

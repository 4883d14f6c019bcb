#pragma once

#include <cstdint>
#include <tuple>
#include <vector>

#include "egraph/extract/choice_graph.h"
#include "egraph/extract/demand.h"

namespace tautomer::internal {

// The choices behind all states, with common histories shared.
class Traces {
 public:
  static constexpr uint32_t kEmpty = kNoIndex;

  uint32_t Extend(uint32_t trace, uint32_t node) { return Append({trace, kEmpty, node}); }

  uint32_t Join(uint32_t a, uint32_t b) {
    if (a == kEmpty || b == kEmpty) return a == kEmpty ? b : a;
    return Append({a, b, kNoIndex});
  }

  // Writes the choices into the classes of `selection` that have none. The latest choice wins.
  void Replay(uint32_t trace, const ChoiceGraph& graph, Selection& selection) const {
    for (std::vector<uint32_t> stack = {trace}; !stack.empty();) {
      const uint32_t at = stack.back();
      stack.pop_back();
      if (at == kEmpty) continue;
      const Step& step = steps_[at];
      if (step.node != kNoIndex && selection[graph.owner[step.node]] == kNoIndex) {
        selection[graph.owner[step.node]] = step.node;
      }
      stack.insert(stack.end(), {step.earlier, step.joined});
    }
  }

 private:
  struct Step {
    uint32_t earlier;
    uint32_t joined;
    uint32_t node;
  };

  uint32_t Append(Step step) {
    steps_.push_back(step);
    return steps_.size() - 1;
  }

  std::vector<Step> steps_;
};

// A partial solution: what it has paid, and which classes it still needs.
struct State {
  double cost = 0;
  // Breaks ties: the sum of the positions of the chosen nodes in their classes.
  uint32_t lateness = 0;
  uint32_t trace = Traces::kEmpty;
  Demand demand;
  // Unchanged since its table was pruned, so that it need not meet such another again.
  bool is_veteran = false;

  auto merit() const { return std::tuple(cost, lateness, demand.size()); }
};

// Alternatives, of which a solution continues exactly one.
using Table = std::vector<State>;

}  // namespace tautomer::internal

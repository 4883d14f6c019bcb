#pragma once

#include <memory>
#include <vector>

#include "egraph/extract/choice_graph.h"
#include "egraph/extract/effort.h"

namespace tautomer::internal {

// For graphs too wide for the dynamic program. Splits a presolved graph into independent parts, and
// on each lets branch and bound and local search take turns.
class AnytimeSearch {
 public:
  explicit AnytimeSearch(const ChoiceGraph& graph);
  ~AnytimeSearch();

  // Goes on until all parts are proven or the effort is spent. `preferred` marks the nodes of the
  // best solution that the caller knows.
  Solution Continue(const std::vector<bool>& preferred, Effort& effort);

 private:
  class Part;

  const ChoiceGraph& graph_;
  std::vector<std::unique_ptr<Part>> parts_;
};

}  // namespace tautomer::internal

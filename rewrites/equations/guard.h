// Where equations must keep off. A quantize, a comparison or a floor is a step: it turns an error
// in the last place into a whole unit. So nothing that a step depends on is rounded in another way.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "rewrites/rewriter.h"

namespace tautomer::internal {

class StepGuard {
 public:
  // The e-graph has just been lifted.
  explicit StepGuard(Rewriter& rewriter);

  // Both take the index of a node of the graph. An integer kernel reads a dequantize and feeds a
  // quantize, with nothing but movement and clamps in between.
  bool MayRound(uint32_t node) const { return !unrounded_.contains(node); }
  bool IsIntegerKernel(uint32_t node) const { return kernels_.contains(node); }

  // Whether a step has come to depend on a rounding rule after all, through a merge of classes.
  bool Breached() const;

 private:
  // By class: whether a step depends on it.
  std::vector<bool> BelowSteps() const;

  Rewriter& rewriter_;
  std::vector<ClassId> steps_;
  absl::flat_hash_set<uint32_t> unrounded_;
  absl::flat_hash_set<uint32_t> kernels_;
};

}  // namespace tautomer::internal

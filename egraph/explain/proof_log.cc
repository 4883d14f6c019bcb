#include "egraph/explain/proof_log.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"

namespace tautomer::internal {

void ProofLog::AddNode(egraph::OpId op, absl::Span<const egraph::ClassId> children) {
  absl::InlinedVector<TermId, 4> operands;
  for (const egraph::ClassId child : children) operands.push_back(term(child));
  node_terms_.push_back(terms_.Add(op, operands));
  child_count_ += children.size();
}

ProofLog::TermId ProofLog::AddVariant(egraph::NodeId node, absl::Span<const TermId> children) {
  const TermId original = term(node);
  if (terms_.children(original) == children) return original;
  const TermId variant = terms_.Add(terms_.op(original), children);
  child_count_ += children.size();
  AddCongruence(variant, original);
  return variant;
}

size_t ProofLog::memory_bytes() const {
  return terms_.size() * (sizeof(egraph::OpId) + sizeof(size_t)) + edges_.size() * sizeof(Edge) +
         (child_count_ + node_terms_.size()) * sizeof(TermId);
}

}  // namespace tautomer::internal

#pragma once

#include "absl/types/span.h"
#include "tautomer/egraph/id.h"

namespace tautomer::egraph {

class EGraph;

// Which side of a merge now has data that differs from what it had before.
struct DidMerge {
  bool kept = false;
  bool absorbed = false;
};

// Facts about e-classes, kept up to date as the e-graph grows. An implementation stores its data
// in a vector indexed by class; only the entries of canonical classes mean anything. The data must
// form a semilattice of finite height, or Rebuild may not end.
class Analysis {
 public:
  virtual ~Analysis() = default;

  // Computes the data of a new class from its only node. `fresh` is one past the previous one.
  virtual void Make(const EGraph& egraph, ClassId fresh, OpId op,
                    absl::Span<const ClassId> children) = 0;

  // Joins the data of `absorbed` into that of `kept`.
  virtual DidMerge Merge(ClassId kept, ClassId absorbed) = 0;

  // The data of a child of this node of class `id` changed. Returns whether that of `id` did too.
  virtual bool Update(const EGraph& /*egraph*/, ClassId /*id*/, OpId /*op*/,
                      absl::Span<const ClassId> /*children*/) {
    return false;
  }

  // Called by Rebuild for each class that is new or whose data changed. May call Add and Union,
  // for example to add the literal of a constant class.
  virtual void Modify(EGraph& /*egraph*/, ClassId /*id*/) {}
};

}  // namespace tautomer::egraph

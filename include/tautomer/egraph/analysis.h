#pragma once

#include <deque>
#include <utility>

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

  // Where the data of a canonical class lies, if the e-graph is to fetch it ahead of its use.
  virtual const void* Address(ClassId /*id*/) const { return nullptr; }
};

// An Analysis that stores one `Data`, which must have ==, for each class.
template <typename Data>
class ClassAnalysis : public Analysis {
 public:
  // The data of a canonical class.
  const Data& operator[](ClassId id) const { return data_[Index(id)]; }

 protected:
  // What one node says about its class. The children are canonical.
  virtual Data Evaluate(OpId op, absl::Span<const ClassId> children) = 0;
  // What is known about a class of which both hold.
  virtual Data Join(const Data& a, const Data& b) = 0;

 private:
  void Make(const EGraph&, ClassId, OpId op, absl::Span<const ClassId> children) final {
    data_.push_back(Evaluate(op, children));
  }

  DidMerge Merge(ClassId kept, ClassId absorbed) final {
    const bool changed = Learn(kept, (*this)[absorbed]);
    return {.kept = changed, .absorbed = (*this)[kept] != (*this)[absorbed]};
  }

  bool Update(const EGraph&, ClassId id, OpId op, absl::Span<const ClassId> children) final {
    return Learn(id, Evaluate(op, children));
  }

  const void* Address(ClassId id) const final { return &data_[Index(id)]; }

  bool Learn(ClassId id, const Data& news) {
    Data joined = Join((*this)[id], news);
    if (joined == (*this)[id]) return false;
    data_[Index(id)] = std::move(joined);
    return true;
  }

  std::deque<Data> data_;  // References to it survive an Add.
};

}  // namespace tautomer::egraph

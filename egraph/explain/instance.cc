#include "egraph/explain/instance.h"

#include <optional>
#include <vector>

#include "egraph/match/machine.h"

namespace tautomer::internal {
namespace {

class Instance {
 public:
  Instance(const RuleBody& rule, const Snapshot& snapshot, const uint32_t* frame, ProofLog& log)
      : snapshot_(snapshot), frame_(frame), log_(log), registers_(rule.action.frame_size) {
    for (const Clause& clause : rule.query->clauses) {
      for (const Atom& atom : clause.atoms) {
        if (registers_[atom.owner].atom == nullptr) registers_[atom.owner].atom = &atom;
      }
    }
    for (const Atom& atom : rule.action.atoms) registers_[atom.owner].atom = &atom;
  }

  ProofLog::TermId TermOf(Register reg) {
    Entry& entry = registers_[reg];
    if (entry.term) return *entry.term;
    // This also ends the recursion in a pattern such as ?x@(f ?x).
    entry.term = log_.term(egraph::ClassId{frame_[reg]});
    if (entry.atom == nullptr) return *entry.term;

    std::vector<ProofLog::TermId> children;
    for (const Operand operand : entry.atom->operands) {
      if (!operand.is_segment) {
        children.push_back(TermOf(operand.reg));
        continue;
      }
      for (const egraph::ClassId id : SegmentAt(snapshot_, frame_, operand.reg)) {
        children.push_back(log_.term(id));
      }
    }
    entry.term = log_.AddVariant(egraph::NodeId{frame_[entry.atom->node]}, children);
    return *entry.term;
  }

 private:
  struct Entry {
    const Atom* atom = nullptr;  // The one that spells out the class in the register.
    std::optional<ProofLog::TermId> term;
  };

  const Snapshot& snapshot_;
  const uint32_t* frame_;
  ProofLog& log_;
  std::vector<Entry> registers_;
};

}  // namespace

void LogInstance(const RuleBody& rule, Action::Equation equation, const Snapshot& snapshot,
                 const uint32_t* frame, ProofLog& log) {
  Instance instance(rule, snapshot, frame, log);
  const ProofLog::TermId left = instance.TermOf(equation.left);
  log.AddRewrite(left, instance.TermOf(equation.right));
}

}  // namespace tautomer::internal

#include "egraph/match/rewriter.h"

#include <algorithm>
#include <optional>

#include "egraph/explain/instance.h"

namespace tautomer::internal {

using egraph::ClassId;

absl::Status MatchRewriter::Apply(Frames frames) {
  if (rule_.has_callbacks()) {
    size_t accepted = 0;
    for (size_t i = 0; i < frames.count; ++i) {
      const bool accept = Accept(frames[i]);
      if (!bindings_.status.ok()) return bindings_.status;
      if (accept && accepted != i) std::copy_n(frames[i], frames.frame_size, frames[accepted]);
      accepted += accept;
    }
    frames.count = accepted;
  }
  for (const Atom& atom : rule_.action.atoms) AddNodes(atom, frames);
  for (const Action::Equation equation : rule_.action.equations) Equate(equation, frames);
  return absl::OkStatus();
}

bool MatchRewriter::Accept(uint32_t* frame) {
  bindings_.frame = frame;
  const egraph::Match match(bindings_);
  if (rule_.condition) return rule_.condition(egraph_, match);
  const std::optional<ClassId> result = rule_.applier(egraph_, match);
  if (result) frame[rule_.action.frame_size - 1] = Index(*result);
  return result.has_value();
}

void MatchRewriter::GatherNodes(const Atom& atom, Frames frames) {
  pending_.resize(frames.count);
  size_t size = 0;
  for (size_t i = 0; i < frames.count; ++i) {
    const uint32_t* frame = frames[i];
    uint32_t arity = atom.operands.size();
    if (atom.is_variadic) {
      for (const Operand operand : atom.operands) {
        if (operand.is_segment) arity += SegmentAt(snapshot_, frame, operand.reg).size() - 1;
      }
    }
    if (children_.size() < size + arity) children_.resize(2 * (size + arity));
    ClassId* const children = children_.data() + size;
    ClassId* next = children;
    for (const Operand operand : atom.operands) {
      if (!operand.is_segment) {
        *next++ = core_.Find(ClassId{frame[operand.reg]});
        continue;
      }
      for (const ClassId id : SegmentAt(snapshot_, frame, operand.reg)) *next++ = core_.Find(id);
    }
    const egraph::OpId op = OpOf(atom, frame);
    pending_[i] = {HashNode(op, {children, arity}), op, arity};
    if (i < 2 * kLead) core_.Prefetch(pending_[i].hash);
    size += arity;
  }
}

// Fetches the slot of a node, and then the node in that slot, some steps before it needs them.
void MatchRewriter::AddNodes(const Atom& atom, Frames frames) {
  GatherNodes(atom, frames);
  const ClassId* children = children_.data();
  for (size_t i = 0; i < frames.count; ++i) {
    if (i + 2 * kLead < frames.count) core_.Prefetch(pending_[i + 2 * kLead].hash);
    if (i + kLead < frames.count) core_.PrefetchCandidate(pending_[i + kLead].hash);
    const auto [hash, op, arity] = pending_[i];
    frames[i][atom.node] = Index(core_.AddCanonical(hash, op, {children, arity}));
    children += arity;
  }
}

void MatchRewriter::Equate(Action::Equation equation, Frames frames) {
  for (size_t i = 0; i < frames.count; ++i) {
    const ClassId left = core_.Find(ClassId{frames[i][equation.left]});
    const ClassId right = core_.Find(ClassId{frames[i][equation.right]});
    if (left == right) continue;
    if (core_.proofs() != nullptr) {
      LogInstance(rule_, equation, snapshot_, frames[i], *core_.proofs());
    }
    core_.Merge(left, right);
  }
}

}  // namespace tautomer::internal

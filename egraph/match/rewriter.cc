#include "egraph/match/rewriter.h"

#include <algorithm>
#include <optional>
#include <utility>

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

// Most nodes have two children, and a loop that knows it is much shorter.
void MatchRewriter::GatherPairs(const Atom& atom, Frames frames) {
  children_.resize(std::max(children_.size(), 2 * frames.count));
  const Register left = atom.operands[0].reg, right = atom.operands[1].reg;
  for (size_t i = 0; i < frames.count; ++i) {
    const uint32_t* frame = frames[i];
    ClassId* const children = &children_[2 * i];
    children[0] = core_.Find(ClassId{frame[left]});
    children[1] = core_.Find(ClassId{frame[right]});
    Announce(pending_[i], OpOf(atom, frame), {children, 2});
  }
}

void MatchRewriter::GatherNodes(const Atom& atom, Frames frames) {
  children_.clear();
  for (size_t i = 0; i < frames.count; ++i) {
    const uint32_t* frame = frames[i];
    const size_t begin = children_.size();
    for (const Operand operand : atom.operands) {
      if (!operand.is_segment) {
        children_.push_back(core_.Find(ClassId{frame[operand.reg]}));
        continue;
      }
      for (const ClassId id : SegmentAt(snapshot_, frame, operand.reg)) {
        children_.push_back(core_.Find(id));
      }
    }
    Announce(pending_[i], OpOf(atom, frame), absl::MakeSpan(children_).subspan(begin));
  }
}

// Fetches the slots of all nodes, then the nodes in those slots, and only then reads them.
void MatchRewriter::AddNodes(const Atom& atom, Frames frames) {
  pending_.resize(frames.count);
  if (!atom.is_variadic && atom.operands.size() == 2) {
    GatherPairs(atom, frames);
  } else {
    GatherNodes(atom, frames);
  }
  const ClassId* next = children_.data();
  for (Pending& node : pending_) {
    node.candidate = core_.FetchCandidate(node.hash);
    if (node.candidate == Hashcons::kNone) {
      for (const ClassId child : absl::MakeSpan(next, node.arity)) core_.PrefetchClass(child);
    }
    next += node.arity;
  }
  next = children_.data();
  for (size_t i = 0; i < frames.count; ++i) {
    const auto [hash, op, arity, candidate] = pending_[i];
    const EGraphCore::Children children(std::exchange(next, next + arity), arity);
    const bool is_known = candidate != Hashcons::kNone && core_.Is(candidate, op, children);
    frames[i][atom.node] = Index(is_known ? candidate : core_.AddCanonical(hash, op, children));
  }
}

void MatchRewriter::Equate(Action::Equation equation, Frames frames) {
  const auto sides = [&](const uint32_t* frame) {
    return std::pair(core_.Find(ClassId{frame[equation.left]}),
                     core_.Find(ClassId{frame[equation.right]}));
  };
  unequal_.clear();
  for (size_t i = 0; i < frames.count; ++i) {
    const auto [left, right] = sides(frames[i]);
    if (left == right) continue;
    core_.PrefetchClass(left);
    core_.PrefetchClass(right);
    unequal_.push_back(frames[i]);
  }
  for (const uint32_t* frame : unequal_) {
    const auto [left, right] = sides(frame);
    core_.PrefetchMerge(left, right);
  }
  for (const uint32_t* frame : unequal_) {
    const auto [left, right] = sides(frame);
    if (left == right) continue;
    if (core_.proofs() != nullptr) LogInstance(rule_, equation, snapshot_, frame, *core_.proofs());
    core_.Merge(left, right);
  }
}

}  // namespace tautomer::internal

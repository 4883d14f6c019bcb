#include "egraph/core.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/container/inlined_vector.h"

namespace tautomer::internal {

using egraph::ClassId;
using egraph::NodeId;

namespace {

absl::InlinedVector<ClassId, 8> Canonical(const UnionFind& sets, absl::Span<const ClassId> ids) {
  absl::InlinedVector<ClassId, 8> roots(ids.begin(), ids.end());
  for (ClassId& id : roots) id = sets.Find(id);
  return roots;
}

}  // namespace

ClassId EGraphCore::Add(OpId op, Children children) {
  const auto roots = Canonical(sets_, children);
  return class_of(AddCanonical(HashNode(op, roots), op, roots));
}

NodeId EGraphCore::LookupNode(OpId op, Children children) const {
  const auto roots = Canonical(sets_, children);
  return hashcons_[Probe(HashNode(op, roots), op, roots)];
}

std::optional<ClassId> EGraphCore::Lookup(OpId op, Children children) const {
  const NodeId node = LookupNode(op, children);
  if (node == Hashcons::kNone) return std::nullopt;
  return class_of(node);
}

NodeId EGraphCore::Create(size_t slot, uint32_t hash, OpId op, Children children) {
  const ClassId fresh = sets_.MakeSet();
  const bool is_wide = children.size() > kInlineArity;
  Node& node = nodes_.Append({.op = op,
                              .arity = static_cast<uint32_t>(children.size()),
                              .live = true,
                              .next_member = Index(fresh),
                              .first_use = kNoUse});
  if (is_wide) node.wide = AllocateWide(children.size());
  for (uint32_t position = 0; position < children.size(); ++position) {
    const ClassId child = children[position];
    Use& first = nodes_[Index(child)].first_use;
    if (is_wide) {
      node.wide[position] = child;
      const Use next = std::exchange(first, kWideUse + wide_uses_.size());
      wide_uses_.push_back({NodeId{Index(fresh)}, next});
    } else {
      node.narrow[position] = child;
      node.next_uses[position] = std::exchange(first, Index(fresh) * kInlineArity + position);
    }
    sets_.AddWeight(child);
  }
  ++class_count_;
  ++version_;
  hashcons_.Insert(slot, hash, NodeId{Index(fresh)});
  if (proofs_ != nullptr) proofs_->AddNode(op, children);
  if (analysis_ != nullptr) {
    analysis_->Make(*owner_, fresh, op, children);
    to_modify_.push_back(fresh);
  }
  return NodeId{Index(fresh)};
}

ClassId* EGraphCore::AllocateWide(size_t arity) {
  if (wide_free_.size() < arity) {
    const size_t size = std::max<size_t>(arity, 4096);
    wide_blocks_.push_back(std::make_unique_for_overwrite<ClassId[]>(size));
    wide_free_ = {wide_blocks_.back().get(), size};
    wide_count_ += size;
  }
  ClassId* const children = wide_free_.data();
  wide_free_.remove_prefix(arity);
  return children;
}

bool EGraphCore::Union(ClassId a, ClassId b) {
  if (Find(a) == Find(b)) return false;
  if (proofs_ != nullptr) proofs_->AddRewrite(proofs_->term(a), proofs_->term(b));
  Merge(Find(a), Find(b));
  return true;
}

void EGraphCore::Merge(ClassId a, ClassId b) {
  const auto [kept, absorbed] = sets_.Link(a, b);
  if (analysis_ != nullptr) MergeData(kept, absorbed);
  MoveUses(kept, absorbed);
  std::swap(nodes_[Index(kept)].next_member, nodes_[Index(absorbed)].next_member);
  --class_count_;
  NoteChange(kept);
  NoteEdit(&Edits::reshaped, absorbed);
}

void EGraphCore::MoveUses(ClassId kept, ClassId absorbed) {
  Use& first = nodes_[Index(kept)].first_use;
  for (Use use = nodes_[Index(absorbed)].first_use; use != kNoUse;) {
    Use& link = NextUse(*this, use);
    const Use next = link;
    Node& parent = nodes_[Index(UserOf(use))];
    if (parent.live) {
      link = std::exchange(first, use);
      if (!parent.stale) stale_.push_back(UserOf(use));
      parent.stale = true;
    }
    use = next;
  }
}

void EGraphCore::MergeData(ClassId kept, ClassId absorbed) {
  const egraph::DidMerge changed = analysis_->Merge(kept, absorbed);
  const auto outdate = [this](NodeId parent) { outdated_.push_back(parent); };
  if (changed.kept) {
    ForEachParent(kept, outdate);
    NoteEdit(&Edits::updated, kept);
  }
  if (changed.absorbed) ForEachParent(absorbed, outdate);
  if (changed.kept || changed.absorbed) to_modify_.push_back(kept);
}

void EGraphCore::NoteChange(ClassId id) {
  ++version_;
  if (change_log_ != nullptr) change_log_->push_back(id);
}

void EGraphCore::NoteEdit(std::vector<ClassId> Edits::* kind, ClassId id) {
  if (edits_ != nullptr && Index(id) < edits_->known_ids) (edits_->*kind).push_back(id);
}

void EGraphCore::Rebuild() {
  while (true) {
    if (!stale_.empty()) {
      repairing_.swap(stale_);
      stale_.clear();
      RepairAll(repairing_);
    } else if (!outdated_.empty()) {
      // Oldest first is close to children first, which saves repeated updates.
      SortUnique(outdated_);
      for (const NodeId node : std::exchange(outdated_, {})) UpdateData(node);
    } else if (!to_modify_.empty()) {
      const ProofLog::Reason reason(proofs(), "analysis");
      for (const ClassId id : std::exchange(to_modify_, {})) analysis_->Modify(*owner_, Find(id));
    } else {
      return;
    }
  }
}

// Goes over a few nodes at a time, first only to fetch what their repair will read.
void EGraphCore::RepairAll(absl::Span<const NodeId> nodes) {
  constexpr size_t kBatchSize = 32;
  std::array<uint32_t, kBatchSize> hashes;
  std::array<NodeId, kBatchSize> twins;
  std::array<std::pair<ClassId, ClassId>, kBatchSize> merges;
  for (size_t begin = 0; begin < nodes.size(); begin += kBatchSize) {
    const absl::Span<const NodeId> batch = nodes.subspan(begin, kBatchSize);
    for (size_t i = 0; i < batch.size(); ++i) {
      const Node& node = nodes_[Index(batch[i])];
      hashes[i] = HashNode(node.op, node.children(), [this](ClassId id) { return Find(id); });
      Prefetch(hashes[i]);
      Prefetch(HashNode(node.op, node.children()));
      sets_.Prefetch(ClassId{Index(batch[i])});
    }
    for (size_t i = 0; i < batch.size(); ++i) twins[i] = FetchCandidate(hashes[i]);
    size_t merge_count = 0;
    for (size_t i = 0; i < batch.size(); ++i) {
      if (twins[i] == Hashcons::kNone) continue;
      const ClassId own = class_of(batch[i]), other = class_of(twins[i]);
      if (own == other) continue;
      PrefetchClass(own);
      PrefetchClass(other);
      merges[merge_count++] = {own, other};
    }
    for (const auto& [own, other] : absl::MakeSpan(merges).first(merge_count)) {
      PrefetchMerge(own, other);
    }
    for (const NodeId node : batch) Repair(node);
  }
}

// Files the node under its canonical children, and merges it with the node already there, if any.
void EGraphCore::Repair(NodeId id) {
  Node& node = nodes_[Index(id)];
  node.stale = false;
  if (!node.live) return;
  const absl::Span<ClassId> children = node.children();
  hashcons_.Erase(HashNode(node.op, children), id);
  for (ClassId& child : children) child = Find(child);
  NoteEdit(&Edits::reshaped, ClassId{Index(id)});

  const uint32_t hash = HashNode(node.op, children);
  const size_t slot = Probe(hash, node.op, children);
  const NodeId twin = hashcons_[slot];
  if (twin == Hashcons::kNone) {
    hashcons_.Insert(slot, hash, id);
    return;
  }
  hashcons_[slot] = std::min(id, twin);
  nodes_[Index(std::max(id, twin))].live = false;
  const ClassId own = class_of(id), other = class_of(twin);
  if (own == other) return;
  if (proofs_ != nullptr) proofs_->AddCongruence(proofs_->term(id), proofs_->term(twin));
  Merge(own, other);
}

// A dead node needs no update: its twin had the newer data already, or waits for it too.
void EGraphCore::UpdateData(NodeId node) {
  const ClassId id = class_of(node);
  if (!is_live(node) || !analysis_->Update(*owner_, id, op(node), children(node))) return;
  ForEachParent(id, [this](NodeId parent) { outdated_.push_back(parent); });
  to_modify_.push_back(id);
  NoteChange(id);
  NoteEdit(&Edits::updated, id);
}

std::vector<ClassId> EGraphCore::classes() const {
  std::vector<ClassId> roots;
  roots.reserve(class_count_);
  for (uint32_t index = 0; index < id_limit(); ++index) {
    if (sets_.IsRoot(ClassId{index})) roots.push_back(ClassId{index});
  }
  return roots;
}

size_t EGraphCore::memory_bytes() const {
  return id_limit() * (sizeof(Node) + sizeof(ClassId)) + wide_uses_.size() * sizeof(WideUse) +
         wide_count_ * sizeof(ClassId) + hashcons_.memory_bytes() +
         (proofs_ != nullptr ? proofs_->memory_bytes() : 0);
}

bool EGraphCore::IsRebuilt() const {
  size_t members = 0;
  bool canonical = true;
  for (const ClassId id : classes()) {
    ForEachMember(id, [&](NodeId node) {
      ++members;
      for (const ClassId child : children(node)) canonical &= sets_.IsRoot(child);
      canonical &= Lookup(op(node), children(node)) == id;
    });
  }
  return canonical && members == node_count();
}

}  // namespace tautomer::internal

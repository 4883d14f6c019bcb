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
  Node node{.op = op, .arity = static_cast<uint32_t>(children.size()), .live = true};
  if (children.size() > kInlineArity) node.wide = AllocateWide(children.size());
  std::ranges::copy(children, node.children().begin());
  nodes_.push_back(node);
  links_.push_back({.next_member = Index(fresh), .first_use = kNoUse, .weight = 1});
  for (const ClassId child : children) {
    Links& links = links_[Index(child)];
    uses_.push_back({NodeId{Index(fresh)}, links.first_use});
    links.first_use = uses_.size() - 1;
    ++links.weight;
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
  auto [kept, absorbed] = std::pair<ClassId, ClassId>(std::minmax(a, b));
  if (links_[Index(kept)].weight < links_[Index(absorbed)].weight) std::swap(kept, absorbed);

  sets_.Link(kept, absorbed);
  if (analysis_ != nullptr) MergeData(kept, absorbed);
  MoveUses(kept, absorbed);
  std::swap(links_[Index(kept)].next_member, links_[Index(absorbed)].next_member);
  links_[Index(kept)].weight += links_[Index(absorbed)].weight;
  --class_count_;
  NoteChange(kept);
  NoteEdit(&Edits::reshaped, absorbed);
}

void EGraphCore::MoveUses(ClassId kept, ClassId absorbed) {
  uint32_t& first = links_[Index(kept)].first_use;
  for (uint32_t at = links_[Index(absorbed)].first_use; at != kNoUse;) {
    Use& use = uses_[at];
    const uint32_t next = use.next;
    Node& parent = nodes_[Index(use.node)];
    if (parent.live) {
      use.next = std::exchange(first, at);
      if (!parent.stale) stale_.push_back(use.node);
      parent.stale = true;
    }
    at = next;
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
  for (size_t begin = 0; begin < nodes.size(); begin += kBatchSize) {
    const absl::Span<const NodeId> batch = nodes.subspan(begin, kBatchSize);
    for (size_t i = 0; i < batch.size(); ++i) {
      const Node& node = nodes_[Index(batch[i])];
      hashes[i] = HashNode(node.op, node.children(), [this](ClassId id) { return Find(id); });
      Prefetch(hashes[i]);
      Prefetch(HashNode(node.op, node.children()));
      sets_.Prefetch(ClassId{Index(batch[i])});
      __builtin_prefetch(&links_[Index(batch[i])]);
    }
    for (size_t i = 0; i < batch.size(); ++i) PrefetchCandidate(hashes[i]);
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
  return id_limit() * (sizeof(Node) + sizeof(Links) + sizeof(ClassId)) +
         uses_.size() * sizeof(Use) + wide_count_ * sizeof(ClassId) + hashcons_.memory_bytes() +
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

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "egraph/explain/proof_log.h"
#include "egraph/hashcons.h"
#include "egraph/stable_vector.h"
#include "egraph/unionfind.h"
#include "tautomer/egraph/analysis.h"
#include "tautomer/egraph/egraph.h"

namespace tautomer::internal {

// What has happened to the ids below `known_ids`, for a copy of the e-graph to catch up with.
struct Edits {
  uint32_t known_ids = 0;
  std::vector<egraph::ClassId> reshaped;  // Merged into another, or its node has other children.
  std::vector<egraph::ClassId> updated;   // Has other analysis data.
};

// The storage and algorithms behind EGraph, which the runner and the matcher use directly.
//
// Every node founds a class with the same index, so a node needs no class field: its class is the
// root of that index in the union-find. Members and parents are lists threaded through the nodes,
// so nothing is allocated per class, a merge is a splice, and a node takes half a cache line.
class EGraphCore {
 public:
  using ClassId = egraph::ClassId;
  using NodeId = egraph::NodeId;
  using OpId = egraph::OpId;
  using Children = absl::Span<const ClassId>;

  EGraphCore(egraph::EGraph* owner, egraph::Analysis* analysis, egraph::Explanations explanations)
      : owner_(owner), analysis_(analysis) {
    if (explanations == egraph::Explanations::kOn) proofs_ = std::make_unique<ProofLog>();
  }

  static EGraphCore& Of(egraph::EGraph& egraph) { return *egraph.core_; }
  static const EGraphCore& Of(const egraph::EGraph& egraph) { return *egraph.core_; }
  void set_owner(egraph::EGraph* owner) { owner_ = owner; }

  ClassId Add(OpId op, Children children);
  std::optional<ClassId> Lookup(OpId op, Children children) const;
  ClassId Find(ClassId id) const { return sets_.Find(id); }
  bool Union(ClassId a, ClassId b);
  void Rebuild();

  // Add in parts, for callers that overlap the cache misses of many nodes. The children must be
  // canonical, and `hash` their HashNode.
  void Prefetch(uint32_t hash) const { hashcons_.Prefetch(hash); }
  // Fetches the node that probably has that hash, and returns it, or else Hashcons::kNone.
  NodeId FetchCandidate(uint32_t hash) const {
    const NodeId node = hashcons_[hashcons_.Probe(hash, [](NodeId) { return true; })];
    if (node != Hashcons::kNone) {
      internal::Prefetch(&nodes_[Index(node)]);
      sets_.Prefetch(ClassId{Index(node)});
    }
    return node;
  }
  void PrefetchClass(ClassId id) const {
    internal::Prefetch(&nodes_[Index(id)]);
    if (analysis_ != nullptr) internal::Prefetch(analysis_->Address(id));
  }
  // Fetches the first parent that a merge of these canonical classes would move.
  void PrefetchMerge(ClassId a, ClassId b) const {
    const Use use = nodes_[Index(weight(a) < weight(b) ? a : b)].first_use;
    if (use < kWideUse) internal::Prefetch(&nodes_[Index(UserOf(use))]);
  }
  bool Is(NodeId id, OpId op, Children children) const {
    const Node& node = nodes_[Index(id)];
    if (node.op != op || node.arity != children.size()) return false;
    if (node.arity == 2) return node.narrow[0] == children[0] && node.narrow[1] == children[1];
    return node.children() == children;
  }
  NodeId AddCanonical(uint32_t hash, OpId op, Children children) {
    const size_t slot = Probe(hash, op, children);
    return hashcons_[slot] != Hashcons::kNone ? hashcons_[slot] : Create(slot, hash, op, children);
  }
  // Like Lookup, but returns the node, or Hashcons::kNone.
  NodeId LookupNode(OpId op, Children children) const;

  // Union of two different canonical classes, for a caller that has logged the reason.
  void Merge(ClassId a, ClassId b);

  // Null unless explanations are on.
  ProofLog* proofs() { return proofs_.get(); }
  const ProofLog* proofs() const { return proofs_.get(); }

  OpId op(NodeId node) const { return nodes_[Index(node)].op; }
  Children children(NodeId node) const { return nodes_[Index(node)].children(); }
  ClassId class_of(NodeId node) const { return Find(ClassId{Index(node)}); }
  // False once an older node has turned out to be identical.
  bool is_live(NodeId node) const { return nodes_[Index(node)].live; }

  template <typename Visit>
  void ForEachMember(ClassId root, Visit visit) const {
    uint32_t at = Index(root);
    do {
      if (nodes_[at].live) visit(NodeId{at});
      at = nodes_[at].next_member;
    } while (at != Index(root));
  }

  // Visits a node once for each of its children that is in the class.
  template <typename Visit>
  void ForEachParent(ClassId root, Visit visit) const {
    for (Use use = nodes_[Index(root)].first_use; use != kNoUse; use = NextUse(*this, use)) {
      if (is_live(UserOf(use))) visit(UserOf(use));
    }
  }

  // How many members and parents a canonical class has had: the work of visiting them.
  uint32_t weight(ClassId root) const { return sets_.weight(root); }

  std::vector<ClassId> classes() const;
  size_t node_count() const { return hashcons_.size(); }
  size_t class_count() const { return class_count_; }
  size_t id_limit() const { return nodes_.size(); }
  size_t memory_bytes() const;

  // Grows with every new node, merge and change of analysis data.
  uint64_t version() const { return version_; }

  // While set, receives each class that is merged or gets new analysis data.
  void set_change_log(std::vector<ClassId>* log) { change_log_ = log; }
  void set_edits(Edits* edits) { edits_ = edits; }

  // Whether the e-graph is canonical and closed under congruence. Reads all of it.
  bool IsRebuilt() const;

 private:
  static constexpr size_t kInlineArity = 2;

  // One child of one node: node * kInlineArity + position, or kWideUse + a place in `wide_uses_`.
  using Use = uint32_t;
  static constexpr Use kWideUse = Use{1} << 31;
  static constexpr Use kNoUse = ~Use{0};

  struct Node {
    OpId op;
    uint32_t arity : 30;
    uint32_t live : 1;
    uint32_t stale : 1;  // Waits in `stale_`.
    union {
      ClassId narrow[kInlineArity];
      ClassId* wide;
    };
    Use next_uses[kInlineArity];  // Of the classes in `narrow`.
    uint32_t next_member;         // The members of a class form a ring.
    Use first_use;                // Of the class that it founded, while that is canonical.

    absl::Span<ClassId> children() { return {arity <= kInlineArity ? narrow : wide, arity}; }
    Children children() const { return {arity <= kInlineArity ? narrow : wide, arity}; }
  };

  struct WideUse {
    NodeId node;
    Use next;
  };

  NodeId UserOf(Use use) const {
    return use < kWideUse ? static_cast<NodeId>(use / kInlineArity)
                          : wide_uses_[use - kWideUse].node;
  }
  template <typename Self>
  static auto NextUse(Self& self, Use use) -> decltype((self.wide_uses_[0].next)) {
    return use < kWideUse ? self.nodes_[use / kInlineArity].next_uses[use % kInlineArity]
                          : self.wide_uses_[use - kWideUse].next;
  }

  size_t Probe(uint32_t hash, OpId op, Children children) const {
    return hashcons_.Probe(hash, [&](NodeId id) { return Is(id, op, children); });
  }

  NodeId Create(size_t slot, uint32_t hash, OpId op, Children children);
  ClassId* AllocateWide(size_t arity);
  void MoveUses(ClassId kept, ClassId absorbed);
  void MergeData(ClassId kept, ClassId absorbed);
  void NoteChange(ClassId id);
  void NoteEdit(std::vector<ClassId> Edits::* kind, ClassId id);
  void RepairAll(absl::Span<const NodeId> nodes);
  void Repair(NodeId id);
  void UpdateData(NodeId node);

  egraph::EGraph* owner_;
  egraph::Analysis* analysis_;

  StableVector<Node> nodes_;
  UnionFind sets_;
  Hashcons hashcons_;
  size_t class_count_ = 0;
  uint64_t version_ = 0;
  std::vector<ClassId>* change_log_ = nullptr;
  Edits* edits_ = nullptr;
  std::unique_ptr<ProofLog> proofs_;

  // For nodes with more than kInlineArity children.
  std::vector<WideUse> wide_uses_;
  std::vector<std::unique_ptr<ClassId[]>> wide_blocks_;
  absl::Span<ClassId> wide_free_;
  size_t wide_count_ = 0;

  // The work that Rebuild has to do.
  std::vector<NodeId> stale_;       // A child is no longer canonical.
  std::vector<NodeId> repairing_;   // The former `stale_`.
  std::vector<NodeId> outdated_;    // The data of a child changed.
  std::vector<ClassId> to_modify_;  // The class is new, or its data changed.
};

// Sorts `ids` and drops repeats.
template <typename Ids>
void SortUnique(Ids& ids) {
  std::sort(ids.begin(), ids.end());
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
}

}  // namespace tautomer::internal

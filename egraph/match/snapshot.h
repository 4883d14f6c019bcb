#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "egraph/core.h"
#include "tautomer/egraph/pattern.h"

namespace tautomer::internal {

// Counts the updates of a Snapshot, from 1.
using Epoch = uint32_t;

// A copy of a rebuilt e-graph, sorted for matching. Matches are applied to the e-graph as they are
// found here, so they are never stored. Each node carries the epoch in which it last changed, which
// lets a search skip the matches that it has seen.
class Snapshot {
 public:
  using ClassId = egraph::ClassId;
  using OpId = egraph::OpId;

  // The nodes of one class that have one operator and arity, by ascending children.
  struct Group {
    OpId op;
    uint32_t arity;
    uint32_t size;
    uint32_t first_row;
    uint32_t first_child;
    Epoch epoch;  // That of its newest row.
  };

  struct Row {
    egraph::NodeId node;
    Epoch epoch;
  };

  // Which classes a search starts from.
  enum class Scope {
    kAll,
    kRecent,  // Those within `reach` of a node that changed in the last update.
  };

  // `reach` is the depth of the deepest pattern.
  Snapshot(const EGraphCore& core, uint32_t reach, egraph::Kinds kinds = nullptr)
      : core_(core), reach_(reach), kinds_(std::move(kinds)) {}

  const egraph::Kinds& kinds() const { return kinds_; }

  // Copies the classes that are new or edited, and resets `edits`. A node also counts as changed if
  // its class or a child is among `edits.updated`. Searches may then use kRecent, and `widest`.
  void Update(Edits& edits, Scope widest);
  Epoch epoch() const { return epoch_; }

  // Ascending: the classes in scope that have a node with that operator or kind, or all of them.
  absl::Span<const ClassId> Roots(Scope scope, std::optional<OpId> op) const;

  // A class of kRecent is at least so many parents above a change.
  uint32_t Distance(ClassId id) const {
    return is_changed_[Index(id)] ? distances_[Index(id)] : depth_;
  }
  // Whether any node has had that operator or kind.
  bool Has(OpId op) const { return ops_.contains(op); }

  // By ascending operator and arity.
  absl::Span<const Group> groups(ClassId id) const { return store_.GroupsOf(extents_[Index(id)]); }
  absl::Span<const Group> groups(ClassId id, OpId op) const {
    const absl::Span<const Group> all = groups(id);
    const Group* begin = all.begin();
    if (all.size() > 8) begin = std::ranges::lower_bound(all, op, {}, &Group::op);
    while (begin != all.end() && begin->op < op) ++begin;
    const Group* end = begin;
    while (end != all.end() && end->op == op) ++end;
    return {begin, static_cast<size_t>(end - begin)};
  }

  absl::Span<const Row> rows(const Group& group) const {
    return {store_.rows.data() + group.first_row, group.size};
  }
  // The children of all rows, one after the other.
  const ClassId* children() const { return store_.children.data(); }

  size_t memory_bytes() const;

 private:
  struct Extent {
    uint32_t first_group = 0;
    uint32_t size = 0;
  };

  // A class is copied to the end, and its former copy stays until Compact.
  struct Store {
    absl::Span<const Group> GroupsOf(Extent extent) const {
      return {groups.data() + extent.first_group, extent.size};
    }
    absl::Span<const ClassId> ChildrenOf(const Group& group, uint32_t row) const {
      return {children.data() + group.first_child + row * group.arity, group.arity};
    }

    std::vector<Group> groups;
    std::vector<Row> rows;
    std::vector<ClassId> children;
  };

  struct RootIndex {
    std::vector<ClassId> classes;
    absl::flat_hash_map<OpId, std::vector<ClassId>> by_op;
  };

  // A node with the start of its sort key.
  struct Member {
    uint64_t op_and_arity;
    uint64_t first_children;
    egraph::NodeId node;
  };

  void MarkChanged(ClassId id);
  bool IsLargePart(absl::Span<const ClassId> classes) const;
  void CopyChangedClasses();
  void CopyClass(ClassId id, absl::Span<const egraph::NodeId> nodes);
  void SortMembers(absl::Span<const egraph::NodeId> nodes);
  void KeepEpochs(ClassId id, Extent before);
  void KeepEpochs(const Group& before, Group& after);
  void Compact();
  std::vector<ClassId> RecentClasses();
  RootIndex IndexRoots(std::vector<ClassId> classes) const;

  const EGraphCore& core_;
  uint32_t reach_;
  egraph::Kinds kinds_;
  Epoch epoch_ = 0;
  Store store_;

  // By class.
  std::vector<Extent> extents_;
  std::vector<bool> is_changed_;
  std::vector<bool> is_updated_;
  std::vector<uint32_t> distances_;

  std::vector<ClassId> changed_;  // In the last update.
  uint32_t depth_ = 0;            // How far above those the search for parents has come.
  absl::flat_hash_set<OpId> ops_;
  RootIndex recent_roots_;
  std::optional<RootIndex> all_roots_;  // If asked for, and not the same.
  std::vector<Member> members_;
};

}  // namespace tautomer::internal

#include "egraph/match/snapshot.h"

#include <tuple>
#include <utility>

#include "egraph/jagged.h"

namespace tautomer::internal {

using egraph::ClassId;
using egraph::NodeId;

void Snapshot::Update(Edits& edits, Scope widest) {
  ++epoch_;
  for (const ClassId id : changed_) is_changed_[Index(id)] = false;
  changed_.clear();
  extents_.resize(core_.id_limit());
  is_changed_.resize(core_.id_limit());
  is_updated_.resize(core_.id_limit());
  distances_.resize(core_.id_limit());
  depth_ = 0;

  for (uint32_t id = edits.known_ids; id < core_.id_limit(); ++id) MarkChanged(ClassId{id});
  for (const ClassId id : edits.reshaped) MarkChanged(id);
  for (const ClassId id : edits.updated) {
    // All that concerns a class that is no longer canonical has changed anyway.
    if (core_.Find(id) != id || is_updated_[Index(id)]) continue;
    is_updated_[Index(id)] = true;
    MarkChanged(id);
    core_.ForEachParent(id, [this](NodeId parent) { MarkChanged(core_.class_of(parent)); });
  }
  CopyChangedClasses();
  if (store_.rows.size() > 2 * core_.node_count()) Compact();
  recent_roots_ = IndexRoots(RecentClasses());
  for (const auto& [op, classes] : recent_roots_.by_op) ops_.insert(op);
  all_roots_.reset();
  if (widest == Scope::kAll && recent_roots_.classes.size() < core_.class_count()) {
    all_roots_ = IndexRoots(core_.classes());
  }

  for (const ClassId id : edits.updated) is_updated_[Index(id)] = false;
  edits = {.known_ids = static_cast<uint32_t>(core_.id_limit())};
}

void Snapshot::MarkChanged(ClassId id) {
  id = core_.Find(id);
  if (is_changed_[Index(id)]) return;
  changed_.push_back(id);
  is_changed_[Index(id)] = true;
  distances_[Index(id)] = depth_;
}

// Following the ring of a class misses the cache at each step, dead nodes included. So where much
// has changed, one pass over all nodes is faster.
void Snapshot::CopyChangedClasses() {
  if (!IsLargePart(changed_)) {
    std::ranges::sort(changed_);
    std::vector<NodeId> nodes;
    for (const ClassId id : changed_) {
      nodes.clear();
      core_.ForEachMember(id, [&](NodeId node) { nodes.push_back(node); });
      CopyClass(id, nodes);
    }
    return;
  }
  const auto members = Jagged<NodeId>::Group(core_.id_limit(), [this](auto emit) {
    for (uint32_t node = 0; node < core_.id_limit(); ++node) {
      if (!core_.is_live(NodeId{node})) continue;
      const uint32_t owner = Index(core_.class_of(NodeId{node}));
      if (is_changed_[owner]) emit(owner, NodeId{node});
    }
  });
  for (uint32_t id = 0; id < core_.id_limit(); ++id) {
    if (is_changed_[id]) CopyClass(ClassId{id}, members[id]);
  }
}

bool Snapshot::IsLargePart(absl::Span<const ClassId> classes) const {
  size_t weight = 0;
  for (const ClassId id : classes) weight += core_.weight(id);
  return weight > core_.id_limit() / 2;
}

void Snapshot::CopyClass(ClassId id, absl::Span<const NodeId> nodes) {
  SortMembers(nodes);
  Extent extent{.first_group = static_cast<uint32_t>(store_.groups.size())};
  for (size_t i = 0; i < members_.size(); ++i) {
    const NodeId node = members_[i].node;
    const absl::Span<const ClassId> children = core_.children(node);
    if (i == 0 || members_[i].op_and_arity != members_[i - 1].op_and_arity) {
      store_.groups.push_back({.op = core_.op(node),
                               .arity = static_cast<uint32_t>(children.size()),
                               .first_row = static_cast<uint32_t>(store_.rows.size()),
                               .first_child = static_cast<uint32_t>(store_.children.size()),
                               .epoch = epoch_});
      ++extent.size;
    }
    ++store_.groups.back().size;
    store_.rows.push_back({node, epoch_});
    for (const ClassId child : children) store_.children.push_back(child);
  }
  KeepEpochs(id, std::exchange(extents_[Index(id)], extent));
}

void Snapshot::SortMembers(absl::Span<const NodeId> nodes) {
  members_.clear();
  for (const NodeId node : nodes) {
    const absl::Span<const ClassId> children = core_.children(node);
    const auto child = [&](size_t i) { return i < children.size() ? Index(children[i]) : 0; };
    members_.push_back({.op_and_arity = uint64_t{Index(core_.op(node))} << 32 | children.size(),
                        .first_children = uint64_t{child(0)} << 32 | child(1),
                        .node = node});
  }
  std::ranges::sort(members_, [this](const Member& a, const Member& b) {
    if (a.op_and_arity != b.op_and_arity) return a.op_and_arity < b.op_and_arity;
    if (a.first_children != b.first_children) return a.first_children < b.first_children;
    return core_.children(a.node) < core_.children(b.node);
  });
}

// Gives the rows that the former copy of the class had too their former epochs.
void Snapshot::KeepEpochs(ClassId id, Extent before) {
  if (is_updated_[Index(id)]) return;
  const Extent after = extents_[Index(id)];
  const auto key = [](const Group& group) { return std::pair(group.op, group.arity); };
  for (uint32_t i = 0, j = 0; i < before.size && j < after.size;) {
    const Group& old_group = store_.groups[before.first_group + i];
    Group& new_group = store_.groups[after.first_group + j];
    if (key(old_group) == key(new_group)) KeepEpochs(old_group, new_group);
    ++(key(old_group) < key(new_group) ? i : j);
  }
}

void Snapshot::KeepEpochs(const Group& before, Group& after) {
  const auto is_updated = [this](ClassId id) { return is_updated_[Index(id)]; };
  after.epoch = 0;
  for (uint32_t i = 0, j = 0; j < after.size; ++j) {
    const absl::Span<const ClassId> children = store_.ChildrenOf(after, j);
    while (i < before.size && store_.ChildrenOf(before, i) < children) ++i;
    Epoch& epoch = store_.rows[after.first_row + j].epoch;
    if (i < before.size && store_.ChildrenOf(before, i) == children &&
        std::ranges::none_of(children, is_updated)) {
      epoch = rows(before)[i].epoch;
    }
    after.epoch = std::max(after.epoch, epoch);
  }
}

void Snapshot::Compact() {
  const Store old = std::exchange(store_, {});
  for (const ClassId id : core_.classes()) {
    Extent& extent = extents_[Index(id)];
    const absl::Span<const Group> groups = old.GroupsOf(extent);
    extent.first_group = store_.groups.size();
    for (Group group : groups) {
      const Row* rows = old.rows.data() + std::exchange(group.first_row, store_.rows.size());
      const ClassId* children =
          old.children.data() + std::exchange(group.first_child, store_.children.size());
      store_.groups.push_back(group);
      store_.rows.insert(store_.rows.end(), rows, rows + group.size);
      store_.children.insert(store_.children.end(), children, children + group.size * group.arity);
    }
  }
}

absl::Span<const ClassId> Snapshot::Roots(Scope scope, std::optional<OpId> op) const {
  const RootIndex& roots = scope == Scope::kAll && all_roots_ ? *all_roots_ : recent_roots_;
  if (!op) return roots.classes;
  const auto found = roots.by_op.find(*op);
  if (found == roots.by_op.end()) return {};
  return found->second;
}

std::vector<ClassId> Snapshot::RecentClasses() {
  size_t next = 0;
  for (depth_ = 1; depth_ < reach_; ++depth_) {
    // Trying the other classes is then cheaper than ruling them out.
    if (IsLargePart(changed_)) return core_.classes();
    for (const size_t end = changed_.size(); next < end; ++next) {
      core_.ForEachParent(changed_[next],
                          [this](NodeId parent) { MarkChanged(core_.class_of(parent)); });
    }
  }
  std::ranges::sort(changed_);
  return changed_;
}

Snapshot::RootIndex Snapshot::IndexRoots(std::vector<ClassId> classes) const {
  RootIndex roots{.classes = std::move(classes)};
  for (const ClassId id : roots.classes) {
    for (const Group& group : groups(id)) {
      for (const OpId op : kinds_ ? kinds_(group.op) : absl::MakeConstSpan(&group.op, 1)) {
        std::vector<ClassId>& with_op = roots.by_op[op];
        if (with_op.empty() || with_op.back() != id) with_op.push_back(id);
      }
    }
  }
  return roots;
}

size_t Snapshot::memory_bytes() const {
  return store_.groups.size() * sizeof(Group) + store_.rows.size() * sizeof(Row) +
         store_.children.size() * sizeof(ClassId) + extents_.size() * sizeof(Extent);
}

}  // namespace tautomer::internal

#include "tautomer/egraph/egraph.h"

#include <algorithm>
#include <utility>

#include "egraph/core.h"
#include "egraph/term_nodes.h"

namespace tautomer::egraph {

EGraph::EGraph(Analysis* analysis, Explanations explanations)
    : core_(std::make_unique<internal::EGraphCore>(this, analysis, explanations)) {}

EGraph::EGraph(EGraph&& other) noexcept { *this = std::move(other); }

EGraph& EGraph::operator=(EGraph&& other) noexcept {
  core_ = std::move(other.core_);
  if (core_ != nullptr) core_->set_owner(this);
  return *this;
}

EGraph::~EGraph() = default;

ClassId EGraph::Add(OpId op, absl::Span<const ClassId> children) {
  return core_->Add(op, children);
}

std::optional<ClassId> EGraph::Lookup(OpId op, absl::Span<const ClassId> children) const {
  return core_->Lookup(op, children);
}

ClassId EGraph::Add(const Term& term) {
  const auto add = [this](OpId op, absl::Span<const ClassId> children) {
    return std::optional(Add(op, children));
  };
  return *internal::FoldTerm<ClassId>(term, add);
}

std::optional<ClassId> EGraph::Lookup(const Term& term) const {
  return internal::FoldTerm<ClassId>(
      term, [this](OpId op, absl::Span<const ClassId> children) { return Lookup(op, children); });
}

ClassId EGraph::Find(ClassId id) const { return core_->Find(id); }
bool EGraph::Union(ClassId a, ClassId b) { return core_->Union(a, b); }
void EGraph::Rebuild() { core_->Rebuild(); }

OpId EGraph::op(NodeId node) const { return core_->op(node); }
absl::Span<const ClassId> EGraph::children(NodeId node) const { return core_->children(node); }
ClassId EGraph::class_of(NodeId node) const { return core_->class_of(node); }

NodeList EGraph::nodes(ClassId id) const {
  NodeList members;
  core_->ForEachMember(Find(id), [&](NodeId node) { members.push_back(node); });
  std::sort(members.begin(), members.end());
  return members;
}

NodeList EGraph::parents(ClassId id) const {
  NodeList users;
  core_->ForEachParent(Find(id), [&](NodeId node) { users.push_back(node); });
  internal::SortUnique(users);
  return users;
}

std::vector<ClassId> EGraph::classes() const { return core_->classes(); }
size_t EGraph::node_count() const { return core_->node_count(); }
size_t EGraph::class_count() const { return core_->class_count(); }
size_t EGraph::class_id_limit() const { return core_->id_limit(); }
size_t EGraph::memory_bytes() const { return core_->memory_bytes(); }

}  // namespace tautomer::egraph

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "tautomer/egraph/id.h"
#include "tautomer/egraph/term.h"

namespace tautomer::internal {

// Why the members of each class are equal: concrete terms, and edges between them that form one
// tree for each class. Every node of the e-graph has a term, made of those of its first children.
class ProofLog {
 public:
  // A position in terms().
  using TermId = uint32_t;

  // Stands for a reason in an edge between terms whose children were equal before.
  static constexpr uint32_t kCongruence = ~uint32_t{0};

  struct Edge {
    TermId from;
    TermId to;
    uint32_t reason;
  };

  // Names the rewrites that are logged while it lives. Does nothing without a log.
  class Reason {
   public:
    Reason(ProofLog* log, absl::string_view name) : log_(log) {
      if (log_ == nullptr) return;
      outer_ = log_->reason_;
      log_->reason_ = Index(log_->reasons_.Intern(name));
    }
    Reason(const Reason&) = delete;
    Reason& operator=(const Reason&) = delete;
    ~Reason() {
      if (log_ != nullptr) log_->reason_ = outer_;
    }

   private:
    ProofLog* log_;
    uint32_t outer_ = 0;
  };

  // Gives the next node of the e-graph its term.
  void AddNode(egraph::OpId op, absl::Span<const egraph::ClassId> children);
  // Returns a term like that of `node`, with other terms from the classes of its children.
  TermId AddVariant(egraph::NodeId node, absl::Span<const TermId> children);

  // The terms must be in different classes, which the caller then merges.
  void AddRewrite(TermId from, TermId to) { edges_.push_back({from, to, reason_}); }
  void AddCongruence(TermId a, TermId b) { edges_.push_back({a, b, kCongruence}); }

  TermId term(egraph::NodeId node) const { return node_terms_[Index(node)]; }
  TermId term(egraph::ClassId id) const { return node_terms_[Index(id)]; }
  const egraph::Term& terms() const { return terms_; }
  absl::Span<const Edge> edges() const { return edges_; }
  std::string name(uint32_t reason) const { return reasons_.name(egraph::OpId{reason}); }

  size_t memory_bytes() const;

 private:
  egraph::Term terms_;
  std::vector<TermId> node_terms_;
  std::vector<Edge> edges_;
  egraph::SymbolTable reasons_ = {"given"};
  uint32_t reason_ = 0;
  size_t child_count_ = 0;
};

}  // namespace tautomer::internal

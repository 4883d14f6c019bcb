// The tensor e-graph, as rules see it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "cost/cost_model.h"
#include "rewrites/facts.h"
#include "rewrites/language.h"
#include "rewrites/trace.h"
#include "rewrites/union_checker.h"
#include "tautomer/egraph/egraph.h"

namespace tautomer::internal {

using Classes = absl::InlinedVector<ClassId, 4>;

using RuleSet = std::set<absl::string_view>;

// Where an e-node comes from.
struct Provenance {
  // The index of the graph's node that it is, or descends from.
  uint32_t node = 0;
  // That node's call; for a part of a split, the slice.
  const Call* exemplar = nullptr;
  // It is that node.
  bool lifted = false;
  // It is another e-node in another layout, so whatever layouts it could take, that one takes.
  bool relaid = false;
  // How many other nodes it has changed places with.
  uint8_t crossings = 0;
  // For a conversion: one past the last of the graph's nodes that it has sunk through.
  uint32_t sunk_to = 0;
  // How many equations, one on top of the other, have made it.
  uint8_t generation = 0;
  // Their names, if there are any.
  const RuleSet* equations = nullptr;
};

// An e-node.
struct Term {
  NodeId id;
  ClassId result;
  OpId op_id;
  const Operator& op;
  absl::Span<const ClassId> operands;
  Provenance from;

  const Call& call() const { return op.call; }
  // Operands first, then the result.
  ClassId tensor(size_t i) const { return i < operands.size() ? operands[i] : result; }
};

class Rewriter {
 public:
  Rewriter(const CostModel& model, int max_layouts, bool check_unions);

  const CostModel& model() const { return model_; }
  Language& language() { return language_; }
  egraph::EGraph& egraph() { return egraph_; }
  const Constants& constants() const { return facts_.constants(); }

  // Reading. Classes need not be canonical.
  ClassId Find(ClassId id) const { return egraph_.Find(id); }
  bool Same(ClassId a, ClassId b) const { return Find(a) == Find(b); }
  bool Same(absl::Span<const ClassId> a, absl::Span<const ClassId> b) const;
  Term term(NodeId id) const;
  const ClassFacts& facts(ClassId id) const { return facts_[Find(id)]; }
  // The class's element type, encoding and count, under some shape.
  const Type& elements(ClassId id) const { return language_[facts(id).maker].call.result(); }
  // The nodes of a class that apply the operator `name`, oldest first.
  std::vector<Term> Terms(ClassId id, absl::string_view name) const;
  // Whether it is a constant or a dequantized one.
  bool IsWeight(ClassId id) const {
    return facts(id).recipe && constants().state(*facts(id).recipe) != Folded::State::kTooLarge;
  }
  // Whether the input has several readers of the constant, or of one that it is made from.
  bool IsSharedWeight(ClassId id) const;
  // Whether the operands after the first are stored, and changed copies would take their place.
  bool HasOwnWeights(const Term& term) const;
  // The data of a weight, as a vector.
  std::optional<std::vector<double>> Values(ClassId id) const;

  // Adding. A new node descends from `like`.
  ClassId AddNode(OpId op, absl::Span<const ClassId> operands, const Provenance& from);
  ClassId Add(const Term& like, const Call& call, absl::Span<const ClassId> operands);
  ClassId AddConstant(const Provenance& from, const Type& type,
                      std::shared_ptr<const TensorLoader> data);
  // The class of `move(id)`.
  ClassId Moved(const Term& like, ClassId id, OpId move);
  // Whether Moved would stay within the cap on layouts. A refusal is remembered.
  bool MayMove(ClassId id, OpId move);

  void Equate(ClassId a, ClassId b);
  // Records that `moved = move(id)`.
  void EquateMoved(const Term& like, ClassId id, OpId move, ClassId moved);

  // Bookkeeping.
  void BeginRule(absl::string_view name, bool rounds = false);
  absl::string_view rule() const { return rule_; }
  // Whether the rule has stated an equality, new or not, since BeginRule.
  bool fired() const { return fired_; }
  // For each rule that was tried, how many equalities it added.
  std::map<std::string, int64_t> EqualitiesByRule() const;
  // The classes that a rounding rule has added to.
  absl::Span<const ClassId> rounded() const { return rounded_; }
  const Trace& trace() const { return trace_; }
  bool LayoutCapHit();
  // An error if unions are checked and one was wrong.
  absl::Status status() const { return checker_ ? checker_->status() : absl::OkStatus(); }

 private:
  const CostModel& model_;
  int max_layouts_;
  Language language_;
  std::optional<UnionChecker> checker_;
  Facts facts_;
  egraph::EGraph egraph_;
  // By node.
  std::vector<Provenance> provenance_;

  Trace trace_;
  absl::string_view rule_;
  bool rounds_ = false;
  bool fired_ = false;
  std::vector<ClassId> rounded_;
  absl::flat_hash_map<absl::string_view, int64_t> equalities_;
  std::vector<std::pair<ClassId, OpId>> refused_moves_;
};

}  // namespace tautomer::internal

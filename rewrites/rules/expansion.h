// A few nodes that are equal to an e-node, for rules whose right side depends on sizes.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "rewrites/rules/match_graph.h"

namespace tautomer::internal {

// A step that is ill-typed spoils the expansion, which then adds nothing.
class Expansion {
 public:
  Expansion(RuleContext& context, const Term& term);

  ValueId Operand(size_t i) { return Read(term_.operands[i], term_.call().operands[i]); }
  ValueId Read(ClassId id, const Type& type) { return Checked(match_.Read(id, type)); }
  // Of the e-node's result type.
  ValueId Filled(const Shape& shape, double value);

  ValueId Add(std::string op, std::vector<ValueId> operands, Attributes attributes = {});
  // One that is requantized as the e-node is.
  ValueId Linear(std::vector<ValueId> operands);
  ValueId View(ValueId value, Shape shape);
  ValueId Permute(ValueId value, Ints dims) { return Add("permute", {value}, {{"dims", dims}}); }
  ValueId Slice(ValueId value, int64_t axis, int64_t start, int64_t stop, int64_t step = 1);
  ValueId Cat(std::vector<ValueId> parts, int64_t axis);

  Shape ShapeOf(ValueId value) { return match_.graph().type(value).shape; }

  // Whether computing `result` leaves the graph's peak memory as low as the input's.
  bool Fits(ValueId result);
  void Equate(ValueId result) { Equate(term_, result); }
  void Equate(const Term& term, ValueId result);

 private:
  ValueId Checked(const absl::StatusOr<ValueId>& value);

  RuleContext& context_;
  const Term& term_;
  MatchGraph match_;
  bool spoilt_ = false;
};

}  // namespace tautomer::internal

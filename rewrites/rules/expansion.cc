#include "rewrites/rules/expansion.h"

#include <algorithm>

#include "cost/memory.h"
#include "ir/elements.h"
#include "ir/known_attributes.h"
#include "ir/shape.h"

namespace tautomer::internal {

double RuleContext::SpareBytes(uint32_t node) {
  if (spare_bytes.empty()) {
    const Backend& target = rewriter.model().backend();
    const Memory first = MemoryOf(ancestor, PriceGraph(ancestor, target));
    const Memory now = MemoryOf(lifted.graph, PriceGraph(lifted.graph, target));
    for (const double in_use : now.in_use) {
      spare_bytes.push_back(first.arena + first.workspace - now.arena - in_use);
    }
  }
  return spare_bytes[node];
}

Expansion::Expansion(RuleContext& context, const Term& term)
    : context_(context), term_(term), match_(context) {}

ValueId Expansion::Checked(const absl::StatusOr<ValueId>& value) {
  spoilt_ |= !value.ok();
  return value.value_or(ValueId{});
}

ValueId Expansion::Filled(const Shape& shape, double value) {
  const Type type = WithShape(term_.call().result(), shape);
  return Checked(
      match_.graph().AddConstant("", FromDoubles(type, Floats(Count(type).factor(), value))));
}

ValueId Expansion::Add(std::string op, std::vector<ValueId> operands, Attributes attributes) {
  return Checked(match_.graph().Add(std::move(op), std::move(operands), std::move(attributes)));
}

ValueId Expansion::Linear(std::vector<ValueId> operands) {
  const Attribute* requantized = term_.call().attributes.Find(kRequantized);
  if (requantized == nullptr || spoilt_) return Add("linear", std::move(operands));
  Shape shape = ShapeOf(operands[0]);
  shape.back() = ShapeOf(operands[1])[0];
  return Checked(match_.graph().Add("linear", std::move(operands), {{kRequantized, *requantized}},
                                    WithShape(term_.call().result(), shape)));
}

ValueId Expansion::View(ValueId value, Shape shape) {
  Graph& graph = match_.graph();
  return Checked(graph.Add("view", {value}, {}, WithShape(graph.type(value), std::move(shape))));
}

ValueId Expansion::Slice(ValueId value, int64_t axis, int64_t start, int64_t stop, int64_t step) {
  const Shape shape = ShapeOf(value);
  if (spoilt_ || (start == 0 && step == 1 && shape[axis] == stop)) return value;
  Attributes bounds = {{"axis", axis}, {"start", start}, {"stop", stop}};
  if (step != 1) bounds.Set("step", step);
  return Add("slice", {value}, std::move(bounds));
}

ValueId Expansion::Cat(std::vector<ValueId> parts, int64_t axis) {
  return parts.size() == 1 ? parts[0] : Add("cat", std::move(parts), {{"axis", axis}});
}

bool Expansion::Fits(ValueId result) {
  const Graph& graph = match_.graph();
  if (spoilt_) return false;
  const auto is_new = [&](ValueId id) { return graph.producer(id) != nullptr; };
  const double scratch = std::ranges::max(LiveBytes(graph, is_new)) -
                         static_cast<double>(ExampleBytes(graph.type(result), graph.symbols()));
  return scratch <= context_.SpareBytes(term_.from.node);
}

void Expansion::Equate(const Term& term, ValueId result) {
  if (spoilt_) return;
  RuleSet& lineage = context_.lineages.emplace_back(RuleSet{context_.rewriter.rule()});
  if (const RuleSet* earlier = term.from.equations)
    lineage.insert(earlier->begin(), earlier->end());
  const Provenance from = {.node = term.from.node,
                           .crossings = term.from.crossings,
                           .generation = term.from.generation,
                           .equations = &lineage};
  const absl::StatusOr<ClassId> id = match_.Lift(result, [&](absl::string_view) { return from; });
  if (id.ok()) context_.rewriter.Equate(term.result, *id);
}

}  // namespace tautomer::internal

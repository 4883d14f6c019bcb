// Indexing and assignment at places that are known ahead of time, as slices and cats.
#include "rewrites/rules/expansion.h"

namespace tautomer::internal {
namespace {

constexpr size_t kMostRuns = 8;
constexpr int64_t kMostPlaces = int64_t{1} << 16;

struct Stretch {
  int64_t start;
  int64_t stop;
  // Which operand it is taken from.
  size_t operand = 0;
};

void EquateCat(Expansion& new_nodes, absl::Span<const ValueId> operands, int64_t axis,
               absl::Span<const Stretch> stretches) {
  if (stretches.empty() || stretches.size() > kMostRuns) return;
  std::vector<ValueId> parts;
  for (const auto& [start, stop, operand] : stretches) {
    if (start < stop) parts.push_back(new_nodes.Slice(operands[operand], axis, start, stop));
  }
  new_nodes.Equate(new_nodes.Cat(parts, axis));
}

// The elements of a small constant, or none.
std::vector<double> PlacesIn(const Rewriter& rewriter, ClassId id) {
  if (!rewriter.facts(id).stored || Count(rewriter.elements(id)).factor() > kMostPlaces) return {};
  return rewriter.Values(id).value_or(std::vector<double>());
}

}  // namespace

// take(x, [2, 3, 0, 1]) = cat(x[2:4], x[0:2])
void TakeAsSlices(RuleContext& context, const Match& match) {
  const Call& call = match.outer.call();
  const int64_t axis = call.attributes.GetInt("axis");
  const Dim size = call.operands[0].shape[axis];
  if (!size.is_static() || !match.outer.op.KeepsElements()) return;
  std::vector<Stretch> runs;
  for (const double place : PlacesIn(context.rewriter, match.outer.operands[1])) {
    if (std::abs(place) > static_cast<double>(size.factor())) return;
    const bool wraps = place < 0 && call.attributes.GetBool("wraps");
    const int64_t index = static_cast<int64_t>(place) + (wraps ? size.factor() : 0);
    if (index < 0 || index >= size.factor()) return;
    if (runs.empty() || runs.back().stop != index) runs.push_back({index, index});
    ++runs.back().stop;
  }
  Expansion new_nodes(context, match.outer);
  EquateCat(new_nodes, {new_nodes.Operand(0)}, axis, runs);
}

// slice_scatter(x, y, a:b) = cat(x[:a], y, x[b:])
void ScatterAsCat(RuleContext& context, const Match& match) {
  const Call& call = match.outer.call();
  const int64_t axis = call.attributes.GetInt("axis");
  const Dim size = call.result().shape[axis];
  if (!size.is_static() || call.attributes.GetInt("step", 1) != 1 ||
      !match.outer.op.KeepsElements()) {
    return;
  }
  const int64_t start = call.attributes.GetInt("start");
  const int64_t length = call.operands[1].shape[axis].factor();
  Expansion new_nodes(context, match.outer);
  EquateCat(new_nodes, {new_nodes.Operand(0), new_nodes.Operand(1)}, axis,
            {{0, start}, {0, length, 1}, {start + length, size.factor()}});
}

// where([0, 1, 0, 0], y, x) = cat(x[:1], y[1:2], x[2:]), which is how `x[1] = y` is exported.
void WhereAsCat(RuleContext& context, const Match& match) {
  const Call& call = match.outer.call();
  const Type& result = call.result();
  Shape mask = call.operands[0].shape;
  mask.insert(mask.begin(), result.shape.size() - mask.size(), 1);
  const int64_t axis = std::ranges::find(mask, Product(mask)) - mask.begin();
  if (axis == result.rank() || mask[axis] != result.shape[axis]) return;
  std::vector<Stretch> runs;
  for (const double chosen : PlacesIn(context.rewriter, match.outer.operands[0])) {
    const size_t operand = chosen != 0 ? 0 : 1;
    const int64_t next = runs.empty() ? 0 : runs.back().stop;
    if (runs.empty() || runs.back().operand != operand) runs.push_back({next, next, operand});
    ++runs.back().stop;
  }
  if (runs.empty()) return;
  Expansion new_nodes(context, match.outer);
  std::vector<ValueId> operands;
  for (const size_t i : {1, 2}) {
    if (!SameElements(call.operands[i], result)) return;
    operands.push_back(new_nodes.Operand(i));
    // One slice that is broadcast along the axis will do for a run of one.
    Shape slice = result.shape;
    slice[axis] = 1;
    for (Stretch& run : runs) {
      if (run.operand != i - 1 || call.operands[i].shape == result.shape) continue;
      if (call.operands[i].shape != slice || run.stop != run.start + 1) return;
      run = {0, 1, run.operand};
    }
  }
  EquateCat(new_nodes, operands, axis, runs);
}

}  // namespace tautomer::internal

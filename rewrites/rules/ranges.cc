// Slices and cats of each other. Each sees its larger tensor as rows, and cuts every row alike.
#include <algorithm>

#include "rewrites/rules/rules.h"

namespace tautomer::internal {
namespace {

// Keeps chains of cats from growing quadratically.
constexpr size_t kMaxFlattenedOperands = 16;

// The columns from `start` on, `length` of them, of `rows` rows of `width`.
struct Columns {
  Dim rows;
  Dim width;
  Dim start;
  Dim length;
};

Dim RowsOf(const Call& call) {
  return Product(absl::MakeSpan(call.result().shape).first(call.attributes.GetInt("axis")));
}

Dim WidthOf(const Type& type, const Dim& rows) { return *Count(type).DividedBy(rows); }

std::optional<Columns> ColumnsOf(const Call& slice) {
  if (slice.attributes.Has("step")) return std::nullopt;
  const Dim rows = RowsOf(slice);
  const Dim length = WidthOf(slice.result(), rows);
  const Dim unit = *length.DividedBy(slice.result().shape[slice.attributes.GetInt("axis")]);
  return Columns{rows, WidthOf(slice.operands[0], rows), unit * slice.attributes.GetInt("start"),
                 length};
}

// Nothing if symbols leave the bounds unknown.
std::optional<ClassId> AddSlice(Rewriter& rewriter, const Term& like, ClassId x,
                                const Columns& cut) {
  const Dim unit = Gcd(cut.width, Gcd(cut.start, cut.length));
  const Dim start = *cut.start.DividedBy(unit);
  const Dim length = *cut.length.DividedBy(unit);
  if (!start.is_static() || !length.is_static()) return std::nullopt;
  const Type elements = rewriter.elements(x);
  const Call slice = {
      "slice",
      {{"axis", int64_t{1}}, {"start", start.factor()}, {"stop", start.factor() + length.factor()}},
      {WithShape(elements, {cut.rows, *cut.width.DividedBy(unit), unit})},
      {WithShape(elements, {cut.rows, length, unit})}};
  return rewriter.Add(like, slice, {x});
}

// The cat of `parts` that has the elements of `whole`.
ClassId AddCat(Rewriter& rewriter, const Term& like, const Classes& parts, const Dim& rows,
               const Type& whole) {
  Call cat = {"cat", {{"axis", int64_t{1}}}, {}, {WithShape(whole, {rows, WidthOf(whole, rows)})}};
  for (ClassId part : parts) {
    cat.operands.push_back(WithShape(whole, {rows, WidthOf(rewriter.elements(part), rows)}));
  }
  return rewriter.Add(like, cat, parts);
}

// A slice of `x` in `id` that has the rows of `previous` and starts where that ends.
std::optional<Columns> NextColumns(Rewriter& rewriter, ClassId id, ClassId x,
                                   const Columns& previous) {
  for (const Term& slice : rewriter.Terms(id, "slice")) {
    const std::optional<Columns> cut = ColumnsOf(slice.call());
    if (cut && rewriter.Same(slice.operands[0], x) && cut->rows == previous.rows &&
        cut->start == previous.start.Plus(previous.length)) {
      return cut;
    }
  }
  return std::nullopt;
}

// stack(x[:, 0], x[:, 1], ..., axis) = move(x)
void RejoinAsMove(Rewriter& rewriter, const Term& cat, const Term& slice, const Columns& whole) {
  const Call& call = cat.call();
  const Dim parts = std::ssize(cat.operands);
  if (std::ranges::count(call.operands, call.operands[0]) != parts) return;
  const Dim rows = RowsOf(call);
  const Move apart({whole.rows, parts, WidthOf(call.operands[0], whole.rows)}, {1, 0, 2});
  const std::optional<Move> move =
      apart.Then(Move({parts, rows, WidthOf(call.operands[0], rows)}, {1, 0, 2}));
  if (!move) return;
  rewriter.EquateMoved(cat, slice.operands[0], rewriter.language().MoveOf(*move, call.result()),
                       cat.result);
}

// Joins the slices of one tensor that follow operand `first` of a cat. Returns their class and
// their number.
std::pair<ClassId, size_t> JoinSlices(Rewriter& rewriter, const Term& cat, size_t first) {
  for (const Term& slice : rewriter.Terms(cat.operands[first], "slice")) {
    std::optional<Columns> joined = ColumnsOf(slice.call());
    if (!joined) continue;
    size_t count = 1;
    for (; first + count < cat.operands.size(); ++count) {
      const std::optional<Columns> next =
          NextColumns(rewriter, cat.operands[first + count], slice.operands[0], *joined);
      const std::optional<Dim> length = next ? joined->length.Plus(next->length) : std::nullopt;
      if (!length) break;
      joined->length = *length;
    }
    if (count > 1 && joined->rows == RowsOf(cat.call())) {
      if (const auto id = AddSlice(rewriter, slice, slice.operands[0], *joined))
        return {*id, count};
    } else if (count == cat.operands.size() && joined->length == joined->width) {
      RejoinAsMove(rewriter, cat, slice, *joined);
    }
  }
  return {cat.operands[first], 1};
}

}  // namespace

// x[a:b][c:d] = x[a+c:a+d]
void SliceOfSlice(RuleContext& context, const Match& match) {
  const std::optional<Columns> outer = ColumnsOf(match.outer.call());
  const std::optional<Columns> inner = ColumnsOf(match.inner.call());
  if (!outer || !inner || outer->rows != inner->rows) return;
  const std::optional<Dim> start = inner->start.Plus(outer->start);
  // A long chain shrinks over several rounds, which spares joining every pair of its links.
  const std::optional<Term> joined = Crossing(match.outer, 1 + match.inner.from.crossings);
  if (!start || !joined) return;
  const std::optional<ClassId> slice = AddSlice(context.rewriter, *joined, match.inner.operands[0],
                                                {inner->rows, inner->width, *start, outer->length});
  if (slice) context.rewriter.Equate(match.outer.result, *slice);
}

// cat(a, b, c)[i:j] = cat(a[i:], b, c[:j-|a|-|b|])
void SliceOfCat(RuleContext& context, const Match& match) {
  Rewriter& rewriter = context.rewriter;
  const Term& cat = match.inner;
  const std::optional<Columns> cut = ColumnsOf(match.outer.call());
  if (!cut || cut->rows != RowsOf(cat.call())) return;
  // Count in the symbols of the widths, which differ only in a cat that states its sum.
  const Dim unit = *cut->width.DividedBy(cut->width.factor());
  const auto counts = [&](const Dim& width) { return width == unit * width.factor(); };
  const auto width_of = [&](const Type& part) { return WidthOf(part, cut->rows); };
  if (!counts(cut->length) || !std::ranges::all_of(cat.call().operands, counts, width_of)) return;
  Classes parts;
  int64_t offset = 0;
  for (size_t i = 0; i < cat.operands.size(); ++i) {
    const int64_t width = WidthOf(cat.call().operands[i], cut->rows).factor();
    const int64_t start = std::max<int64_t>(cut->start.factor() - offset, 0);
    const int64_t stop = std::min(cut->start.factor() + cut->length.factor() - offset, width);
    offset += width;
    if (start >= stop) continue;
    parts.push_back(*AddSlice(rewriter, match.outer, cat.operands[i],
                              {cut->rows, unit * width, unit * start, unit * (stop - start)}));
  }
  rewriter.Equate(match.outer.result,
                  AddCat(rewriter, cat, parts, cut->rows, match.outer.call().result()));
}

// cat(a, cat(b, c)) = cat(a, b, c)
void CatOfCat(RuleContext& context, const Match& match) {
  Rewriter& rewriter = context.rewriter;
  const Term& cat = match.outer;
  const Dim rows = RowsOf(cat.call());
  Classes parts;
  for (const ClassId& operand : cat.operands) {
    absl::Span<const ClassId> own(&operand, 1);
    for (const Term& inner : rewriter.Terms(operand, "cat")) {
      if (own.size() == 1 && RowsOf(inner.call()) == rows) own = inner.operands;
    }
    parts.insert(parts.end(), own.begin(), own.end());
  }
  if (parts.size() == cat.operands.size() || parts.size() > kMaxFlattenedOperands) return;
  rewriter.Equate(cat.result, AddCat(rewriter, cat, parts, rows, cat.call().result()));
}

// cat(x[a:b], x[b:c], y) = cat(x[a:c], y)
void CatOfSlices(RuleContext& context, const Match& match) {
  Rewriter& rewriter = context.rewriter;
  const Term& cat = match.outer;
  Classes parts;
  for (size_t i = 0; i < cat.operands.size();) {
    const auto [part, count] = JoinSlices(rewriter, cat, i);
    parts.push_back(part);
    i += count;
  }
  if (parts.size() == cat.operands.size()) return;
  rewriter.Equate(cat.result,
                  AddCat(rewriter, cat, parts, RowsOf(cat.call()), cat.call().result()));
}

}  // namespace tautomer::internal

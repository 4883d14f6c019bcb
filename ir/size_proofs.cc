// What can be shown of sizes, and what is learned of them.
#include <algorithm>
#include <limits>
#include <utility>

#include "ir/size_algebra.h"

namespace tautomer::internal {
namespace {

constexpr int kMaxCaseSplits = 3;
constexpr size_t kMaxInequalities = 16;
constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();

Size Replaced(const Size& size, SymbolId symbol, const Size& value) {
  return size.Substituted([&](SymbolId id) { return id == symbol ? value : Dim(id); });
}

// `size` as slope * symbol + rest, if the slope is a number.
std::optional<std::pair<int64_t, Size>> LinearIn(const Size& size, SymbolId symbol) {
  const Size rest = Replaced(size, symbol, 0);
  const std::optional<int64_t> slope = (size - rest).DividedBy(Dim(symbol)).number();
  if (!slope || *slope == 0 || *slope == std::numeric_limits<int64_t>::min()) return std::nullopt;
  return std::pair(*slope, rest);
}

}  // namespace

void SizeFacts::Merge(const SizeFacts& other) {
  for (const auto& [symbol, range] : other.bounds) {
    Range& own = bounds.try_emplace(symbol, range).first->second;
    own = {std::max(own.min, range.min), std::min(own.max, range.max)};
  }
  values.insert(other.values.begin(), other.values.end());
  for (const Size& size : other.nonnegative) {
    if (std::ranges::count(nonnegative, size) == 0) nonnegative.push_back(size);
  }
}

Range SizeAlgebra::BoundsOf(SymbolId id) const {
  if (const auto found = facts_.bounds.find(id); found != facts_.bounds.end()) return found->second;
  return {0, formula(id).kind == Kind::kFree ? kMaxExtent : kUnbounded};
}

// With each symbol counted from its least value, only a negative term can lower the sum.
double SizeAlgebra::Least(const Size& size) const {
  const Size shifted =
      size.Substituted([&](SymbolId id) { return Size(Dim(id)) + BoundsOf(id).min; });
  if (!shifted.known()) return -std::numeric_limits<double>::infinity();
  auto least = static_cast<double>(shifted.constant());
  for (const Dim& term : shifted.terms()) {
    if (term.is_static() || term.factor() > 0) continue;
    auto loss = static_cast<double>(term.factor());
    for (SymbolId id : term.symbols())
      loss *= static_cast<double>(BoundsOf(id).max - BoundsOf(id).min);
    // Far out, doubles are too coarse to prove anything.
    least += loss < -0x1p52 ? -std::numeric_limits<double>::infinity() : loss;
  }
  return least;
}

bool SizeAlgebra::IsPlainlyNonNegative(const Size& size) const {
  if (!size.known() || size.number()) return size.number() >= 0;
  const auto exceeds = [&](const Size& known) { return Least(size - known) >= 0; };
  if (Least(size) >= 0 || std::ranges::any_of(facts_.nonnegative, exceeds)) return true;
  const std::optional<SymbolId> id = LastOf(Kind::kQuotient, size);
  const auto linear = id ? LinearIn(size, *id) : std::nullopt;
  if (!linear || !formula(*id).operands[1].number()) return false;
  // b * (a / b) lies from a - b + 1 to a.
  const auto& [slope, rest] = *linear;
  const Size& a = formula(*id).operands[0];
  const Size& b = formula(*id).operands[1];
  return IsPlainlyNonNegative(b * rest + slope * (slope > 0 ? a - b + 1 : a) + b - 1);
}

bool SizeAlgebra::InEveryCase(const Size& a, const Size& b, Claim claim, int splits) {
  if (claim(a, b)) return true;
  const std::optional<SymbolId> id = std::max(LastOf(Kind::kExcess, a), LastOf(Kind::kExcess, b));
  if (!id || splits == 0) return false;
  const Size& operand = formula(*id).operands[0];
  return std::ranges::all_of(std::array{operand, Size(0)}, [&](const Size& value) {
    SizeFacts outside = facts_;
    const bool holds =
        !Restrict(value == 0 ? -operand : operand) ||
        InEveryCase(Replaced(a, *id, value), Replaced(b, *id, value), claim, splits - 1);
    facts_ = std::move(outside);
    return holds;
  });
}

bool SizeAlgebra::AtLeast(const Size& a, const Size& b) {
  const auto claim = [&](const Size& gap, const Size&) { return IsPlainlyNonNegative(gap); };
  return InEveryCase(a - b, 0, claim, kMaxCaseSplits);
}

bool SizeAlgebra::Restrict(const Size& size) {
  if (!size.known() || size.number()) return !size.known() || *size.number() >= 0;
  const SymbolId id = size.terms()[0].symbols()[0];
  const auto linear = LinearIn(size, id);
  if (!linear || !linear->second.number() || !(-linear->second).known()) {
    if (facts_.nonnegative.size() < kMaxInequalities) facts_.nonnegative.push_back(size);
    return true;
  }
  const int64_t slope = std::abs(linear->first);
  const int64_t offset = *linear->second.number();
  const int64_t floor = offset / slope - (offset % slope < 0 ? 1 : 0);
  Range bounds = BoundsOf(id);
  if (linear->first > 0) bounds.min = std::max(bounds.min, -floor);
  if (linear->first < 0) bounds.max = std::min(bounds.max, floor);
  if (bounds.min <= bounds.max) facts_.bounds[id] = bounds;
  return bounds.min <= bounds.max;
}

void SizeAlgebra::AssumeAtLeast(const Size& a, const Size& b) {
  if (learning_ && !AtLeast(a, b)) Restrict(a - b);
}

void SizeAlgebra::AssumeEqual(const Size& a, const Size& b) {
  Size gap = Resolved(a - b);
  if (!learning_ || !gap.known() || gap.number()) return;
  gap = gap.DividedBy(gap.Content().factor());
  const Dim content = gap.Content();
  for (SymbolId id : content.symbols()) {
    if (AtLeast(Dim(id), 1)) gap = gap.DividedBy(Dim(id));
  }
  std::optional<SymbolId> last;
  for (Kind kind : {Kind::kFree, Kind::kExcess, Kind::kQuotient, Kind::kBroadcast}) {
    last = std::max(last, LastOf(kind, gap));
  }
  const auto linear = last ? LinearIn(gap, *last) : std::nullopt;
  const Size value = linear ? (-linear->second).DividedBy(linear->first) : Size();
  if (!value.known() || AtLeast(-1, value)) return;
  // Whatever had the symbol as an extent must still tell all that its value is made of.
  const SizeFormula own = formula(*last);
  const std::set<SymbolId> needed = FreeSymbolsOf(value);
  const bool tells =
      own.kind == Kind::kFree
          ? needed.empty() || (needed.size() == 1 && value.DividedBy(Dim(*needed.begin())).number())
          : std::ranges::includes(FreeSymbolsOf(Dim(*last)), needed);
  if (!tells) return;
  AssumeAtLeast(value, BoundsOf(*last).min);
  facts_.values.emplace(*last, value);
  if (own.kind == Kind::kExcess) AssumeAtLeast(value, own.operands[0]);
}

Size SizeAlgebra::Broadcast(const Size& a, const Size& b) {
  if (!a.known() || !b.known()) return {};
  if (a == b || a == 1 || b == 1) return a == 1 ? b : a;
  const auto is_wide = [&](const Size& size) {
    return size == 0 || size.Content().factor() > 1 || IsPlainlyNonNegative(size - 2);
  };
  const auto stretches_neither = [&](const Size& x, const Size& y) {
    return x == y || (is_wide(x) && is_wide(y));
  };
  if (!InEveryCase(a, b, stretches_neither, kMaxCaseSplits)) return Join({a, b});
  if (a.number() && b.number()) return {};
  AssumeEqual(a, b);
  return Resolved(b.number() ? b : a);
}

}  // namespace tautomer::internal

// Making sizes. size_proofs.cc reasons about them.
#include "ir/size_algebra.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tautomer::internal {
namespace {

constexpr size_t kMaxAlgebraSymbols = 4096;
constexpr size_t kLongestSymbolName = 60;

std::string DescribeFormula(const SizeFormula& formula, absl::Span<const Symbol> symbols) {
  constexpr const char* kHeads[] = {"", "(", "max(0, ", "floor_div(", "broadcast("};
  const auto append = [&](std::string* out, const Size& size) { *out += Describe(size, symbols); };
  return absl::StrCat(kHeads[static_cast<int>(formula.kind)],
                      absl::StrJoin(formula.operands, ", ", append), ")");
}

}  // namespace

std::set<SymbolId> SizeAlgebra::FreeSymbolsOf(const Size& size) const {
  std::set<SymbolId> pending, free;
  const auto add = [&](const Size& part) {
    for (const Dim& term : part.terms())
      pending.insert(term.symbols().begin(), term.symbols().end());
  };
  for (add(size); !pending.empty();) {
    const SymbolId last = pending.extract(std::prev(pending.end())).value();
    if (formula(last).kind == Kind::kFree) free.insert(last);
    std::ranges::for_each(formula(last).operands, add);
  }
  return free;
}

int64_t SizeAlgebra::Example(const Size& size) const {
  const auto example = [&](SymbolId id) { return examples_[static_cast<size_t>(id)]; };
  return std::clamp(size.Substituted(example).number().value_or(kMaxElements), -kMaxElements,
                    kMaxElements);
}

int64_t SizeAlgebra::Evaluate(const SizeFormula& formula) const {
  int64_t largest = 0;
  for (const Size& operand : formula.operands) largest = std::max(largest, Example(operand));
  if (formula.kind != Kind::kQuotient) return largest;
  return Example(formula.operands[0]) / std::max<int64_t>(Example(formula.operands[1]), 1);
}

void SizeAlgebra::FitExamples() {
  for (size_t i = 0; i < symbols_.size(); ++i) {
    const Range bounds = BoundsOf(static_cast<SymbolId>(i));
    examples_[i] = formulas_[i].kind == Kind::kFree
                       ? std::max(std::min(examples_[i], bounds.max), bounds.min)
                       : Evaluate(formulas_[i]);
    symbols_[i].example = std::max<int64_t>(examples_[i], 1);
  }
}

Size SizeAlgebra::Intern(const std::string& key, std::string name, SizeFormula formula,
                         int64_t example) {
  if (const auto found = by_key_.find(key); found != by_key_.end()) return Dim(found->second);
  if (symbols_.size() == kMaxAlgebraSymbols) return {};
  if (name.empty()) name = absl::StrCat("n", symbols_.size());
  while (std::ranges::count(symbols_, name, &Symbol::name) != 0) name += '_';
  for (const SizeFormula& older : formulas_) {
    refactored_ |= formula.kind == Kind::kSum && older.kind == Kind::kSum &&
                   older.operands[0].DividedBy(formula.operands[0]).known();
  }
  const auto id = static_cast<SymbolId>(symbols_.size());
  symbols_.push_back({std::move(name), std::max<int64_t>(example, 1)});
  formulas_.push_back(std::move(formula));
  examples_.push_back(std::max<int64_t>(example, 0));
  by_key_.emplace(key, id);
  return Dim(id);
}

Size SizeAlgebra::Free(const std::string& key, int64_t example, std::optional<std::string> name) {
  return Resolved(Intern("=" + key, std::move(name).value_or(key), {}, example));
}

Size SizeAlgebra::Define(Kind kind, std::vector<Size> operands) {
  if (!std::ranges::all_of(operands, &Size::known)) return {};
  const SizeFormula formula = {kind, std::move(operands)};
  std::string name = DescribeFormula(formula, symbols_);
  if (name.size() > kLongestSymbolName) name.clear();
  const Size symbol =
      Intern(DescribeFormula(formula, {}), std::move(name), formula, Evaluate(formula));
  const bool has_value = symbol.known() && facts_.values.contains(symbol.terms()[0].symbols()[0]);
  return has_value ? Resolved(symbol) : symbol;
}

Size SizeAlgebra::ValueOf(SymbolId id) {
  // Equalities that are learned one after another can lead back to where they began.
  if (!resolving_.insert(id).second) return Dim(id);
  SizeFormula own = formula(id);
  const auto found = facts_.values.find(id);
  if (found != facts_.values.end()) own = {Kind::kSum, {found->second}};
  for (Size& operand : own.operands) operand = Resolved(operand);
  resolving_.erase(id);
  if (own.kind == Kind::kSum) return own.operands[0];
  if (own.operands == formula(id).operands) return Dim(id);
  resolving_.insert(id);
  const Size value = own.kind == Kind::kExcess     ? Excess(own.operands[0])
                     : own.kind == Kind::kQuotient ? Quotient(own.operands[0], own.operands[1])
                                                   : Join(own.operands);
  resolving_.erase(id);
  return value.known() ? value : Dim(id);
}

Size SizeAlgebra::Resolved(const Size& size) {
  return size.Substituted([&](SymbolId id) { return ValueOf(id); });
}

Size SizeAlgebra::ToSize(const Dim& extent) { return Resolved(extent); }

Size SizeAlgebra::Excess(const Size& a) {
  if (!a.known() || AtLeast(a, 0)) return a;
  if (AtLeast(0, a)) return 0;
  if (a.terms()[0].factor() < 0) return a + Excess(-a);
  const Dim content = a.Content();
  return content * Define(Kind::kExcess, {a.DividedBy(content)});
}

Size SizeAlgebra::Quotient(const Size& a, const Size& b) {
  if (!a.known() || !AtLeast(b, 1)) return {};
  if (const Size exact = a.DividedBy(b); exact.known()) return exact;
  if (!b.number()) return AtLeast(a, 0) ? Define(Kind::kQuotient, {a, b}) : Size();
  // Whole multiples come out, which leaves every coefficient from 0 to below the divisor.
  const int64_t divisor = *b.number();
  Size rest = 0;
  for (const Dim& term : a.terms()) {
    const int64_t over = term.factor() % divisor;
    Dim part = over < 0 ? over + divisor : over;
    for (SymbolId symbol : term.symbols()) part = part * Dim(symbol);
    rest = rest + part;
  }
  Size whole = (a - rest).DividedBy(b);
  if (AtLeast(b, rest + 1)) return whole;
  const Dim common = Gcd(rest.Content(), divisor);
  return whole + Define(Kind::kQuotient, {rest.DividedBy(common), b.DividedBy(common)});
}

Size SizeAlgebra::Join(absl::Span<const Size> extents) {
  std::map<std::string, Size> members;
  for (const Size& extent : extents) {
    if (Differ(extent, 1) || extent.Content().factor() > 1) return extent;
    const std::optional<SymbolId> inner = LastOf(Kind::kBroadcast, extent);
    const bool nested = inner && extent == Dim(*inner);
    for (const Size& member : nested ? formula(*inner).operands : std::vector{extent}) {
      if (member != 1) members.emplace(Describe(member), member);
    }
  }
  if (members.size() <= 1) return members.empty() ? 1 : members.begin()->second;
  std::vector<Size> operands;
  for (const auto& [text, member] : members) operands.push_back(member);
  return Define(Kind::kBroadcast, std::move(operands));
}

std::optional<Dim> SizeAlgebra::ToDim(const Size& size) {
  if (!size.known()) return std::nullopt;
  if (size.terms().size() <= 1) return size == 0 ? Dim(0) : size.terms()[0];
  std::optional<Dim> product = 1;
  Size rest = size;
  // Beside a factor that may be 0, the other may be negative.
  const auto take = [&](const Size& factor, const Dim& as) {
    const Size other = rest.DividedBy(factor);
    if (!other.known() || !(AtLeast(factor, 1) || (AtLeast(factor, 0) && AtLeast(other, 0)))) {
      return false;
    }
    rest = other;
    product = product ? product->Times(as) : product;
    return true;
  };
  if (const Dim content = size.Content(); !take(content, content)) {
    take(content.factor(), content.factor());
  }
  const auto degree = [](const Size& sum) { return sum.terms()[0].symbols().size(); };
  for (size_t wanted = 1; wanted < degree(rest); ++wanted) {
    for (size_t i = 0; i < formulas_.size(); ++i) {
      const SizeFormula& known = formulas_[i];
      if (known.kind != Kind::kSum || degree(known.operands[0]) != wanted) continue;
      while (wanted < degree(rest) && take(known.operands[0], Dim(static_cast<SymbolId>(i)))) {
      }
    }
  }
  if (rest.terms().size() > 1) rest = Define(Kind::kSum, {rest});
  return product && rest.known() ? product->Times(rest.terms()[0]) : std::nullopt;
}

std::optional<SymbolId> SizeAlgebra::LastOf(Kind kind, const Size& size) const {
  std::optional<SymbolId> last;
  for (const Dim& term : size.terms()) {
    for (SymbolId id : term.symbols()) {
      if (formula(id).kind == kind) last = std::max(last.value_or(id), id);
    }
  }
  return last;
}

}  // namespace tautomer::internal

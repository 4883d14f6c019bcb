#include "formats/onnx/reshapes.h"

#include <algorithm>
#include <cstdint>
#include <map>

#include "ir/shape.h"

namespace tautomer::internal::onnx {
namespace {

// With more symbols in one Reshape, anything is taken to be possible.
constexpr size_t kMaxCaseSymbols = 10;

// Says of some symbols whether they are 0.
struct Case {
  std::map<SymbolId, bool> is_zero;

  bool Says(SymbolId symbol, bool zero) const {
    return is_zero.contains(symbol) && is_zero.at(symbol) == zero;
  }
  bool Empty(const Dim& extent) const {
    return extent == 0 ||
           std::ranges::any_of(extent.symbols(), [&](SymbolId s) { return Says(s, true); });
  }
  bool Filled(const Dim& extent) const {
    return extent != 0 &&
           std::ranges::all_of(extent.symbols(), [&](SymbolId s) { return Says(s, false); });
  }

  Dim ProductWithoutZeros(Shape shape) const {
    std::ranges::replace_if(
        shape, [&](const Dim& extent) { return extent == -1 || Empty(extent); }, 1);
    return CheckedProduct(shape).value_or(0);
  }

  // Whatever the other symbols are.
  bool Fails(const Reshape& reshape) const {
    bool empty = false;
    bool filled = true;
    for (size_t axis = 0; axis < reshape.target.size(); ++axis) {
      const Dim& extent = reshape.target[axis];
      if (reshape.allow_zero || axis < reshape.from.size()) {
        const Dim& for_zero = reshape.allow_zero ? extent : reshape.from[axis];
        empty |= Empty(extent) && Empty(for_zero);
        filled &= Filled(extent) || Filled(for_zero);
      } else if (Empty(extent)) {
        return true;
      }
    }
    if (std::ranges::count(reshape.target, -1) != 0) return empty && !reshape.allow_zero;
    const Dim count = Product(reshape.from);
    return (empty && Filled(count)) || (filled && Empty(count));
  }
};

}  // namespace

void Reshapes::Add(const Reshape& reshape) {
  const bool symbolic = !IsStatic(reshape.from) || !IsStatic(reshape.target);
  if (symbolic && std::ranges::count(reshapes_, reshape) == 0) reshapes_.push_back(reshape);
}

bool Reshapes::RuleOutZero(SymbolId symbol) const {
  const Case sizes = {{{symbol, true}}};
  return std::ranges::any_of(reshapes_, [&](const Reshape& own) { return sizes.Fails(own); });
}

template <typename Test>
bool Reshapes::AnyCase(const Reshape& reshape, Test test) const {
  Case sizes;
  for (const Shape* shape : {&reshape.from, &reshape.target}) {
    for (const Dim& extent : *shape) {
      for (SymbolId symbol : extent.symbols()) sizes.is_zero[symbol] = false;
    }
  }
  std::vector<bool*> open;
  for (auto& [symbol, zero] : sizes.is_zero) {
    if (!never_zero_.contains(symbol)) open.push_back(&zero);
  }
  if (open.size() > kMaxCaseSymbols) return true;
  const auto fails = [&](const Reshape& own) { return sizes.Fails(own); };
  for (uint32_t zeros = 0; zeros < 1U << open.size(); ++zeros) {
    for (size_t bit = 0; bit < open.size(); ++bit) *open[bit] = (zeros >> bit & 1) != 0;
    if (test(sizes) && std::ranges::none_of(reshapes_, fails)) return true;
  }
  return false;
}

bool Reshapes::MayFail(const Reshape& reshape) const {
  return AnyCase(reshape, [&](const Case& sizes) { return sizes.Fails(reshape); });
}

bool Reshapes::MayCopy(const Reshape& reshape, size_t axis) const {
  if (reshape.allow_zero || axis >= reshape.from.size()) return false;
  const Dim& extent = reshape.target[axis];
  const Dim& own = reshape.from[axis];
  if (extent != 0 && std::ranges::includes(own.symbols(), extent.symbols())) return false;
  return AnyCase(reshape,
                 [&](const Case& sizes) { return sizes.Empty(extent) && !sizes.Empty(own); });
}

bool Reshapes::MayInferOtherThan(const Reshape& reshape, const Dim& rest) const {
  return reshape.allow_zero && AnyCase(reshape, [&](const Case& sizes) {
           if (std::ranges::none_of(reshape.target,
                                    [&](const Dim& extent) { return sizes.Empty(extent); })) {
             return false;
           }
           return sizes.ProductWithoutZeros(reshape.from)
                      .DividedBy(sizes.ProductWithoutZeros(reshape.target)) != rest;
         });
}

}  // namespace tautomer::internal::onnx

#include "formats/onnx/import/draft.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "formats/onnx/literals.h"
#include "ir/elements.h"
#include "ir/shape.h"

namespace tautomer::internal::onnx {

std::optional<Shape> AllKnown(const Extents& extents) {
  Shape shape;
  for (const std::optional<Dim>& extent : extents) {
    if (!extent) return std::nullopt;
    shape.push_back(*extent);
  }
  return shape;
}

bool AllKnown(const Sizes& sizes) { return std::ranges::all_of(sizes, &Size::known); }

std::optional<Ints> NumbersOf(const Sizes& sizes) {
  Ints numbers;
  for (const Size& size : sizes) {
    if (!size.number()) return std::nullopt;
    numbers.push_back(*size.number());
  }
  return numbers;
}

const Node* Draft::producer(ValueId id) const {
  const int step = (*this)[id].step;
  return step < 0 ? nullptr : &steps_[step];
}

bool Draft::Fits(const Shape& shape) const {
  double elements = 1;
  size_t symbol_count = 0;
  for (const Dim& dim : shape) {
    if (dim.factor() < 0) return false;
    elements *= static_cast<double>(std::max<int64_t>(dim.factor(), 1));
    for (SymbolId symbol : dim.symbols()) {
      elements *= static_cast<double>(symbols()[static_cast<size_t>(symbol)].example);
      ++symbol_count;
    }
  }
  return shape.size() <= kMaxRank && symbol_count <= Dim::kMaxSymbols &&
         elements <= static_cast<double>(kMaxElements);
}

ValueId Draft::Add(Fact fact) {
  // A symbol must show in the type of some value, or it could not be computed.
  const auto hides_symbols = [&] {
    return fact.dtype == DType::kUnknown && !IsStatic(*fact.shape);
  };
  if (fact.shape && (!Fits(*fact.shape) || hides_symbols())) fact.shape.reset();
  fact.scope = scope_;
  facts_.push_back(std::move(fact));
  return static_cast<ValueId>(facts_.size() - 1);
}

ValueId Draft::AddConstant(Tensor tensor) {
  Fact fact{.dtype = tensor.type().dtype, .shape = tensor.type().shape};
  fact.data = LoaderOf(std::move(tensor));
  return Add(std::move(fact));
}

ValueId Draft::AddSizes(Type type, Sizes sizes) {
  if (const std::optional<Ints> numbers = NumbersOf(sizes))
    return AddConstant(FromInts(type, *numbers));
  return Add({.dtype = type.dtype, .shape = std::move(type.shape), .sizes = std::move(sizes)});
}

ValueId Draft::AddStep(Node step, std::vector<Fact> results) {
  const auto first = static_cast<ValueId>(facts_.size());
  for (Fact& result : results) {
    result.step = static_cast<int>(steps_.size());
    step.results.push_back(Add(std::move(result)));
  }
  steps_.push_back(std::move(step));
  return first;
}

void Draft::Truncate(size_t size) {
  while (!steps_.empty() && !steps_.back().results.empty() &&
         Index(steps_.back().results.front()) >= size) {
    steps_.pop_back();
  }
  facts_.resize(size);
}

Call Draft::CallOf(const Node& step) const {
  Call call{step.op, step.attributes};
  for (ValueId operand : step.operands) call.operands.push_back((*this)[operand].type());
  for (ValueId result : step.results) call.results.push_back((*this)[result].type());
  return call;
}

std::optional<Tensor> Draft::ConstantOf(ValueId id, int64_t max_elements) const {
  const Fact& fact = (*this)[id];
  if (fact.data == nullptr || Product(*fact.shape).factor() > max_elements) return std::nullopt;
  absl::StatusOr<Tensor> tensor = (*fact.data)();
  return tensor.ok() ? std::optional(*std::move(tensor)) : std::nullopt;
}

std::optional<Sizes> Draft::SizesOf(ValueId id) const {
  const Fact& fact = (*this)[id];
  if (fact.sizes) {
    Sizes sizes = *fact.sizes;
    for (Size& size : sizes) size = algebra_.Resolved(size);
    return sizes;
  }
  const bool integer =
      fact.dtype == DType::kInt64 || fact.dtype == DType::kInt32 || fact.dtype == DType::kBool;
  if (!integer || !fact.shape || !IsStatic(*fact.shape)) return std::nullopt;
  const int64_t count = Product(*fact.shape).factor();
  if (count > kMaxSizes) return std::nullopt;
  const std::optional<Tensor> tensor = ConstantOf(id);
  if (!tensor) return Sizes(count);
  const Ints numbers = ToInts(*tensor);
  return Sizes(numbers.begin(), numbers.end());
}

std::optional<ValueId> Draft::Fold(const Call& call, absl::Span<const ValueId> operands) {
  std::vector<Folded> constants;
  for (ValueId operand : operands) {
    if (constants.emplace_back(Folded{(*this)[operand].data}).data == nullptr) return std::nullopt;
  }
  const std::optional<Folded> folded = folder_.Fold(call, constants, FoldLimit::kSameBits);
  if (!folded) return std::nullopt;
  return Add({.dtype = call.result().dtype, .shape = call.result().shape, .data = folded->data});
}

std::optional<Dim> Draft::Extent(const Size& size) const {
  algebra_.AssumeAtLeast(size, 0);
  return algebra_.ToDim(size);
}

std::optional<Dim> Draft::FreeExtent(const std::string& key, int64_t example) const {
  return algebra_.ToDim(algebra_.Free(key, std::max<int64_t>(example, 1), ""));
}

std::optional<Dim> Draft::BroadcastExtent(const Dim& a, const Dim& b) const {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  return algebra_.ToDim(algebra_.Broadcast(algebra_.ToSize(a), algebra_.ToSize(b)));
}

void Draft::Equate(const Dim& a, const Dim& b) const {
  if (a != b) algebra_.AssumeEqual(a, b);
}

void Draft::Resolve(Fact& fact) const {
  if (!fact.shape || IsStatic(*fact.shape)) return;
  Shape shape = *fact.shape;
  for (Dim& extent : shape) extent = algebra_.ToDim(algebra_.ToSize(extent)).value_or(extent);
  if (Fits(shape)) fact.shape = std::move(shape);
}

void Draft::ResolveAll() {
  absl::flat_hash_map<Shape, Shape> resolved;
  for (Fact& fact : facts_) {
    if (fact.scope != scope_ || !fact.shape || IsStatic(*fact.shape)) continue;
    const auto [entry, is_new] = resolved.try_emplace(*fact.shape);
    if (is_new) {
      Resolve(fact);
      entry->second = *fact.shape;
    }
    fact.shape = entry->second;
  }
}

bool Draft::HasExtent(const Size& size) const {
  const std::optional<Dim> extent = size.number() ? std::nullopt : algebra_.ToDim(size);
  return extent && std::ranges::any_of(facts_, [&](const Fact& fact) {
           return fact.scope == scope_ && fact.shape &&
                  std::ranges::count(*fact.shape, *extent) != 0;
         });
}

std::optional<ValueId> Draft::CarrierOf(SymbolId symbol, int scope) const {
  const auto carries = [&](const Dim& extent) {
    return extent.symbols().size() == 1 && extent.symbols()[0] == symbol;
  };
  const auto found = std::ranges::find_if(facts_, [&](const Fact& fact) {
    return fact.typed() && std::ranges::any_of(*fact.shape, carries) &&
           model_.CommonScope(fact.scope, scope) == fact.scope;
  });
  if (found == facts_.end()) return std::nullopt;
  return static_cast<ValueId>(found - facts_.begin());
}

}  // namespace tautomer::internal::onnx

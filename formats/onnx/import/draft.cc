#include "formats/onnx/import/draft.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "formats/onnx/literals.h"
#include "ir/elements.h"
#include "ir/shape.h"

namespace tautomer::internal::onnx {
namespace {

constexpr size_t kMaxSymbolCount = 4096;

}  // namespace

std::optional<Shape> AllKnown(const Sizes& sizes) {
  Shape shape;
  for (const std::optional<Dim>& size : sizes) {
    if (!size) return std::nullopt;
    shape.push_back(*size);
  }
  return shape;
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
      elements *= static_cast<double>(symbols_[static_cast<size_t>(symbol)].example);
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
  facts_.push_back(std::move(fact));
  return static_cast<ValueId>(facts_.size() - 1);
}

ValueId Draft::AddConstant(Tensor tensor) {
  Fact fact{.dtype = tensor.type().dtype, .shape = tensor.type().shape};
  fact.data = LoaderOf(std::move(tensor));
  return Add(std::move(fact));
}

ValueId Draft::AddSizes(Type type, Sizes sizes) {
  const std::optional<Shape> known = AllKnown(sizes);
  if (known && IsStatic(*known)) return AddConstant(FromInts(type, ExampleSizes(*known)));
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
  if (fact.sizes) return fact.sizes;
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

std::optional<Dim> Draft::NewSymbol(std::string name, int64_t example) {
  if (symbols_.size() == kMaxSymbolCount) return std::nullopt;
  if (name.empty()) name = absl::StrCat("n", symbols_.size());
  while (std::ranges::count(symbols_, name, &Symbol::name) != 0) name += '_';
  symbols_.push_back({std::move(name), std::max<int64_t>(example, 1)});
  return Dim(static_cast<SymbolId>(symbols_.size() - 1));
}

std::optional<Dim> Draft::DerivedSymbol(const std::string& key, int64_t example) {
  if (const auto found = derived_.find(key); found != derived_.end()) return found->second;
  const std::optional<Dim> symbol = NewSymbol("", example);
  if (symbol) derived_.emplace(key, *symbol);
  return symbol;
}

std::optional<Dim> Draft::BroadcastExtent(const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  if (a.is_static() && b.is_static()) return std::nullopt;
  // The symbolic one must be that number, or 1.
  if (a.is_static() || b.is_static()) return a.is_static() ? a : b;
  std::map<std::string, Dim> members;
  for (const Dim& extent : {a, b}) {
    const auto found = broadcast_of_.find(extent);
    if (found == broadcast_of_.end()) {
      members.emplace(Describe(extent), extent);
    } else {
      members.insert(found->second.begin(), found->second.end());
    }
  }
  std::string key = "broadcast";
  for (const auto& [description, extent] : members) absl::StrAppend(&key, " ", description);
  const std::optional<Dim> symbol =
      DerivedSymbol(key, std::max(ExampleSize(a, symbols_), ExampleSize(b, symbols_)));
  if (symbol) broadcast_of_.emplace(*symbol, std::move(members));
  return symbol;
}

}  // namespace tautomer::internal::onnx

#include "property/draft.h"

#include <algorithm>
#include <utility>

#include "ir/elements.h"
#include "ir/infer.h"
#include "ir/shape.h"
#include "support/graphs.h"

namespace tautomer::testing {
namespace {

constexpr int64_t kMaxDraftElements = 1500;
constexpr int kMaxDraftRank = 6;

}  // namespace

Draft::Draft(uint64_t seed) : seed_(seed), common_extent_(Between(2, 4)) {
  if (Chance(50)) graph_.set_stage(Stage::kInsideBackend);
  for (int64_t count = Between(1, 3); count > 0; --count) {
    quantizations_.push_back(RandomQuantization());
  }
  for (int count = OneOf({0, 0, 0, 0, 0, 1, 1, 2}); count > 0; --count) {
    Must(graph_.AddSymbol({"", Between(2, 3)}));
  }
  const Type first = RandomInputType();
  Input(first);
  if (Chance(30)) Input(Chance(70) ? first : RandomInputType());
}

int64_t Draft::Below(int64_t bound) {
  return static_cast<int64_t>(internal::Mix(seed_, draws_++) % std::max<int64_t>(bound, 1));
}

Type Draft::RandomInputType() {
  Type type{Chance(25) ? SomeQuantization().dtype : DType::kFloat32};
  if (Chance(6)) type.dtype = OneOf({DType::kFloat16, DType::kBFloat16, DType::kFloat64});
  if (inside() && Chance(8)) type.encoding = 1;
  type.shape.resize(OneOf({1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 4, 5}));
  for (Dim& dim : type.shape) dim = type.rank() > 4 ? Between(1, 3) : Extent();
  for (size_t symbol = 0; symbol < graph_.symbols().size(); ++symbol) {
    const Dim size = *Dim(static_cast<SymbolId>(symbol)).Times(OneOf({1, 1, 2}));
    type.shape[Chance(40) ? 0 : Below(type.rank())] = size;
  }
  return type;
}

Draft::Quantization Draft::RandomQuantization() {
  // Half are near copies, which differ in one thing that a careless rule would overlook.
  const bool copy = !quantizations_.empty() && Chance(50);
  const int64_t changed = Below(5);
  const auto draws = [&](int field) { return !copy || changed == field; };
  Quantization q = copy ? quantizations_.back() : Quantization{DType::kInt8};
  if (draws(0)) {
    q.dtype = OneOf({DType::kInt8, DType::kInt8, DType::kInt8, DType::kInt8, DType::kUint8,
                     DType::kUint8, DType::kInt16});
    if (Chance(4)) q.dtype = OneOf({DType::kInt32, DType::kInt4, DType::kUint16});
  }
  const internal::Range range = internal::RangeOf(q.dtype);
  if (draws(1)) {
    q.attributes.Set("scale", OneOf({0.1, 0.2, 0.125, 0.25, 0.03, 0.06, 1.0 / 256, 0.007, 1.0}));
    if (Chance(2)) q.attributes.Set("scale", -0.125);
  }
  if (draws(0) || draws(2)) {
    const int64_t odd = std::clamp(OneOf<int64_t>({-3, 5, 127, 128}), range.min, range.max);
    const int64_t least = ByteWidth(q.dtype) == 1 ? range.min : 0;
    q.attributes.Set("zero_point", OneOf<int64_t>({0, 0, odd, odd, least}));
  }
  if (draws(0) || draws(3)) {
    q.attributes.Erase("quant_min").Erase("quant_max");
    if (Chance(60)) {
      q.attributes.Set("quant_min", Chance(30) ? std::max(range.min + 1, OneOf<int64_t>({-127, -8}))
                                               : range.min);
      q.attributes.Set("quant_max", Chance(20) ? 7 : range.max);
    }
  }
  if (draws(4) && (copy || Chance(15))) q.attributes.Set("rounding", std::string("divide"));
  return q;
}

const Draft::Quantization& Draft::SomeQuantization() {
  return quantizations_[Chance(50) ? 0 : Below(std::ssize(quantizations_))];
}

ValueId Draft::Input(const Type& type) {
  return pool_.emplace_back(Must(graph_.AddInput("", type)));
}

ValueId Draft::Constant(const Type& type) {
  if (!internal::IsStatic(type.shape)) return Input(type);
  return Must(graph_.AddConstant("", internal::RandomTensor(type, Below(1000))));
}

ValueId Draft::Constant(const Type& type, double low, double high) {
  if (!internal::IsStatic(type.shape)) return Input(type);
  return Must(graph_.AddConstant("", internal::RandomTensor(type, Below(1000), low, high)));
}

ValueId Draft::Sibling(ValueId x) {
  std::vector<ValueId> siblings;
  for (ValueId other : pool_) {
    if (other != x && graph_.type(other) == graph_.type(x)) siblings.push_back(other);
  }
  return siblings.empty() ? x : siblings[Below(std::ssize(siblings))];
}

ValueId Draft::Apply(const std::string& op, const std::vector<ValueId>& operands,
                     const Attributes& attributes, const std::optional<Type>& result) {
  const Node node{op, operands, attributes};
  const absl::StatusOr<std::vector<Type>> types =
      result ? std::vector{*result} : internal::InferResults(internal::CallOf(graph_, node));
  const std::vector<ValueId> results =
      types.ok() ? ApplyNode(node, *types) : std::vector<ValueId>();
  return results.empty() ? operands.at(0) : results[Below(std::ssize(results))];
}

ValueId Draft::View(ValueId x, Shape shape) {
  return Apply("view", {x}, {}, internal::WithShape(type(x), std::move(shape)));
}

std::vector<ValueId> Draft::ApplyNode(const Node& node, const std::vector<Type>& results) {
  std::vector<Value> values;
  for (const Type& result : results) {
    const std::optional<Dim> count = internal::CheckedProduct(result.shape);
    if (!count || count->factor() < 1 || result.rank() > kMaxDraftRank ||
        internal::ExampleSize(*count, graph_.symbols()) > kMaxDraftElements) {
      return {};
    }
    values.push_back({"", result});
  }
  std::vector<ValueId> added = graph_.AddNode(node, values).value_or(std::vector<ValueId>());
  pool_.insert(pool_.end(), added.begin(), added.end());
  return added;
}

ValueId Draft::SomeValue() { return Chance(65) ? pool_.back() : pool_[Below(std::ssize(pool_))]; }

Graph Draft::Finish() && {
  std::vector<bool> read(graph_.values().size());
  for (const Node& node : graph_.nodes()) {
    for (ValueId operand : node.operands) read[Index(operand)] = true;
  }
  for (ValueId value : pool_) {
    if (value == pool_.back() || Chance(read[Index(value)] ? 3 : 92)) {
      graph_.AddOutput(value).IgnoreError();
    }
  }
  if (Chance(3)) graph_.AddOutput(pool_.back()).IgnoreError();
  return std::move(graph_);
}

}  // namespace tautomer::testing

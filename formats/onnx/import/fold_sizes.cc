#include "formats/onnx/import/fold_sizes.h"

#include <algorithm>
#include <utility>

#include "ir/elements.h"
#include "ir/interpreter.h"
#include "ir/operators.h"
#include "ir/shape.h"

namespace tautomer::internal::onnx {
namespace {

using Size = std::optional<Dim>;

// Runs a movement on the positions of its operands' elements, to see where each ends up.
std::optional<std::vector<Sizes>> MoveSizes(const Draft& draft, Call call,
                                            absl::Span<const ValueId> operands,
                                            absl::Span<const Sizes> elements) {
  const size_t data_operands = HasForm(call.op, Form::kCat) ? operands.size() : 1;
  Sizes pool;
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (i >= data_operands) {
      const std::optional<Tensor> indices = draft.ConstantOf(operands[i]);
      if (!indices) return std::nullopt;
      tensors.push_back(*indices);
      continue;
    }
    const Ints positions = Ascending(elements[i].size(), std::ssize(pool));
    pool.insert(pool.end(), elements[i].begin(), elements[i].end());
    call.operands[i].dtype = DType::kInt64;
    tensors.push_back(FromInts(call.operands[i], positions));
  }
  for (Type& result : call.results) result.dtype = DType::kInt64;
  const absl::StatusOr<std::vector<Tensor>> moved = Evaluate(call, tensors);
  if (!moved.ok()) return std::nullopt;
  std::vector<Sizes> results;
  for (const Tensor& tensor : *moved) {
    Sizes& result = results.emplace_back();
    for (int64_t position : ToInts(tensor)) result.push_back(pool[position]);
  }
  return results;
}

Size SizesAreEqual(const Dim& a, const Dim& b) {
  if (a == b) return 1;
  // A symbol is never negative, which is how exports ask whether a size is the wildcard -1.
  const auto differ = [](const Dim& size, const Dim& number) {
    return number.is_static() && (size.is_static() || (size.factor() > 0 && number.factor() < 0));
  };
  return differ(a, b) || differ(b, a) ? Size(0) : std::nullopt;
}

Size CombineSizes(const Call& call, const Sizes& x) {
  if (call.op == "where") {
    if (x[0] && x[0]->is_static()) return x[*x[0] == 0 ? 2 : 1];
    return x[1] == x[2] ? x[1] : std::nullopt;
  }
  if (!AllKnown(x)) return std::nullopt;
  const DType dtype = call.result().dtype;
  if (call.op == "cast" && x[0]->is_static()) return WrapTo(dtype, x[0]->factor());
  if (call.op == "cast") return x[0];
  if (call.op == "neg") return x[0]->Times(-1);
  if (x.size() != 2) return std::nullopt;
  if (call.op == "add") return x[0]->Plus(*x[1]);
  if (call.op == "mul") return x[0]->Times(*x[1]);
  if (call.op == "div") return x[0]->DividedBy(*x[1]);
  if (call.op == "eq") return SizesAreEqual(*x[0], *x[1]);
  if (call.op == "sub") {
    const Size negated = x[1]->Times(-1);
    return negated ? x[0]->Plus(*negated) : std::nullopt;
  }
  const bool modulo = call.op == "remainder" || call.op == "fmod";
  return modulo && x[0]->DividedBy(*x[1]) ? Size(0) : std::nullopt;
}

std::optional<Sizes> MapSizes(const Call& call, absl::Span<const Sizes> operands) {
  Sizes result(Count(call.result()).factor());
  for (size_t i = 0; i < result.size(); ++i) {
    Sizes arguments;
    for (const Sizes& operand : operands) {
      if (operand.size() != 1 && operand.size() != result.size()) return std::nullopt;
      arguments.push_back(operand[i % operand.size()]);
    }
    result[i] = CombineSizes(call, arguments);
    if (result[i] && !HoldsSize(call.result().dtype, *result[i])) result[i].reset();
  }
  return result;
}

}  // namespace

bool HoldsSize(DType dtype, const Dim& size) {
  // No tensor is long enough to overflow an i64 with a factor of 32 bits.
  if (!size.is_static() && dtype != DType::kInt64) return false;
  return RangeOf(size.is_static() ? dtype : DType::kInt32).Contains({size.factor(), size.factor()});
}

std::optional<std::vector<Sizes>> FoldSizes(const Draft& draft, const Call& call,
                                            absl::Span<const ValueId> operands) {
  const DType dtype = call.result().dtype;
  const auto is_small = [](const Type& type) {
    return IsStatic(type.shape) && Count(type).factor() <= kMaxSizes;
  };
  if ((dtype != DType::kInt64 && dtype != DType::kInt32 && dtype != DType::kBool) ||
      !std::ranges::all_of(call.results, is_small)) {
    return std::nullopt;
  }
  std::vector<Sizes> elements;
  for (ValueId operand : operands) {
    std::optional<Sizes> sizes = draft.SizesOf(operand);
    if (!sizes) return std::nullopt;
    elements.push_back(*std::move(sizes));
  }
  if (HasTrait(call.op, kCopies)) return MoveSizes(draft, call, operands, elements);
  if (!HasForm(call.op, Form::kPointwise)) return std::nullopt;
  std::optional<Sizes> result = MapSizes(call, elements);
  if (!result) return std::nullopt;
  return std::vector<Sizes>{*std::move(result)};
}

}  // namespace tautomer::internal::onnx

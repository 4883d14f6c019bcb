#include "formats/onnx/import/fold_sizes.h"

#include <algorithm>
#include <utility>

#include "ir/elements.h"
#include "ir/interpreter.h"
#include "ir/operators.h"
#include "ir/shape.h"

namespace tautomer::internal::onnx {
namespace {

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

// 1 or 0, where a comparison always goes one way.
Size CompareSizes(SizeAlgebra& algebra, const std::string& op, const Size& a, const Size& b) {
  const auto verdict = [](bool always, bool never) { return always ? 1 : never ? 0 : Size(); };
  // A symbol is never negative, which is how exports ask whether a size is the wildcard -1.
  if (op == "eq") return verdict(a == b, algebra.Differ(a, b));
  if (op == "lt" || op == "le") return CompareSizes(algebra, op == "lt" ? "gt" : "ge", b, a);
  const Size least = op == "gt" ? b + 1 : b;
  if (op == "gt" || op == "ge")
    return verdict(algebra.AtLeast(a, least), algebra.AtLeast(least - 1, a));
  return {};
}

Size CombineSizes(SizeAlgebra& algebra, const Call& call, const Sizes& x) {
  const std::string& op = call.op;
  if (op == "where") return x[0].number() ? x[x[0] == 0 ? 2 : 1] : x[1] == x[2] ? x[1] : Size();
  if (!AllKnown(x)) return {};
  if (op == "cast" && call.result().dtype == DType::kBool)
    return 1 - CompareSizes(algebra, "eq", x[0], 0);
  if (op == "cast") return x[0].number() ? WrapTo(call.result().dtype, *x[0].number()) : x[0];
  if (op == "neg") return -x[0];
  if (op == "abs") return algebra.Max(x[0], -x[0]);
  if (x.size() != 2) return {};
  if (op == "add") return x[0] + x[1];
  if (op == "sub") return x[0] - x[1];
  if (op == "mul") return x[0] * x[1];
  if (op == "maximum") return algebra.Max(x[0], x[1]);
  if (op == "minimum") return algebra.Min(x[0], x[1]);
  if (op != "div" && op != "fmod" && op != "remainder")
    return CompareSizes(algebra, op, x[0], x[1]);
  Size quotient = x[0].DividedBy(x[1]);
  // The first two round towards 0.
  if (!quotient.known() && (op == "remainder" || algebra.AtLeast(x[0], 0))) {
    quotient = algebra.Quotient(x[0], x[1]);
  }
  return op == "div" ? quotient : x[0] - quotient * x[1];
}

std::optional<Sizes> MapSizes(SizeAlgebra& algebra, const Call& call,
                              absl::Span<const Sizes> operands) {
  Sizes result(Count(call.result()).factor());
  for (size_t i = 0; i < result.size(); ++i) {
    Sizes arguments;
    for (const Sizes& operand : operands) {
      if (operand.size() != 1 && operand.size() != result.size()) return std::nullopt;
      arguments.push_back(operand[i % operand.size()]);
    }
    result[i] = CombineSizes(algebra, call, arguments);
    if (!HoldsSize(algebra, call.result().dtype, result[i])) result[i] = Size();
  }
  return result;
}

}  // namespace

bool HoldsSize(SizeAlgebra& algebra, DType dtype, const Size& size) {
  const Range range = RangeOf(dtype);
  if (size.number()) return range.Contains({*size.number(), *size.number()});
  if (dtype != DType::kInt64)
    return algebra.AtLeast(size, range.min) && algebra.AtLeast(range.max, size);
  // No tensor is long enough to overflow an i64 with a factor of 32 bits.
  return size.known() && std::ranges::all_of(size.terms(), [](const Dim& term) {
           return RangeOf(DType::kInt32).Contains({term.factor(), term.factor()});
         });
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
  std::optional<Sizes> result = MapSizes(draft.algebra(), call, elements);
  if (!result) return std::nullopt;
  return std::vector<Sizes>{*std::move(result)};
}

}  // namespace tautomer::internal::onnx

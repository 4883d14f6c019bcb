#include "rewrites/union_checker.h"

#include <algorithm>
#include <cmath>

#include "ir/elements.h"
#include "ir/interpreter.h"
#include "ir/interpreter/accuracy.h"
#include "ir/shape.h"
#include "ir/status.h"

namespace tautomer::internal {
namespace {

// Wide enough that most quantizes saturate somewhere.
constexpr double kTestMagnitude = 8;

Tensor TestVector(const Type& type, uint64_t seed) {
  if (!IsFloat(type.dtype)) return RandomTensor(type, seed);
  return RandomTensor(type, seed, -kTestMagnitude, kTestMagnitude);
}

}  // namespace

void UnionChecker::Make(const Operator& op, OpId id, absl::Span<const ClassId> children) {
  vectors_.push_back(Compute(op, id, children));
}

std::optional<Tensor> UnionChecker::Compute(const Operator& op, OpId id,
                                            absl::Span<const ClassId> children) {
  if (op.call.results.size() != 1 || op.call.result().dtype == DType::kUnknown) return std::nullopt;
  Call call = op.call;
  for (auto* types : {&call.operands, &call.results}) {
    for (Type& type : *types) type = ExampleType(type, symbols_);
  }
  if (op.role == Role::kConstant) {
    absl::StatusOr<Tensor> data = (*op.data)();
    return data.ok() ? std::optional(*data) : std::nullopt;
  }
  // Nodes of these kinds meet only by congruence, so any data will do that their operator fixes.
  if (op.role != Role::kCall && !op.IsFixed()) return TestVector(call.result(), Index(id));
  std::vector<Tensor> operands;
  for (ClassId child : children) {
    const std::optional<Tensor>& vector = vectors_[Index(child)];
    if (!vector) return std::nullopt;
    const absl::StatusOr<Tensor> shaped = vector->Reshaped(call.operands[operands.size()].shape);
    if (!shaped.ok() || !SameElements(shaped->type(), call.operands[operands.size()])) {
      status_.Update(absl::InternalError(
          absl::StrCat("the rule `", rule_, "` gave ", call.op, " an operand of another type")));
      return std::nullopt;
    }
    operands.push_back(*shaped);
  }
  const auto is_nan = [](double x) { return std::isnan(x); };
  if (call.op == "quantize" && std::ranges::any_of(ToDoubles(operands[0]), is_nan))
    return std::nullopt;
  const absl::StatusOr<std::vector<Tensor>> results = Evaluate(call, operands);
  return results.ok() ? std::optional(results->front()) : std::nullopt;
}

void UnionChecker::Merge(ClassId kept, ClassId absorbed) {
  std::optional<Tensor>& a = vectors_[Index(kept)];
  const std::optional<Tensor>& b = vectors_[Index(absorbed)];
  const bool comparable = a && b && SameElements(a->type(), b->type()) && a->size() == b->size();
  bool equal = comparable && !FirstDifference(*a, *b);
  rounded_ |= rounds_ && comparable && !equal;
  if (rounded_ && comparable && !equal) {
    Accuracy accuracy = {.slack = 1e-3, .largest = 1};
    accuracy.Add(*a, *a, *b);
    equal = accuracy.Holds();
  }
  if (a && b && !equal) {
    status_.Update(
        absl::InternalError(absl::StrCat("the rule `", rule_, "` joined unequal values")));
  }
  if (!a) a = b;
}

}  // namespace tautomer::internal

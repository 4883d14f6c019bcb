#include "rewrites/constants.h"

#include <algorithm>

#include "ir/interpreter.h"
#include "ir/shape.h"
#include "ir/status.h"

namespace tautomer::internal {
namespace {

// Bounds the time and the stack that one loader takes.
constexpr int kMaxRecipeSteps = 256;
// A folded constant may be larger than its operands up to this size.
constexpr int64_t kMaxGrownBytes = int64_t{256} * 1024;

bool WorthFolding(const Operator& op) {
  if (op.role != Role::kCall || !IsStatic(op.call.result().shape)) return false;
  if (op.Is("dequantize")) return true;
  if (!op.Is("quantize") && (op.DataOperands() == 0 || op.Has(kPicksByOrder))) return false;
  int64_t operand_bytes = 0;
  for (const Type& operand : op.call.operands) operand_bytes += ExampleBytes(operand, {});
  return ExampleBytes(op.call.result(), {}) <= std::max(operand_bytes, kMaxGrownBytes);
}

}  // namespace

std::optional<RecipeId> Constants::Add(OpId op, absl::Span<const RecipeId> operands) {
  Recipe fresh{op, {operands.begin(), operands.end()}};
  if (language_[op].role != Role::kConstant) {
    if (!WorthFolding(language_[op])) return std::nullopt;
    fresh.steps = 1;
    for (RecipeId operand : operands) {
      if (!Storable(operand) && !language_[op].Is("quantize")) return std::nullopt;
      fresh.steps += recipe(operand).steps;
    }
    if (fresh.steps > kMaxRecipeSteps) return std::nullopt;
  }
  recipes_.push_back(std::move(fresh));
  return static_cast<RecipeId>(recipes_.size() - 1);
}

const Operator& Constants::Leaf(RecipeId id) const {
  while (!IsLeaf(id)) id = recipe(id).operands.front();
  return language_[recipe(id).op];
}

std::shared_ptr<const TensorLoader> Constants::Loader(RecipeId id, const Shape& shape) const {
  const Operator& op = language_[recipe(id).op];
  if (IsLeaf(id)) {
    if (op.call.result().shape == shape) return op.data;
    return std::make_shared<TensorLoader>([data = op.data, shape]() -> absl::StatusOr<Tensor> {
      ASSIGN_OR_RETURN(const Tensor tensor, (*data)());
      return tensor.Reshaped(shape);
    });
  }
  std::vector<std::shared_ptr<const TensorLoader>> loaders;
  for (RecipeId operand : recipe(id).operands) {
    loaders.push_back(Loader(operand, op.call.operands[loaders.size()].shape));
  }
  return std::make_shared<TensorLoader>(
      [call = op.call, loaders = std::move(loaders), shape]() -> absl::StatusOr<Tensor> {
        std::vector<Tensor> operands(loaders.size());
        for (size_t i = 0; i < loaders.size(); ++i) {
          ASSIGN_OR_RETURN(operands[i], (*loaders[i])());
        }
        ASSIGN_OR_RETURN(const std::vector<Tensor> results, Evaluate(call, operands));
        return results.front().Reshaped(shape);
      });
}

}  // namespace tautomer::internal

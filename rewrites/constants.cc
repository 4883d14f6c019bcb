#include "rewrites/constants.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "ir/interpreter.h"
#include "ir/known_attributes.h"
#include "ir/shape.h"
#include "ir/status.h"

namespace tautomer::internal {
namespace {

// Bounds the time and the stack that one loader takes.
constexpr int kMaxRecipeSteps = 256;
// A folded constant may be larger than its operands up to this size.
constexpr int64_t kMaxGrownBytes = int64_t{256} * 1024;

bool WorthFolding(const Operator& op, absl::Span<const RecipeId> operands) {
  if (op.role != Role::kCall || !IsStatic(op.call.result().shape)) return false;
  const bool converts = op.Is("quantize") || op.Is("dequantize");
  const bool copies = op.KeepsElements() && !op.Has(kPicksByOrder);
  const bool scales = op.call.result().dtype == DType::kFloat32 &&
                      (op.Is("add") || op.Is("sub") || op.Is("mul") || op.Is("rsqrt"));
  if (converts || scales ? !HasKnownAttributes(op.call.attributes) : !copies) return false;
  if (op.Is("dequantize")) return true;
  int64_t operand_bytes = 0;
  absl::flat_hash_set<RecipeId> counted;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (counted.insert(operands[i]).second) operand_bytes += ExampleBytes(op.call.operands[i], {});
  }
  return ExampleBytes(op.call.result(), {}) <= std::max(operand_bytes, kMaxGrownBytes);
}

}  // namespace

std::optional<RecipeId> Constants::Add(OpId op, absl::Span<const RecipeId> operands) {
  Recipe fresh{op, {operands.begin(), operands.end()}};
  if (language_[op].role != Role::kConstant) {
    if (!WorthFolding(language_[op], operands)) return std::nullopt;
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

#include "rewrites/constants.h"

#include <utility>

namespace tautomer::internal {

std::optional<RecipeId> Constants::Add(OpId op, absl::Span<const RecipeId> operands) {
  const Operator& own = language_[op];
  const auto [entry, fresh] = tried_.try_emplace({op, {operands.begin(), operands.end()}});
  if (!fresh) return entry->second;
  std::optional<Folded> folded;
  if (own.role == Role::kConstant) {
    folded = {own.data, own.limit};
  } else if (own.info != nullptr || own.IsFixed()) {
    std::vector<Folded> given;
    for (RecipeId operand : operands) given.push_back(recipe(operand).folded);
    folded = folder_.Fold(own.call, given, own.limit);
  }
  if (!folded) return std::nullopt;
  recipes_.push_back({op, entry->first.second, *std::move(folded)});
  return entry->second = static_cast<RecipeId>(recipes_.size() - 1);
}

const Operator& Constants::Leaf(RecipeId id) const {
  while (!IsLeaf(id)) id = recipe(id).operands.front();
  return language_[recipe(id).op];
}

std::shared_ptr<const TensorLoader> Constants::Loader(RecipeId id, const Shape& shape) const {
  const Recipe& own = recipe(id);
  if (language_[own.op].call.result().shape == shape) return own.folded.data;
  return ReshapedLoader(own.folded.data, shape);
}

}  // namespace tautomer::internal

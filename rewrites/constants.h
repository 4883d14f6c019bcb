// The values of the e-graph that can be computed ahead of time.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "ir/fold.h"
#include "rewrites/language.h"

namespace tautomer::internal {

// An operator applied to earlier recipes.
enum class RecipeId : uint32_t {};

class Constants {
 public:
  explicit Constants(const Language& language) : language_(language) {}

  // Nothing for an operator that the ConstantFolder does not fold.
  std::optional<RecipeId> Add(OpId op, absl::Span<const RecipeId> operands);

  Folded::State state(RecipeId id) const { return recipe(id).folded.state; }
  // The constant that the recipe is, or else the first one that it is made from.
  const Operator& Leaf(RecipeId id) const;
  bool IsLeaf(RecipeId id) const { return recipe(id).operands.empty(); }

  // The loader holds all that it needs, and may outlive this object.
  std::shared_ptr<const TensorLoader> Loader(RecipeId id, const Shape& shape) const;

 private:
  struct Recipe {
    OpId op;
    std::vector<RecipeId> operands;
    Folded folded;
  };

  const Recipe& recipe(RecipeId id) const { return recipes_[static_cast<size_t>(id)]; }

  const Language& language_;
  ConstantFolder folder_;
  std::vector<Recipe> recipes_;
  absl::flat_hash_map<std::pair<OpId, std::vector<RecipeId>>, std::optional<RecipeId>> tried_;
};

}  // namespace tautomer::internal

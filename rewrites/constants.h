// Values that can be computed ahead of time. Nothing is computed until someone asks for the data.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "rewrites/language.h"

namespace tautomer::internal {

// An operator applied to earlier recipes.
enum class RecipeId : uint32_t {};

class Constants {
 public:
  explicit Constants(const Language& language) : language_(language) {}

  // Nothing for an operator that is not worth folding, or whose result would be too large.
  std::optional<RecipeId> Add(OpId op, absl::Span<const RecipeId> operands);

  // Whether the value may be written as a constant. A dequantized one stays codes.
  bool Storable(RecipeId id) const { return !language_[recipe(id).op].Is("dequantize"); }
  // The constant that the recipe is, or else the first one that it is made from.
  const Operator& Leaf(RecipeId id) const;
  bool IsLeaf(RecipeId id) const { return recipe(id).operands.empty(); }

  // The loader holds all that it needs, and may outlive this object.
  std::shared_ptr<const TensorLoader> Loader(RecipeId id, const Shape& shape) const;

 private:
  struct Recipe {
    OpId op;
    std::vector<RecipeId> operands;
    // How many operators loading it runs.
    int steps = 0;
  };

  const Recipe& recipe(RecipeId id) const { return recipes_[static_cast<size_t>(id)]; }

  const Language& language_;
  std::vector<Recipe> recipes_;
};

}  // namespace tautomer::internal

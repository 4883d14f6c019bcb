// What is known about each class of the tensor e-graph.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/shape.h"
#include "rewrites/constants.h"
#include "rewrites/language.h"
#include "rewrites/union_checker.h"
#include "tautomer/egraph/analysis.h"

namespace tautomer::internal {

struct ClassFacts {
  // The operator of one of its nodes, whose result has the class's elements.
  OpId maker;
  // Set for a value that is known ahead of time.
  std::optional<RecipeId> recipe;
  // It can be written as a constant, and so costs nothing.
  bool stored = false;
  // All its elements are equal, so no move changes it.
  bool uniform = false;
  // For integers: no element lies outside.
  Range range;
};

class Facts : public egraph::Analysis {
 public:
  // `checker` may be null.
  Facts(const Language& language, UnionChecker* checker)
      : language_(language), constants_(language), checker_(checker) {}

  // These take canonical classes.
  const ClassFacts& operator[](ClassId id) const { return facts_[Index(id)]; }
  // How many classes are moves of each other and of this one, itself included.
  int Layouts(ClassId id) { return family_sizes_[Family(id)]; }

  const Constants& constants() const { return constants_; }

  void Make(const egraph::EGraph& egraph, ClassId fresh, OpId op,
            absl::Span<const ClassId> children) override;
  egraph::DidMerge Merge(ClassId kept, ClassId absorbed) override;
  bool Update(const egraph::EGraph& egraph, ClassId id, OpId op,
              absl::Span<const ClassId> children) override;

 private:
  // What one node says of its class. It makes a recipe only if asked to.
  ClassFacts Derive(const egraph::EGraph& egraph, OpId op, absl::Span<const ClassId> children,
                    bool wants_recipe);
  uint32_t Family(ClassId id);
  uint32_t JoinFamilies(ClassId a, ClassId b);

  const Language& language_;
  Constants constants_;
  UnionChecker* checker_;
  std::vector<ClassFacts> facts_;
  // A union-find of the classes that moves connect.
  std::vector<uint32_t> families_;
  std::vector<int> family_sizes_;
};

}  // namespace tautomer::internal

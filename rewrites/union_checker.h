// Gives every class a test vector, and notices a union of classes whose vectors differ.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "rewrites/language.h"

namespace tautomer::internal {

class UnionChecker {
 public:
  explicit UnionChecker(absl::Span<const Symbol> symbols) : symbols_(symbols) {}

  // Who is to blame for the unions that follow.
  void BeginRule(absl::string_view rule, bool rounds) {
    rule_ = rule;
    rounds_ = rounds;
  }
  // Names the first rule that joined unequal values.
  const absl::Status& status() const { return status_; }

  // Call once per class, in the order of their ids.
  void Make(const Operator& op, OpId id, absl::Span<const ClassId> children);
  void Merge(ClassId kept, ClassId absorbed);

 private:
  std::optional<Tensor> Compute(const Operator& op, OpId id, absl::Span<const ClassId> children);

  absl::Span<const Symbol> symbols_;
  absl::string_view rule_;
  bool rounds_ = false;
  // A rounding rule has joined different bits. From then on, floats need only be close.
  bool rounded_ = false;
  absl::Status status_;
  // By class. None where the value is unknown or depends on the code of a quantized NaN.
  std::vector<std::optional<Tensor>> vectors_;
};

}  // namespace tautomer::internal

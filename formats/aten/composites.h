// ATen operators that have no row in the operator table, and are read as chains of those that do.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/aten/source.h"

namespace tautomer::internal::aten {

// A table operator on one operand.
struct Link {
  std::string op;
  Attributes attributes;
  Shape shape;
  // A second operand: a constant vector of this one index.
  std::optional<int64_t> index;
};
using Chain = std::vector<Link>;

// For each result of `node`, what gives it from the argument `self`. Nothing for any other node.
std::optional<std::vector<Chain>> ChainsOf(const Node& node, const AtenSource& source);

}  // namespace tautomer::internal::aten

// The `where` and `unless` of a kernel.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cost/usage.h"
#include "tautomer/attributes.h"

namespace tautomer::internal {

struct Condition {
  // One of PropertyNames.
  std::string property;
  // The string "absent" stands for no value, and a final * in another for any characters.
  std::vector<Attribute> values;
  bool negated = false;
  // What to say of a kernel whose node does not meet it.
  std::string objection;

  // Of a list of integers, each has to be among the values.
  bool HoldsFor(const Usage& usage) const;
};

// The operators' attributes, and what else a condition may ask about.
std::vector<std::string> PropertyNames();

}  // namespace tautomer::internal

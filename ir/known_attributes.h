// A foreign attribute may mean anything, so what is known of an operator holds only without one.
#pragma once

#include <algorithm>
#include <initializer_list>

#include "absl/strings/string_view.h"
#include "ir/operators.h"
#include "tautomer/attributes.h"

namespace tautomer::internal {

// An attribute of a convolution or a linear on codes. The back end turns each output channel's sum
// into a code in its own way, which goes with this number and that channel's element of the bias.
// So channels may be reordered and split, and nothing else is known of the values.
inline constexpr char kRequantized[] = "requantized";

// Whether each of the attributes has one of these names.
inline bool HasOnly(const Attributes& attributes, std::initializer_list<absl::string_view> names) {
  return std::ranges::all_of(attributes, [&](const Attributes::Entry& entry) {
    return std::ranges::find(names, entry.first) != names.end();
  });
}

// Whether the interpreter's result is all there is to a call or a node. No rule reasons about the
// values of any other.
template <typename CallOrNode>
bool HasKnownAttributes(const CallOrNode& call) {
  const OperatorInfo* info = FindOperator(call.op);
  return info != nullptr && info->Knows(call.attributes);
}

}  // namespace tautomer::internal

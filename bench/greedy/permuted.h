// Running an operator on the other side of a permute.
#pragma once

#include <optional>
#include <vector>

#include "greedy/program.h"

namespace tautomer::greedy {

Ints DimsOf(const Op& permute);
Ints Inverse(const Ints& dims);

struct Permuted {
  Call call;
  // By operand: whether it has to be permuted too. Weights and scalars do not.
  std::vector<bool> follows;
};

// The call that gives permute(op(x...), dims) from permute(x, dims)..., if `op` can run in any
// layout: it is pointwise, or works along one axis, or on rows that `dims` leaves last.
std::optional<Permuted> Permute(const Program& program, const Op& op, const Ints& dims);

// permute(id, dims), after giving `id` as many leading axes as it lacks.
Id PermuteBroadcast(Program& program, Id id, const Ints& dims);

}  // namespace tautomer::greedy

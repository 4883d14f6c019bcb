// Giving every step of a program a priced, so that the steps and the views between them cost
// least.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "rewrites/select/selection.h"

namespace tautomer::internal {

// Whether broadcasting lets `call` read a value of that shape in place of its operand's.
bool ReadsAsItIs(const Call& call, size_t operand, const Shape& shape);

// By step. That of an input or a projection is its operator's own call.
absl::StatusOr<std::vector<PricedCall>> ChooseCalls(Rewriter& rewriter, Speller& speller,
                                                    const Graph& graph, const Selection& selection,
                                                    double tie, absl::Time deadline);

}  // namespace tautomer::internal

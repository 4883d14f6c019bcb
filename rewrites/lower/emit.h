// Writing the chosen steps out as a graph, with the views and constants that they need.
#pragma once

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "rewrites/account.h"
#include "rewrites/select/selection.h"

namespace tautomer::internal {

// `calls` is by step. New values avoid the names in `ancestor`, the graph that the lifted one
// was made from. Fills in the account's sources.
absl::StatusOr<Graph> Emit(Rewriter& rewriter, Speller& speller, const Lifted& lifted,
                           const Selection& selection, absl::Span<const PricedCall> calls,
                           const Graph& ancestor, Account& account);

}  // namespace tautomer::internal

// Applying the rules until they find nothing new.
#pragma once

#include "rewrites/rule_book.h"
#include "tautomer/egraph/run.h"

namespace tautomer::internal {

// With `exact`, no rule of the grade `rounding` is applied. Fails only if a custom rule misbehaves.
absl::StatusOr<egraph::StopReason> Saturate(RuleContext& context, const RuleBook& book, bool exact,
                                            const egraph::Limits& limits);

}  // namespace tautomer::internal

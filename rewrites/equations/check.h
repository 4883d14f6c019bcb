// Looking for a counterexample to an equation.
#pragma once

#include "absl/status/status.h"
#include "rewrites/equations/equation.h"

namespace tautomer::internal {

// Runs both sides in the interpreter, and leaves the equation the typings on which they agreed.
// Fails, naming the rule and its place, if none is left, or if they differ on floats or on a type
// that the rule states.
absl::Status CheckEquation(Equation& equation);

}  // namespace tautomer::internal

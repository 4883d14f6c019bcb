#pragma once

#include <cstdint>

#include "egraph/explain/proof_log.h"
#include "egraph/match/snapshot.h"
#include "egraph/rule_body.h"

namespace tautomer::internal {

// Logs a rewrite between the two sides of an equation as the rule spells them, with one term
// standing for each variable.
void LogInstance(const RuleBody& rule, Action::Equation equation, const Snapshot& snapshot,
                 const uint32_t* frame, ProofLog& log);

}  // namespace tautomer::internal

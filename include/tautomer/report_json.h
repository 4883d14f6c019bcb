// A report as JSON, as `optimize-egraph --report` writes it. docs/cli.md lists the keys.
#pragma once

#include <string>

#include "tautomer/report.h"
#include "tautomer/verify.h"

namespace tautomer {

// One object, with the fields' names as keys. `verification`, if given, goes under that key.
std::string ToJson(const Report& report, const Verification* verification = nullptr);

}  // namespace tautomer

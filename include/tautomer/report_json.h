// A report as JSON, as `optimize-egraph --report` writes it. docs/cli.md lists the keys.
#pragma once

#include <string>

#include "tautomer/io.h"
#include "tautomer/report.h"
#include "tautomer/verify.h"

namespace tautomer {

// One object, with the fields' names as keys. `verification` and `census`, if given, go under
// those keys.
std::string ToJson(const Report& report, const Verification* verification = nullptr,
                   const Census* census = nullptr);

}  // namespace tautomer

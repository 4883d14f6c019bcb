// The report as optimize-egraph prints it.
#pragma once

#include <string>

#include "tautomer/report.h"
#include "tautomer/verify.h"

namespace tautomer::cli {

// A before-and-after table of the operators that changed or cost overhead, and how the search
// ended.
std::string Summarize(const Report& report);
std::string Summarize(const Verification& verification);

}  // namespace tautomer::cli

// The report as optimize-egraph prints it.
#pragma once

#include <optional>
#include <string>

#include "tautomer/io.h"
#include "tautomer/report.h"
#include "tautomer/verify.h"

namespace tautomer::cli {

// A before-and-after table of the operators that changed or cost overhead, and how the search
// ended.
std::string Summarize(const Report& report, const std::optional<Census>& census);
std::string SummarizePorts(const Report& report);
std::string Summarize(const Verification& verification);

}  // namespace tautomer::cli

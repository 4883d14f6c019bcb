// optimize-egraph extract: the cheapest DAG of an e-graph that another tool has written as JSON.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/terminal.h"
#include "tautomer/egraph/extract.h"

namespace tautomer::cli {

struct ExtractFlags {
  // "-" for standard input.
  std::string input;
  // Classes that replace the roots of the file.
  std::vector<std::string> roots;
  // In seconds, reading included. Without it the search takes a fixed number of steps.
  std::optional<double> time_limit;
  egraph::Extractor extractor = egraph::Extractor::kExact;
};

ExitCode RunExtractCommand(const ExtractFlags& flags);

}  // namespace tautomer::cli

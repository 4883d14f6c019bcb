// The main job of optimize-egraph: read, optimize, verify, write.
#pragma once

#include <string>
#include <vector>

#include "cli/terminal.h"
#include "tautomer/io.h"
#include "tautomer/optimize.h"

namespace tautomer::cli {

struct OptimizeFlags {
  std::string input;
  // Each is empty for no file, or "-" for standard output.
  std::string output;
  std::string report;
  std::string html;
  std::string dot;
  std::string dot_egraph;

  std::string backend = "portable";
  std::vector<std::string> rule_files;
  // Apart from what the profile and `options` say.
  ReadOptions reading;
  std::vector<std::pair<std::string, int64_t>> sizes;
  // Apart from the profile and the rules, which those two name.
  Options options;
  bool verify = false;
  bool explain = false;
  bool convert_only = false;
  bool quiet = false;
};

ExitCode RunOptimizeCommand(const OptimizeFlags& flags);

}  // namespace tautomer::cli

#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "tautomer/egraph/extract.h"

namespace tautomer::internal {

// What errors call the classes and nodes of a problem. Those beyond the end go by their index.
struct ProblemNames {
  absl::Span<const std::string> classes;
  absl::Span<const std::string> nodes;
};

absl::StatusOr<egraph::Extraction> ExtractNamed(const egraph::ExtractionProblem& problem,
                                                const egraph::ExtractOptions& options,
                                                const ProblemNames& names);

}  // namespace tautomer::internal

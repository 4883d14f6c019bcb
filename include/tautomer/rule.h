// Equivalences of the caller's own, which join the built-in ones in the e-graph.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "tautomer/graph.h"

namespace tautomer {
namespace internal {
struct Equation;
}

// Equations in the rule language of docs/rewrites.md, each checked in the interpreter. Cheap to
// copy.
//
//   options.rule_files = {*RuleFile::Parse("rule twice exact relu(relu(x)) => relu(x)")};
class RuleFile {
 public:
  // An error names the file and the line, and for a false rule a counterexample.
  static absl::StatusOr<RuleFile> Load(const std::string& path);
  static absl::StatusOr<RuleFile> Parse(absl::string_view text,
                                        absl::string_view file_name = "<rules>");

  const std::vector<internal::Equation>& equations() const { return *equations_; }

 private:
  explicit RuleFile(std::shared_ptr<const std::vector<internal::Equation>> equations)
      : equations_(std::move(equations)) {}

  std::shared_ptr<const std::vector<internal::Equation>> equations_;
};

// An equivalence that needs code. x * sigmoid(x) = silu(x):
//
//   CustomRule{"silu", {"sigmoid", "mul"}, [](Graph& match) -> std::optional<ValueId> {
//     if (match.inputs().size() != 1) return std::nullopt;
//     if (match.nodes().back().operands.size() != 2) return std::nullopt;
//     return *match.Add("silu", {match.inputs()[0]});
//   }};
struct CustomRule {
  // The report counts its equalities under this name.
  std::string name;
  // The operators to look for, each of which gives an operand of the next. Views never stand in the
  // way. `matmul` also stands for mm, bmm, addmm and linear, `slice` for select and split, `cat`
  // for stack, `expand` for the repeats, and `permute` for the pixel shuffles.
  std::vector<std::string> ops;
  // Gets each match as a graph whose output is the last operator's result. Its nodes have as few
  // axes as they can, and each of the other values that they read is one input or constant. It may
  // add nodes and constants, and returns a value with the output's elements in the same order, or
  // nothing. Options::check_unions tests that claim.
  std::function<std::optional<ValueId>(Graph& match)> rewrite;
};

}  // namespace tautomer

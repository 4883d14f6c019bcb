// The one mapping between ATen programs and graphs.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "formats/aten/program.h"
#include "tautomer/graph.h"

namespace tautomer::internal::aten {

struct ImportOptions {
  // Whether a new or changed node may have `target`, given the element type of its first operand.
  // `by_default` is the dialect's answer: yes for any operator as exported, and otherwise for core
  // operators, those that the program has, and those that the profile preserves. Views and clones
  // are written regardless. Called often, and while the optimizer runs.
  std::function<bool(absl::string_view target, DType operand, bool by_default)> may_write;
  // A profile's, by target, with or without ".default". Each declares its operator pure.
  std::map<std::string, std::string> axis_signatures;
  // Whatever the caller needs again when it writes the graph. See ContextOf.
  std::shared_ptr<const void> context;
};

// The pure, contiguous graph of `program`. A node's `origin` is its index in `program.nodes`, and
// its `spelling` the target. Errors name the node.
absl::StatusOr<Graph> Import(Program program, ImportOptions options = {});

// The program for a graph that Import gave, optimized or not. Inputs and outputs keep their names,
// order and dim order, except that constants which are no longer read are left out and new ones
// stand before the first input that is no constant. Every value has its true sizes and strides.
absl::StatusOr<Program> Export(const Graph& graph);

// The `context` with which `graph` was imported, or null if it did not come from Import.
const void* ContextOf(const Graph& graph);

}  // namespace tautomer::internal::aten

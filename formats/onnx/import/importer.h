// One pass over a model's nodes, which takes them through the operator table in order.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "formats/onnx/import/import.h"
#include "formats/onnx/import/operator_table.h"
#include "formats/onnx/names.h"

namespace tautomer::internal::onnx {

// What follows from the model's wiring alone.
struct Survey {
  // By scope.
  std::vector<std::vector<int64_t>> orders;
  absl::flat_hash_set<absl::string_view> read;
  // By node: whether an output depends on it, and whether a fusion needs it as it is.
  std::vector<bool> live;
  std::vector<bool> held;
};

// What one pass leaves to the next. A late node may settle a size that kept an early one opaque.
struct Lessons {
  SizeAlgebra algebra;
  // By scope, since a branch may need what the rest of the model does not.
  std::map<int, SizeFacts> facts;
  // By scope and position: a bit for each axis along which an input of a loop's body changes.
  std::map<std::pair<int, size_t>, uint64_t> changing;
  // Every such input is taken to change, even in rank.
  bool all_change = false;
  bool learning = true;
};

class Importer {
 public:
  // `value_info` is often stale. It is used where inference gives nothing, if `trusting`.
  Importer(const Model& model, const Survey& survey, Lessons& lessons, bool trusting);

  absl::Status AddAll();
  absl::StatusOr<Imported> Finish() &&;

 private:
  using Environment = absl::flat_hash_map<absl::string_view, ValueId>;

  // importer.cc
  void AddInitializers(const Scope& scope);
  absl::Status AddNodes(int scope);
  absl::Status AddNode(int64_t index);
  absl::Status AddKnown(const Site& site, const KnownOperator& known);
  absl::StatusOr<ValueId> Translate(const Site& site, const KnownOperator& known);
  void AddOpaque(const Site& site, const KnownOperator* known, Outlines outlines,
                 const char* reason);
  void AddVerbatim(const Site& site, Node step, Outlines outlines);
  void Bind(const std::string& name, ValueId value);
  ValueId Read(const std::string& name);
  const Declaration* DeclarationOf(const std::string& name) const;
  Fact Complete(Outline outline, const Declaration* declared, const std::string& key);
  absl::Status CheckDeclarations(const Operation& node) const;
  void LeaveScope();

  // bodies.cc
  absl::Status AddControl(const Site& site);
  std::optional<int> BranchTaken(const Site& site) const;
  absl::Status Inline(const Site& site, int branch);
  absl::StatusOr<std::vector<ValueId>> AddBody(const Site& site, int scope);
  void AddArguments(const Site& site, int scope);
  ValueId Capture(ValueId outer);
  Outlines OutlineBranches(const std::vector<std::vector<ValueId>>& results) const;
  Outlines OutlineLoop(const Site& site, const std::vector<ValueId>& results);

  const Model& model_;
  const Survey& survey_;
  Lessons& lessons_;
  Draft draft_;
  Names names_;
  // From the main graph's to the innermost.
  std::vector<Environment> environments_;
  // By scope and outer value.
  absl::flat_hash_map<std::pair<int, ValueId>, ValueId> captures_;
  // The first result of each opaque step that another may repeat.
  absl::flat_hash_map<std::tuple<int, std::string, Attributes, std::vector<std::string>, size_t>,
                      ValueId>
      pure_steps_;
  absl::flat_hash_map<absl::string_view, Declaration> declared_;
  std::vector<const char*> reasons_;
};

}  // namespace tautomer::internal::onnx

// What Import keeps of a program for the optimizer and for Export.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "formats/aten/aten.h"
#include "formats/aten/behavior.h"
#include "formats/aten/sizes.h"
#include "formats/aten/spelling.h"
#include "formats/aten/strides.h"
#include "ir/source.h"

namespace tautomer::internal::aten {

// A value of the program.
struct OriginalValue {
  const Value* value = nullptr;
  // The node that gives it. The inputs come first among the values, in their order.
  std::optional<uint32_t> producer;
  // It is a number that follows from the inputs' sizes, and is no value of the graph.
  bool is_size = false;
  Type type;
  // On the example inputs.
  Layout layout;
  // Its strides follow those of the program's arguments, which may be any.
  bool loose = false;
  // Its memory is written to or looked at as such, so no copy can stand for it.
  bool unstable = false;
  // The results of the program's views of it that fail rather than copy.
  std::vector<Type> views;
};

// A node of the program.
struct OriginalNode {
  // Without the underscore, if the node took its functional form.
  std::string target;
  Behavior behavior;
  bool ignores_strides = false;
  // Whether a graph's node that is `call` can be written as a copy, given the operands' arguments.
  bool copyable = false;
  Call call;
  std::vector<const Argument*> operands;
  uint32_t first_result = 0;
};

// A table operator as it is to be written.
struct Respelt {
  const Overload* spelling;
  Call call;
};

class AtenSource final : public Source {
 public:
  bool takes_constants() const override { return program.takes_constants; }
  bool CanWrite(const Call& call, bool preserved) const override;
  bool strided() const override { return program.dialect != Dialect::kEdge; }
  std::string SpellingOf(const Call& call, absl::string_view preferred) const override;
  std::string ModuleOf(const tautomer::Node& node) const override {
    return OriginOf(node) == nullptr ? "" : program.nodes[node.origin].module;
  }
  bool is_lowered() const override { return true; }
  bool has_channels_last() const override { return channels_last; }
  void DeriveTypicalSizes(absl::Span<Symbol> symbols) const override {
    sizes.DeriveTypical(symbols);
  }
  absl::StatusOr<Graph> Legalize(Graph graph) const override;

  // The best spelling for a table operator that has to be written, whether or not CanWrite allows
  // it. `spelling` is the graph's.
  std::optional<Respelt> Spell(const Call& call, absl::string_view spelling) const;

  const OriginalValue& ValueNamed(absl::string_view name) const { return values[ids.at(name)]; }
  // The index of the program's input that `value` is, if it is one.
  std::optional<uint32_t> InputOf(const tautomer::Value& value) const;
  // Whether an output may be copied to that input after the last node.
  bool IsOverwritten(uint32_t input) const;
  // Null if the node has none.
  const OriginalNode* OriginOf(const tautomer::Node& node) const;

  Program program;
  ImportOptions options;
  Sizes sizes;
  // How many of its symbols are those of the graph. The rest stand for strides.
  size_t symbol_count = 0;
  std::vector<OriginalValue> values;
  absl::flat_hash_map<absl::string_view, uint32_t> ids;
  std::vector<OriginalNode> nodes;
  // The value that each of the graph's outputs was, and whether its memory was its own.
  std::vector<uint32_t> outputs;
  std::vector<bool> distinct_outputs;
  // An input is channels-last, or a node asks for that. Strides that only permutes give do not
  // count, since ExecuTorch's permutes copy.
  bool channels_last = false;
  absl::flat_hash_set<std::string> targets;
  // The names in any Node::attributes.
  absl::flat_hash_set<std::string> extra_attributes;

 private:
  bool Allows(const Overload& spelling, const Call& call, bool preserved) const;
  std::optional<Respelt> Choose(Call call, absl::string_view spelling,
                                absl::FunctionRef<bool(const Overload&)> allowed) const;
};

// Null for a graph that did not come from Import.
const AtenSource* SourceOf(const Graph& graph);

// Whether a table operator may read or give a value of this type.
bool IsReadable(const Type& type);

// Whether the graph's operator is written as a copy of its origin, whatever its types.
bool IsOpaque(absl::string_view op);

}  // namespace tautomer::internal::aten

#include "formats/onnx/import/order.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ir/status.h"

namespace tautomer::internal::onnx {
namespace {

// For each value, the index of its node, or -1 for an input or an initializer.
using Definitions = absl::flat_hash_map<absl::string_view, int64_t>;

absl::StatusOr<Definitions> DefinitionsOf(const Model& model, const Scope& scope) {
  Definitions definitions;
  const auto define = [&](const std::string& name, int64_t node) {
    if (name.empty())
      return node < 0 ? Invalid("an input or initializer has no name") : absl::OkStatus();
    return definitions.emplace(name, node).second ? absl::OkStatus()
                                                  : Invalid("`", name, "` is defined twice");
  };
  for (const Declaration& input : scope.inputs) RETURN_IF_ERROR(define(input.name, -1));
  // An initializer may give an input its default.
  Definitions inputs = std::exchange(definitions, {});
  for (const Initializer& tensor : scope.initializers) RETURN_IF_ERROR(define(tensor.name, -1));
  definitions.merge(inputs);
  for (int64_t index : scope.nodes) {
    for (const std::string& output : model.nodes[index].outputs) {
      const absl::Status status = define(output, index);
      if (!status.ok()) return At(DescribeNode(model, index), status);
    }
  }
  for (const Declaration& output : scope.outputs) {
    if (scope.parent < 0 && !definitions.contains(output.name)) {
      return Invalid("nothing defines the output `", output.name, "`");
    }
  }
  return definitions;
}

}  // namespace

absl::StatusOr<std::vector<int64_t>> ExecutionOrder(const Model& model, const Scope& scope) {
  ASSIGN_OR_RETURN(const Definitions definitions, DefinitionsOf(model, scope));
  enum class State : uint8_t { kWaiting, kOpen, kPlaced };
  absl::flat_hash_map<int64_t, State> states;
  std::vector<int64_t> order;
  // Nodes that are open, each with the number of its reads that have been looked at.
  std::vector<std::pair<int64_t, size_t>> path;
  const auto open = [&](int64_t index) {
    if (states[index] != State::kWaiting) return;
    states[index] = State::kOpen;
    path.emplace_back(index, 0);
  };
  for (int64_t root : scope.nodes) {
    for (open(root); !path.empty();) {
      const int64_t index = path.back().first;
      const size_t read = path.back().second++;
      const Operation& node = model.nodes[index];
      if (read == node.inputs.size() + node.captures.size()) {
        states[index] = State::kPlaced;
        order.push_back(index);
        path.pop_back();
        continue;
      }
      const std::string& name =
          read < node.inputs.size() ? node.inputs[read] : node.captures[read - node.inputs.size()];
      if (name.empty()) continue;
      const auto found = definitions.find(name);
      // What a body reads from outside is checked with its node.
      if (found == definitions.end() && scope.parent >= 0) continue;
      if (found == definitions.end()) {
        return Invalid(DescribeNode(model, index), ": it reads `", name,
                       "`, which nothing defines");
      }
      if (found->second < 0) continue;
      if (states[found->second] == State::kOpen) {
        return Invalid(DescribeNode(model, index), ": it reads `", name, "`, which depends on it");
      }
      open(found->second);
    }
  }
  return order;
}

std::string DescribeNode(const Model& model, int64_t index) {
  const Operation& node = model.nodes[index];
  return absl::StrCat("node ", index, " (", node.op_type,
                      node.name.empty() ? "" : absl::StrCat(" `", node.name, "`"), ")");
}

}  // namespace tautomer::internal::onnx

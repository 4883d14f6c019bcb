#include "formats/onnx/source.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "formats/onnx/export/kernels.h"
#include "formats/onnx/export/spelling.h"
#include "formats/onnx/markers.h"
#include "ir/axes/move.h"
#include "ir/axes/signature.h"
#include "ir/operators.h"

namespace tautomer::internal::onnx {
namespace {

// The element type that selects the kernel.
DType KernelType(const Call& call) {
  if (call.op == "quantize" || call.op == "where" || call.operands.empty()) {
    return call.result().dtype;
  }
  return call.operands.front().dtype;
}

// ONNX Runtime picks the kernel of a Transpose without regard to unit axes, so one that is out of
// place can make it ten times slower.
bool IsSlowedByUnitAxes(const Call& permute) {
  Shape shape = permute.operands[0].shape;
  std::ranges::replace(shape, Dim(1), Dim(2));
  return Move(shape, permute.attributes.GetInts("dims")).kind() > Move::Of(permute).kind();
}

}  // namespace

ModelSource::ModelSource(Model model, const Imported& imported)
    : model_(std::move(model)), sizes_(imported.sizes) {
  sizes_.reshapes.resize(model_.scopes.size());
  for (const Value& value : imported.graph.values()) types_.emplace(value.name, value.type);
  for (const Node& node : imported.graph.nodes()) {
    const OperatorInfo* info = FindOperator(node.op);
    const Call call = CallOf(imported.graph, node);
    if (info == nullptr || info->form == Form::kFixed) {
      const char* reason = node.origin < 0 ? nullptr : imported.reasons[node.origin];
      if (reason != nullptr && !SignatureOf(call))
        ++opaque_[{model_.nodes[node.origin].op_type, reason}];
      continue;
    }
    if (node.spelling.starts_with("Global")) pooled_.insert(call.operands[0]);
    const absl::StatusOr<NodeSequence> spelling = Spell(call, model_.opset);
    if (!spelling.ok() || spelling->steps.empty()) continue;
    used_.emplace(spelling->steps.back().op_type, KernelType(call));
  }
}

bool ModelSource::CanWrite(const Call& call, bool /*preserved*/) const {
  if (!model_.rewritable) return false;
  const OperatorInfo* info = FindOperator(call.op);
  // An opaque node is written as it was read, on whatever operands its axis signature allows.
  if (info == nullptr || info->form == Form::kView) return true;
  if (call.op == "permute" && IsSlowedByUnitAxes(call)) return false;
  const absl::StatusOr<NodeSequence> spelling = Spell(call, model_.opset);
  if (!spelling.ok()) return false;
  if (call.attributes.Has(kFormulaAttribute)) return true;
  if ((spelling->steps.size() != 1 && !spelling->runs_as_one) || spelling->reshapes_data)
    return false;
  const std::string& op_type = spelling->steps.back().op_type;
  return HasKernel(op_type, KernelType(call), model_.opset) ||
         used_.contains(std::pair(op_type, KernelType(call)));
}

std::string ModelSource::ModuleOf(const Node& node) const {
  if (node.origin < 0 || node.origin >= std::ssize(model_.nodes)) return "";
  const std::string& name = model_.nodes[node.origin].name;
  const size_t last = name.rfind('/');
  if (last == std::string::npos) return "";
  return absl::StrJoin(absl::StrSplit(name.substr(0, last), '/', absl::SkipEmpty()), ".");
}

bool ModelSource::Had(const std::string& name, const Type& type) const {
  const auto found = types_.find(name);
  return found != types_.end() && found->second == type;
}

}  // namespace tautomer::internal::onnx

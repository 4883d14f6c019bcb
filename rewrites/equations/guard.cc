#include "rewrites/equations/guard.h"

#include <algorithm>
#include <cmath>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"

namespace tautomer::internal {
namespace {

bool IsStep(const Operator& op) {
  static constexpr absl::string_view kSteps[] = {"floor", "ceil", "round",
                                                 "sign",  "fmod", "remainder"};
  const Call& call = op.call;
  if (call.results.empty() || std::ranges::none_of(call.operands, IsFloat, &Type::dtype)) {
    return false;
  }
  // Infinities stay where they are, and ranks change only between values that were as good as tied.
  if (op.Has(kRanks) || op.Is("isnan") || op.Is("isinf") ||
      (op.Has(kPredicate) && std::isinf(call.attributes.GetFloat("other")))) {
    return false;
  }
  const Type& result = call.result();
  const bool narrows = result.dtype != DType::kFloat32 && result.dtype != DType::kFloat64 &&
                       result.dtype != DType::kUnknown;
  return narrows || result.encoding != 0 || absl::c_linear_search(kSteps, call.op) ||
         call.attributes.Has("rounding_mode") || absl::StrContains(call.op, "quant") ||
         call.op == "choose_qparams";
}

}  // namespace

// Lifting numbers each node as its class, and after its operands.
StepGuard::StepGuard(Rewriter& rewriter) : rewriter_(rewriter) {
  const auto count = static_cast<uint32_t>(rewriter.egraph().class_id_limit());
  std::vector<bool> dequantized(count);
  const auto reads_dequantize = [&](const Term& term) {
    return std::ranges::any_of(term.operands, [&](ClassId id) { return dequantized[Index(id)]; });
  };
  for (uint32_t i = 0; i < count; ++i) {
    const Term term = rewriter.term(NodeId{i});
    dequantized[i] = absl::StrContains(term.call().op, "dequantize") ||
                     (term.op.Has(kCopies) && reads_dequantize(term));
    if (IsStep(term.op)) steps_.insert(steps_.end(), term.operands.begin(), term.operands.end());
  }
  const std::vector<bool> below_steps = BelowSteps();
  std::vector<bool> quantized(count);
  for (uint32_t i = count; i-- > 0;) {
    const Term term = rewriter.term(NodeId{i});
    if (term.operands.empty()) continue;
    if (below_steps[i] || reads_dequantize(term)) unrounded_.insert(term.from.node);
    if (quantized[i] && reads_dequantize(term)) kernels_.insert(term.from.node);
    if (term.call().op == "quantize" ||
        (quantized[i] && (term.op.Has(kCopies) || term.op.Has(kClamps)))) {
      for (ClassId operand : term.operands) quantized[Index(operand)] = true;
    }
  }
}

std::vector<bool> StepGuard::BelowSteps() const {
  const egraph::EGraph& egraph = rewriter_.egraph();
  std::vector<bool> below(egraph.class_id_limit());
  for (std::vector<ClassId> pending = steps_; !pending.empty();) {
    const ClassId id = egraph.Find(pending.back());
    pending.pop_back();
    if (below[Index(id)]) continue;
    below[Index(id)] = true;
    for (NodeId node : egraph.nodes(id)) {
      pending.insert(pending.end(), egraph.children(node).begin(), egraph.children(node).end());
    }
  }
  return below;
}

bool StepGuard::Breached() const {
  if (rewriter_.rounded().empty()) return false;
  const std::vector<bool> below = BelowSteps();
  return std::ranges::any_of(rewriter_.rounded(),
                             [&](ClassId id) { return below[Index(rewriter_.Find(id))]; });
}

}  // namespace tautomer::internal

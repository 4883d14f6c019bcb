// Pointwise functions between a dequantize and a quantize of 8 bits are functions of 256 codes.
#include <algorithm>
#include <utility>

#include "absl/functional/function_ref.h"
#include "ir/quantization.h"
#include "rewrites/rules/rules.h"

namespace tautomer::internal {
namespace {

// The longest chain of operators that is tabulated.
constexpr size_t kMaxTabulated = 6;

// Gets a dequantize, and the operators from it to the quantize.
using Visit = absl::FunctionRef<void(const Term&, const std::vector<OpId>&)>;

// The node as an operator with one float operand, into which one with a scalar constant is turned.
std::optional<std::pair<OpId, ClassId>> AsFunction(Rewriter& rewriter, const Term& term) {
  if (!term.op.Is(Form::kPointwise) || term.operands.empty() ||
      !IsFloat(term.call().operands[0].dtype)) {
    return std::nullopt;
  }
  if (term.operands.size() == 1) return std::pair(term.op_id, term.operands[0]);
  // These may take their second operand as an attribute.
  if (term.op.info->min_operands != 1) return std::nullopt;
  const bool commutes =
      term.op.Is("mul") || (term.op.Is("add") && !term.call().attributes.Has("alpha"));
  const size_t data = commutes && rewriter.IsWeight(term.operands[0]) ? 1 : 0;
  Call call = term.call();
  const auto plain = [](const Type& type) { return SameElements(type, {DType::kFloat32}); };
  if (Count(call.operands[1 - data]) != 1 || !std::ranges::all_of(call.operands, plain))
    return std::nullopt;
  // Such a back end makes an integer kernel of it, whose rounding no table knows.
  const CostModel& model = rewriter.model();
  if (model.before_backend() && model.backend().parameters_on_tensors &&
      !rewriter.Terms(term.operands[1 - data], "dequantize").empty()) {
    return std::nullopt;
  }
  const std::optional<std::vector<double>> scalar = rewriter.Values(term.operands[1 - data]);
  if (!scalar) return std::nullopt;
  call.attributes.Set("other", scalar->front());
  call.operands = {WithShape(call.operands[0], call.result().shape)};
  return std::pair(rewriter.language().Intern(call).op, term.operands[data]);
}

// Follows functions from `id` up to a dequantize. `chain` holds those passed so far.
void ForEachChain(Rewriter& rewriter, ClassId id, std::vector<OpId> chain, Visit visit) {
  chain.insert(chain.begin(), kIdentity);
  for (NodeId node : rewriter.egraph().nodes(id)) {
    const Term term = rewriter.term(node);
    if (term.op.Is("dequantize") && ByteWidth(term.call().operands[0].dtype) == 1) {
      chain.front() = term.op_id;
      visit(term, chain);
    } else if (const auto function = AsFunction(rewriter, term);
               function && chain.size() <= kMaxTabulated) {
      chain.front() = function->first;
      ForEachChain(rewriter, function->second, chain, visit);
    }
  }
}

}  // namespace

// quantize(f(dequantize(x))) = table[x]
void FormLookupTable(RuleContext& context, const Match& match) {
  Rewriter& rewriter = context.rewriter;
  const CostModel& model = rewriter.model();
  const Term& quantize = match.outer;
  if (model.before_backend() || !model.Lists("lookup") || !IsPerTensor(quantize.call())) return;
  ForEachChain(rewriter, quantize.operands[0], {quantize.op_id},
               [&](const Term& dequantize, const auto& chain) {
                 if (context.tables.Of(chain) == nullptr) return;
                 const ClassId table = context.tables.ConstantOf(quantize, chain);
                 const Call lookup = {"lookup",
                                      {},
                                      {dequantize.call().operands[0], rewriter.elements(table)},
                                      quantize.call().results};
                 rewriter.Equate(quantize.result,
                                 rewriter.Add(quantize, lookup, {dequantize.operands[0], table}));
               });
}

// quantize(f(dequantize(x))) = x, where the two grids differ as f makes the values differ.
void DropIdleFunction(RuleContext& context, const Match& match) {
  Rewriter& rewriter = context.rewriter;
  const Term& quantize = match.outer;
  if (!IsPerTensor(quantize.call())) return;
  ForEachChain(rewriter, quantize.operands[0], {quantize.op_id},
               [&](const Term& dequantize, const auto& chain) {
                 const ClassId x = dequantize.operands[0];
                 const Range range = rewriter.facts(x).range;
                 const bool other_grid = GridOf(quantize.call()) != GridOf(dequantize.call());
                 if (chain.size() > 2 &&
                     SameElements(rewriter.elements(x), quantize.call().result()) &&
                     !(other_grid && rewriter.model().backend().parameters_on_tensors) &&
                     context.tables.OnlyClamps(chain, range, range)) {
                   rewriter.Equate(quantize.result, x);
                 }
               });
}

}  // namespace tautomer::internal

#include "rewrites/rules/code_tables.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/elements.h"
#include "ir/interpreter.h"
#include "ir/known_attributes.h"
#include "ir/quantization.h"

namespace tautomer::internal {
namespace {

std::optional<CodeTable> Tabulate(const Language& language, const std::vector<OpId>& chain) {
  const Call& dequantize = language[chain.front()].call;
  const DType dtype = dequantize.operands[0].dtype;
  if (!IsPerTensor(dequantize) || ByteWidth(dtype) > 2 ||
      dequantize.result().dtype != DType::kFloat32) {
    return std::nullopt;
  }
  CodeTable table{RangeOf(dtype)};
  table.values.resize(table.codes.max - table.codes.min + 1);
  std::iota(table.values.begin(), table.values.end(), static_cast<double>(table.codes.min));
  for (OpId op : chain) {
    const std::optional<Tensor> next = MapValues(language[op].call, table.values);
    if (!next) return std::nullopt;
    table.tensor = *next;
    table.values = ToDoubles(*next);
  }
  return table;
}

}  // namespace

const CodeTable* CodeTables::Of(std::vector<OpId> chain) {
  for (OpId& op : chain) op = OnOneElement(op);
  const auto [entry, fresh] = tables_.try_emplace(chain);
  if (fresh) entry->second = Tabulate(rewriter_.language(), chain);
  return entry->second ? &*entry->second : nullptr;
}

OpId CodeTables::OnOneElement(OpId op) {
  const auto [entry, fresh] = scalar_ops_.try_emplace(op, op);
  if (!fresh || rewriter_.language()[op].call.operands.size() != 1) return entry->second;
  Call call = rewriter_.language()[op].call;
  call.operands[0].shape = call.results[0].shape = {1};
  return entry->second = rewriter_.language().Intern(call).op;
}

bool CodeTables::OnlyClamps(const std::vector<OpId>& chain, Range range, Range limits) {
  const CodeTable* table = Of(chain);
  if (table == nullptr) return false;
  for (int64_t code = range.min; code <= range.max; ++code) {
    if ((*table)[code] != static_cast<double>(std::clamp(code, limits.min, limits.max)))
      return false;
  }
  return true;
}

ClassId CodeTables::ConstantOf(const Term& like, const std::vector<OpId>& chain) {
  const auto [entry, fresh] = constants_.try_emplace(Of(chain));
  if (fresh) {
    const Tensor& table = Of(chain)->tensor;
    entry->second = rewriter_.AddConstant(
        {like.from.node}, table.type(), std::make_shared<TensorLoader>([table] { return table; }));
  }
  return entry->second;
}

std::optional<Tensor> MapValues(const Call& call, absl::Span<const double> values) {
  if (!HasKnownAttributes(call)) return std::nullopt;
  Call flat = call;
  flat.operands[0].shape = flat.results[0].shape = {std::ssize(values)};
  absl::StatusOr<std::vector<Tensor>> results =
      Evaluate(flat, {FromDoubles(flat.operands[0], values)});
  return results.ok() ? std::optional(results->front()) : std::nullopt;
}

bool SameValue(double a, double b) { return a == b && std::signbit(a) == std::signbit(b); }

bool HasPlainScales(const Rewriter& rewriter, const Term& conversion) {
  const Call& call = conversion.call();
  const Type& real = conversion.op.Is("quantize") ? call.operands[0] : call.result();
  if (real.dtype != DType::kFloat32 || !HasKnownAttributes(call)) return false;
  if (IsPerTensor(call)) return IsPlainScale(GridOf(call).scale);
  const std::optional<std::vector<double>> scales = rewriter.Values(conversion.operands[1]);
  return scales && std::ranges::all_of(*scales, IsPlainScale);
}

}  // namespace tautomer::internal

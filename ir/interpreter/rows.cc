// Operators that read whole axes. Those are moved to the end, so that each kernel works on rows.
#include <algorithm>
#include <cmath>
#include <functional>

#include "ir/interpreter/arithmetic.h"
#include "ir/interpreter/kernels.h"
#include "ir/interpreter/strided.h"
#include "ir/operators.h"
#include "ir/shape.h"

namespace tautomer::internal {
namespace {

// Appends the results for one row, which it may overwrite.
template <typename Number>
using RowKernel = std::function<void(absl::Span<Number> row, std::vector<Number>& results)>;

template <typename Number>
RowKernel<Number> AnyNumberKernel(const Call& call) {
  using Row = absl::Span<Number>;
  using Results = std::vector<Number>;
  if (HasTrait(call.op, kRanks)) {
    return [max = call.op == "argmax"](Row row, Results& out) {
      const Number best = Extreme(row, max);
      const auto wins = [&](Number value) { return value == best || std::isnan(value); };
      out.push_back(static_cast<Number>(std::ranges::find_if(row, wins) - row.begin()));
    };
  }
  if (call.op == "sort") {
    return [descending = call.attributes.GetBool("descending")](Row row, Results& out) {
      std::ranges::sort(row, [](Number a, Number b) { return ComesBefore(a, b); });
      if (descending) std::ranges::reverse(row);
      out.insert(out.end(), row.begin(), row.end());
    };
  }
  if (call.op != "cumsum") return nullptr;
  return [](Row row, Results& out) {
    ExactSum<Number> sum;
    for (Number value : row) {
      sum.Add(value);
      out.push_back(sum.Total());
    }
  };
}

RowKernel<double> FloatKernel(const Call& call) {
  using Row = absl::Span<double>;
  if (call.op == "softmax" || call.op == "log_softmax") {
    return [log = call.op == "log_softmax"](Row row, Floats& out) {
      const double largest = Extreme(row, true);
      ExactSum<double> sum;
      for (double value : row) sum.Add(std::exp(value - largest));
      const double total = sum.Total();
      for (double value : row) {
        out.push_back(log ? value - largest - std::log(total) : std::exp(value - largest) / total);
      }
    };
  }
  if (call.op != "glu") return nullptr;
  return [](Row row, Floats& out) {
    const size_t half = row.size() / 2;
    for (size_t i = 0; i < half; ++i) out.push_back(row[i] / (1 + std::exp(-row[half + i])));
  };
}

template <typename Number>
RowKernel<Number> ReductionKernel(const Call& call, Formula<Number> formula) {
  if (formula == nullptr) return nullptr;
  std::vector<Number> arguments;
  for (const Setting& setting : SettingsOf(*FindOperator(call.op), call.attributes)) {
    arguments.push_back(ToNumbers<Number>(FromDoubles({DType::kFloat64}, {setting.number}))[0]);
  }
  return [=, dtype = call.result().dtype](absl::Span<Number> row, std::vector<Number>& out) {
    out.push_back(formula(dtype, row, arguments.data()));
  };
}

template <typename Number>
absl::StatusOr<Tensor> MapRows(const Call& call, const Tensor& operand,
                               const RowKernel<Number>& kernel) {
  if (!kernel) return NoKernel(call);
  const bool reduces = HasForm(call.op, Form::kReduce);
  const int64_t axis = call.attributes.GetInt("axis");
  const absl::Span<const int64_t> axes =
      reduces ? call.attributes.GetInts("axes") : absl::MakeConstSpan(&axis, 1);
  Ints order = Ascending(operand.type().rank());
  std::ranges::stable_partition(order, [&](int64_t i) { return std::ranges::count(axes, i) == 0; });
  int64_t length = 1;
  for (int64_t i : axes) length *= operand.type().shape[i].factor();

  const Tensor rows = PermuteTensor(operand, order);
  std::vector<Number> values = ToNumbers<Number>(rows);
  std::vector<Number> results;
  for (size_t start = 0; start < values.size(); start += length) {
    kernel(absl::MakeSpan(&values[start], length), results);
  }
  if (reduces || HasTrait(call.op, kRanks)) return FromNumbers(call.result(), results);
  Type type = WithShape(call.result(), rows.type().shape);
  type.shape.back() = call.result().shape[axis];
  return MoveAxis(FromNumbers(type, results), type.rank() - 1, static_cast<int>(axis));
}

Tensor NormalizeLastAxes(const Call& call, Tensors operands) {
  const absl::Span<const Dim> shape = call.result().shape;
  const int64_t length = Product(shape.last(call.attributes.GetInt("rank", 1))).factor();
  Floats values = ToDoubles(operands[0]);
  NormalizeRows(values, length, call.op == "layer_norm",
                call.attributes.GetFloat("eps", kDefaultEpsilon), call.result().dtype);
  const Floats weight = operands.size() > 1 ? ToDoubles(operands[1]) : Floats(length, 1);
  const Floats bias = operands.size() > 2 ? ToDoubles(operands[2]) : Floats(length, 0);
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = values[i] * weight[i % length] + bias[i % length];
  }
  return FromDoubles(call.result(), values);
}

}  // namespace

absl::StatusOr<Tensor> EvaluateRows(const Call& call, Tensors operands) {
  if (HasForm(call.op, Form::kRows)) return NormalizeLastAxes(call, operands);
  if (const RowKernel<double> kernel = FloatKernel(call)) return MapRows(call, operands[0], kernel);
  const OperatorInfo& info = *FindOperator(call.op);
  const ReferenceKernel& own = info.kernel;
  const bool only_floats = own.on_floats != nullptr && own.on_integers == nullptr;
  const Tensor operand =
      info.Has(kSums) && !only_floats ? CastTo(operands[0], call.result().dtype) : operands[0];
  const bool reduces = info.form == Form::kReduce;
  if (only_floats || IsFloat(operand.type().dtype)) {
    return MapRows(call, operand,
                   reduces ? ReductionKernel(call, own.on_floats) : AnyNumberKernel<double>(call));
  }
  return MapRows(call, operand,
                 reduces ? ReductionKernel(call, own.on_integers) : AnyNumberKernel<int64_t>(call));
}

}  // namespace tautomer::internal

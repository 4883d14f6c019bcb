
#include "ir/interpreter/arithmetic.h"
#include "ir/interpreter/kernels.h"
#include "ir/interpreter/strided.h"
#include "ir/operators.h"
#include "ir/shape.h"

namespace tautomer::internal {
namespace {

// A batch of matrices, with the axis that is summed over last.
template <typename Number>
struct MatrixBatch {
  MatrixBatch(const Tensor& operand, bool transpose, const Shape& result_batch) {
    const int rank = operand.type().rank();
    const Tensor matrices = rank == 1   ? *operand.Reshaped({1, operand.size()})
                            : transpose ? MoveAxis(operand, rank - 2, rank - 1)
                                        : operand;
    const Shape& shape = matrices.type().shape;
    values = ToNumbers<Number>(matrices);
    rows = shape[shape.size() - 2].factor();
    columns = shape.back().factor();
    const Type batch{DType::kInt64, Shape(shape.begin(), shape.end() - 2)};
    matrix_of =
        ToInts(BroadcastTo(FromInts(batch, Ascending(Count(batch).factor())), result_batch));
  }

  const Number* Row(size_t item, int64_t row) const {
    return &values[(matrix_of[item] * rows + row) * columns];
  }

  std::vector<Number> values;
  int64_t rows;
  int64_t columns;
  // For each item of the result's batch.
  Ints matrix_of;
};

template <typename Number>
Tensor MultiplyMatrices(const Call& call, Tensors operands) {
  const Type& result = call.result();
  const Shape batch(result.shape.begin(), result.shape.end() - std::min(result.rank(), 2));
  const MatrixBatch<Number> a(operands[0], ReadsTransposed(call, 0), batch);
  const MatrixBatch<Number> b(operands[1], !ReadsTransposed(call, 1), batch);
  std::vector<Number> values = operands.size() > 2
                                   ? ToNumbers<Number>(BroadcastTo(operands[2], result.shape))
                                   : std::vector<Number>(Count(result).factor());
  Number* value = values.data();
  for (size_t item = 0; item < a.matrix_of.size(); ++item) {
    for (int64_t i = 0; i < a.rows; ++i) {
      for (int64_t j = 0; j < b.rows; ++j, ++value) {
        // A kernel adds the bias to the rounded product, so a huge one cannot cancel that exactly.
        const bool last = IsFloat(result.dtype) && std::abs(static_cast<double>(*value)) > 0x1p64;
        const Number sum =
            DotProduct(a.Row(item, i), b.Row(item, j), a.columns, last ? 0 : *value, result.dtype);
        *value = last
                     ? *value + static_cast<Number>(RoundTo(result.dtype, static_cast<double>(sum)))
                     : sum;
      }
    }
  }
  return FromNumbers(result, values);
}

}  // namespace

absl::StatusOr<Tensor> EvaluateMatmul(const Call& call, Tensors operands) {
  return IsFloat(call.result().dtype) ? MultiplyMatrices<double>(call, operands)
                                      : MultiplyMatrices<int64_t>(call, operands);
}

}  // namespace tautomer::internal

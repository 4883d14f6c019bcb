// What each pointwise operator does to one element.
#pragma once

#include <cstdint>
#include <functional>

#include "ir/call.h"

namespace tautomer::internal {

// Unary operators ignore the second argument.
template <typename Number>
using ScalarFunction = std::function<Number(Number, Number)>;

// Both are empty for an operator that is not defined on that kind of number. `dtype` is the type of
// the arithmetic. A predicate gives 0 or 1, and an integer divisor must not be 0.
ScalarFunction<double> FloatFunction(const Call& call, DType dtype);
ScalarFunction<int64_t> IntegerFunction(const Call& call);

}  // namespace tautomer::internal

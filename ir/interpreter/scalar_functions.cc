#include "ir/interpreter/scalar_functions.h"

#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include "ir/interpreter/arithmetic.h"

namespace tautomer::internal {
namespace {

template <typename Number>
using NamedFunction = std::pair<absl::string_view, Number (*)(Number, Number)>;

// clang-format off
template <typename N>
constexpr NamedFunction<N> kAnyNumberFunctions[] = {
    {"eq",          [](N x, N y) -> N { return x == y; }},
    {"ne",          [](N x, N y) -> N { return x != y; }},
    {"lt",          [](N x, N y) -> N { return x < y; }},
    {"le",          [](N x, N y) -> N { return x <= y; }},
    {"gt",          [](N x, N y) -> N { return x > y; }},
    {"ge",          [](N x, N y) -> N { return x >= y; }},
    {"logical_and", [](N x, N y) -> N { return x != 0 && y != 0; }},
    {"logical_or",  [](N x, N y) -> N { return x != 0 || y != 0; }},
    {"logical_not", [](N x, N) -> N { return x == 0; }},
    {"isnan",       [](N x, N) -> N { return std::isnan(x); }},
    {"isinf",       [](N x, N) -> N { return std::isinf(x); }},
    {"sign",        [](N x, N) -> N { return (x > 0) - (x < 0); }},
    {"relu",        [](N x, N) -> N { return x < 0 ? 0 : x; }},
    {"maximum",     Larger<N>},
    {"minimum",     Smaller<N>},
};

constexpr NamedFunction<double> kFloatFunctions[] = {
    {"mul",        [](double x, double y) { return x * y; }},
    {"fmod",       [](double x, double y) { return std::fmod(x, y); }},
    {"prelu",      [](double x, double y) { return x > 0 ? x : x * y; }},
    {"abs",        [](double x, double) { return std::abs(x); }},
    {"neg",        [](double x, double) { return -x; }},
    {"floor",      [](double x, double) { return std::floor(x); }},
    {"ceil",       [](double x, double) { return std::ceil(x); }},
    {"round",      [](double x, double) { return std::rint(x); }},
    {"sqrt",       [](double x, double) { return std::sqrt(x); }},
    {"rsqrt",      [](double x, double) { return 1 / std::sqrt(x); }},
    {"reciprocal", [](double x, double) { return 1 / x; }},
    {"exp",        [](double x, double) { return std::exp(x); }},
    {"log",        [](double x, double) { return std::log(x); }},
    {"sin",        [](double x, double) { return std::sin(x); }},
    {"cos",        [](double x, double) { return std::cos(x); }},
    {"erf",        [](double x, double) { return std::erf(x); }},
    {"tanh",       [](double x, double) { return std::tanh(x); }},
    {"sigmoid",    [](double x, double) { return 1 / (1 + std::exp(-x)); }},
    {"silu",       [](double x, double) { return x / (1 + std::exp(-x)); }},
    {"mish",       [](double x, double) { return x * std::tanh(std::log1p(std::exp(x))); }},
    {"hardswish",  [](double x, double) { return x * Smaller(Larger(x + 3, 0.0), 6.0) / 6; }},
};

constexpr NamedFunction<int64_t> kIntegerFunctions[] = {
    {"mul",   [](int64_t x, int64_t y) { return WrappingMultiply(x, y); }},
    {"fmod",  [](int64_t x, int64_t y) { return y == -1 ? 0 : x % y; }},
    {"abs",   [](int64_t x, int64_t) { return WrappingMultiply(x, x < 0 ? -1 : 1); }},
    {"neg",   [](int64_t x, int64_t) { return WrappingMultiply(x, -1); }},
    {"floor", [](int64_t x, int64_t) { return x; }},
    {"ceil",  [](int64_t x, int64_t) { return x; }},
    {"round", [](int64_t x, int64_t) { return x; }},
};
// clang-format on

template <typename Number>
ScalarFunction<Number> FindFunction(absl::Span<const NamedFunction<Number>> own,
                                    absl::string_view op) {
  for (const auto table : {own, absl::MakeConstSpan(kAnyNumberFunctions<Number>)}) {
    for (const auto& [name, function] : table) {
      if (name == op) return function;
    }
  }
  return nullptr;
}

template <typename Number>
ScalarFunction<Number> ClampFunction(Number low, Number high) {
  // A NaN stays one, and a limit that is NaN makes every result one.
  if (std::isnan(low) || std::isnan(high)) return [=](Number, Number) { return low + high; };
  return [=](Number x, Number) { return std::min(std::max(x, low), high); };
}

// Turns a remainder with the dividend's sign into one with the divisor's.
template <typename Number>
Number FlooredRemainder(Number rest, Number divisor) {
  return rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest;
}

int64_t IntegerPower(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  int64_t power = 1;
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) power = WrappingMultiply(power, base);
    base = WrappingMultiply(base, base);
  }
  return power;
}

ScalarFunction<double> FloatDivision(absl::string_view mode, DType dtype) {
  if (mode == "trunc") return [=](double x, double y) { return std::trunc(RoundTo(dtype, x / y)); };
  if (mode != "floor") return std::divides<>();
  return [](double x, double y) {
    if (y == 0) return x / y;
    const double quotient = std::rint((x - FlooredRemainder(std::fmod(x, y), y)) / y);
    return quotient == 0 ? std::copysign(0.0, x / y) : quotient;
  };
}

ScalarFunction<double> Activation(const Call& call, DType dtype) {
  const auto get = [&](absl::string_view name, double fallback) {
    return RoundTo(ComputeType(dtype), call.attributes.GetFloat(name, fallback));
  };
  if (call.op == "leaky_relu") {
    return
        [slope = get("negative_slope", 0.01)](double x, double) { return x > 0 ? x : x * slope; };
  }
  if (call.op == "hardsigmoid") {
    return [alpha = get("alpha", 1.0 / 6), beta = get("beta", 0.5)](double x, double) {
      return Smaller(Larger(alpha * x + beta, 0.0), 1.0);
    };
  }
  if (call.op == "elu") {
    return [alpha = get("alpha", 1), scale = get("scale", 1), inner = get("input_scale", 1)](
               double x, double) { return scale * (x > 0 ? x : alpha * std::expm1(x * inner)); };
  }
  if (call.op == "softplus") {
    return [beta = get("beta", 1), threshold = get("threshold", 20)](double x, double) {
      return x * beta > threshold ? x : std::log1p(std::exp(x * beta)) / beta;
    };
  }
  if (call.op != "gelu") return nullptr;
  if (call.attributes.GetString("approximate") != "tanh") {
    return [](double x, double) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); };
  }
  return [](double x, double) {
    return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
  };
}

}  // namespace

ScalarFunction<double> FloatFunction(const Call& call, DType dtype) {
  const auto get = [&](absl::string_view name, double fallback) {
    return RoundTo(dtype, call.attributes.GetFloat(name, fallback));
  };
  const double alpha = get("alpha", 1);
  if (call.op == "add") return [=](double x, double y) { return x + alpha * y; };
  if (call.op == "sub") return [=](double x, double y) { return x - alpha * y; };
  if (call.op == "rsub") return [=](double x, double y) { return y - alpha * x; };
  if (call.op == "div") return FloatDivision(call.attributes.GetString("rounding_mode"), dtype);
  if (call.op == "pow") {
    // PyTorch multiplies, and so rounds twice.
    return [=](double x, double y) {
      return y == 3 ? RoundTo(ComputeType(dtype), x * x) * x : std::pow(x, y);
    };
  }
  if (call.op == "remainder") {
    return [](double x, double y) { return FlooredRemainder(std::fmod(x, y), y); };
  }
  if (call.op == "clamp" || call.op == "hardtanh") {
    const double limit = call.op == "clamp" ? std::numeric_limits<double>::infinity() : 1;
    return ClampFunction(get("min", -limit), get("max", limit));
  }
  if (ScalarFunction<double> activation = Activation(call, dtype)) return activation;
  return FindFunction<double>(kFloatFunctions, call.op);
}

ScalarFunction<int64_t> IntegerFunction(const Call& call) {
  const auto get = [&](absl::string_view name, int64_t fallback) {
    if (!call.attributes.Has(name)) return fallback;
    const double rough = call.attributes.GetFloat(name);
    const bool beyond = std::abs(rough) >= 0x1p63;
    if (beyond) return call.attributes.GetInt(name, rough > 0 ? INT64_MAX : INT64_MIN);
    return IntAt(ScalarAttribute(call.attributes, name, DType::kInt64), 0);
  };
  if (call.op == "add" || call.op == "sub" || call.op == "rsub") {
    const int64_t alpha = WrappingMultiply(get("alpha", 1), call.op == "add" ? 1 : -1);
    return [alpha, reverse = call.op == "rsub"](int64_t x, int64_t y) {
      return WrappingAdd(reverse ? y : x, WrappingMultiply(alpha, reverse ? x : y));
    };
  }
  if (call.op == "div") {
    return [floor = call.attributes.GetString("rounding_mode") == "floor"](int64_t x, int64_t y) {
      if (y == -1) return WrappingMultiply(x, y);
      return x / y - (floor && FlooredRemainder(x % y, y) != x % y ? 1 : 0);
    };
  }
  if (call.op == "remainder") {
    return [](int64_t x, int64_t y) { return y == -1 ? 0 : FlooredRemainder(x % y, y); };
  }
  if (call.op == "pow") return IntegerPower;
  if (call.op == "clamp") return ClampFunction(get("min", INT64_MIN), get("max", INT64_MAX));
  if (call.op == "hardtanh") return ClampFunction(get("min", -1), get("max", 1));
  return FindFunction<int64_t>(kIntegerFunctions, call.op);
}

}  // namespace tautomer::internal

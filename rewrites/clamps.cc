#include "rewrites/clamps.h"

#include <cmath>
#include <limits>

#include "ir/known_attributes.h"
#include "ir/window.h"

namespace tautomer::internal {

std::optional<Limits> LimitsOf(const Operator& op) {
  if (!op.Has(kClamps) || !SameElements(op.call.operands[0], op.call.result()) ||
      !HasKnownAttributes(op.call)) {
    return std::nullopt;
  }
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (op.Is("relu")) return Limits{0, kInfinity};
  const double unstated = op.Is("hardtanh") ? 1 : kInfinity;
  const Limits limits = {op.call.attributes.GetFloat("min", -unstated),
                         op.call.attributes.GetFloat("max", unstated)};
  return limits.min <= limits.max ? std::optional(limits) : std::nullopt;
}

std::optional<Range> IntegerLimits(const Operator& op) {
  const std::optional<Limits> limits = LimitsOf(op);
  if (!limits) return std::nullopt;
  const DType dtype = op.call.result().dtype;
  if (!IsInteger(dtype) || ByteWidth(dtype) > 4) return std::nullopt;
  const Range full = RangeOf(dtype);
  const double min = limits->min == -INFINITY ? static_cast<double>(full.min) : limits->min;
  const double max = limits->max == INFINITY ? static_cast<double>(full.max) : limits->max;
  const auto is_value = [&](double x) {
    return x == std::trunc(x) && static_cast<double>(full.min) <= x &&
           x <= static_cast<double>(full.max);
  };
  if (!is_value(min) || !is_value(max)) return std::nullopt;
  return Range{static_cast<int64_t>(min), static_cast<int64_t>(max)};
}

bool AlwaysPicksAnElement(const Call& call) {
  for (const int64_t axis : call.attributes.GetInts("axes")) {
    if (HasForm(call.op, Form::kReduce) && !call.operands[0].shape[axis].is_static()) return false;
  }
  for (int i = 0; call.op == "max_pool" && i + 2 < call.result().rank(); ++i) {
    const WindowAxis axis = WindowAlong(call, i);
    const int64_t pad = std::max(axis.pad_before, axis.pad_after);
    if (pad > 0 && (axis.dilation > 1 || pad >= axis.kernel)) return false;
  }
  return true;
}

}  // namespace tautomer::internal

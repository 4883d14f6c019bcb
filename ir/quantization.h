// The parameters of quantize, dequantize and requantize.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "ir/call.h"
#include "ir/shape.h"

namespace tautomer::internal {

// What the codes of a per-tensor quantize or dequantize stand for.
struct Grid {
  double scale;
  int64_t zero_point;

  friend bool operator==(const Grid&, const Grid&) = default;
};

inline bool IsPerTensor(const Call& call) { return call.operands.size() == 1; }

inline Grid GridOf(const Call& call) {
  return {call.attributes.GetFloat("scale"), call.attributes.GetInt("zero_point")};
}

// Positive, and far from overflow in f32.
inline bool IsPlainScale(double scale) { return 0x1p-60 <= scale && scale <= 0x1p60; }

// The codes that a quantize or requantize can give.
Range CodeRange(const Call& quantize);

// The requantize that is the two calls in a row, with the shape of the second.
std::optional<Call> JoinRequantize(const Call& dequantize, const Call& quantize);
// The dequantize and the quantize that make up a requantize.
std::pair<Call, Call> SplitRequantize(const Call& requantize);

}  // namespace tautomer::internal

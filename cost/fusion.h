// Groups of the form dequantize -> op -> [activation] -> quantize, which back ends run on codes.
#pragma once

#include <optional>

#include "absl/container/inlined_vector.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "cost/usage.h"
#include "ir/quantization.h"

namespace tautomer::internal {

// What a profile can ask about such a group.
struct Fusion {
  // The element types that the kernel reads, then the one that it writes.
  absl::InlinedVector<DType, 4> types;
  // Empty for none.
  absl::string_view activation;
  Grid output;
  bool same_parameters = true;
};

// Whether the operator gives other codes as an integer kernel than on floats.
bool RoundsOnCodes(absl::string_view op);

// `dequantizes` has an entry for each operand of `core`, which is null where it reads something
// else; `activation` may be null too. The calls may be in any shape that fits their elements.
// Nothing if no back end could fuse them.
std::optional<Fusion> Fuse(const Call& core, absl::Span<const Call* const> dequantizes,
                           OperandOrigins operands, const Call* activation, const Call& quantize);

}  // namespace tautomer::internal

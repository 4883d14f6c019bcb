// Groups of the form dequantize -> op -> [activation] -> quantize, which back ends run on codes.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ir/call.h"
#include "ir/quantization.h"

namespace tautomer::internal {

// Which operands of a node are constants, or dequantized constants.
class ConstantOperands {
 public:
  void Add(size_t operand) { bits_ |= operand < 64 ? uint64_t{1} << operand : 0; }
  bool Has(size_t operand) const { return operand < 64 && (bits_ >> operand & 1) != 0; }

 private:
  uint64_t bits_ = 0;
};

// What a profile can ask about such a group.
struct Fusion {
  // The element types that the kernel reads, then the one that it writes.
  absl::InlinedVector<DType, 4> types;
  // Empty for none.
  absl::string_view activation;
  Grid output;
  bool same_parameters = true;
};

// `dequantizes` has an entry for each operand of `core`, which is null where it reads something
// else; `activation` may be null too. The calls may be in any shape that fits their elements.
// Nothing if no back end could fuse them.
std::optional<Fusion> Fuse(const Call& core, absl::Span<const Call* const> dequantizes,
                           ConstantOperands constants, const Call* activation,
                           const Call& quantize);

}  // namespace tautomer::internal

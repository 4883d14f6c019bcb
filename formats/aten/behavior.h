// What an ATen operator does apart from its arithmetic, whether or not it is opaque.
#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"
#include "formats/aten/program.h"

namespace tautomer::internal::aten {

struct Behavior {
  enum class Operands : uint8_t { kNone, kFirst, kAll };
  // What is known of the strides of an opaque operator's results.
  enum class Strides : uint8_t {
    kUnknown,
    // Contiguous if its operands are.
    kPlain,
    // It is pointwise.
    kPointwise,
  };

  bool effect = false;
  // The operands whose memory the results may share, and those that it may write to.
  Operands aliases = Operands::kNone;
  Operands mutates = Operands::kNone;
  // It reads the strides of its first operand, and perhaps the memory around it.
  bool reads_memory = false;
  Strides strides = Strides::kUnknown;
  // Other strides could make it fail, change its values, or decide whether it copies.
  bool minds_strides = false;
};

// Assumes the worst of an operator that it does not know.
Behavior BehaviorOf(const Node& node, Dialect dialect);

// Whether the strides of the results are the same whatever those of the operands are.
bool IgnoresStrides(const Node& node);

// Python's arithmetic on numbers.
bool IsArithmetic(absl::string_view target);

// The name that the operator table has for an operator that chooses quantization parameters, or
// applies ones given at run time or per block. Empty for any other.
absl::string_view DynamicQuantization(absl::string_view target);

}  // namespace tautomer::internal::aten

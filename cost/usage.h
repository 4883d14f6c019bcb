// A node, as far as its kernel and its cost depend on it.
#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"
#include "cost/work.h"
#include "ir/call.h"

namespace tautomer::internal {

struct Fusion;

// Where a node's operands come from.
class OperandOrigins {
 public:
  void AddConstant(size_t operand) { constants_ |= operand < 64 ? uint64_t{1} << operand : 0; }
  // A dequantized constant is one too.
  bool IsConstant(size_t operand) const { return operand < 64 && (constants_ >> operand & 1) != 0; }

  // The second is a dequantized constant.
  bool dequantized_weight = false;
  // The first is dequantized with parameters that are computed at run time.
  bool dynamic = false;
  // All are one value.
  bool identical = false;

 private:
  uint64_t constants_ = 0;
};

struct Usage {
  const Call& call;
  const Work& work;
  OperandOrigins operands = {};
  // Set if the call is the core of a quantized group.
  const Fusion* fusion = nullptr;
  // The format's name for the operator, if the graph has a format.
  absl::string_view spelling = {};
};

}  // namespace tautomer::internal

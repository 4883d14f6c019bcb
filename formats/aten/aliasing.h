// Finds the parts of a program that are not pure, because they share memory that is written to.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "formats/aten/behavior.h"

namespace tautomer::internal::aten {

// A node as far as memory is concerned. Values are numbered.
struct Access {
  Behavior behavior;
  // The values that it reads, of which the first `leading` make up its first argument.
  std::vector<uint32_t> reads;
  size_t leading = 0;
  std::vector<uint32_t> results;
  // It writes to its first operand, and has a form that gives a new tensor instead.
  bool has_functional_form = false;
  // Those of `reads` through which the strides of the program's arguments reach it.
  std::vector<uint32_t> loose;
  bool ignores_strides = false;
};

struct Aliasing {
  // By value: its memory is written to, or looked at as such, while it is in use. A node
  // that writes to any other value can take its functional form.
  std::vector<bool> unstable;
  // By node: it reads, writes or gives such memory, and so has to stay as and where it is.
  std::vector<bool> frozen;
};

// The first values are the inputs.
Aliasing AnalyzeAliasing(absl::Span<const Access> nodes, absl::Span<const Input> inputs,
                         absl::Span<const uint32_t> outputs, size_t value_count);

}  // namespace tautomer::internal::aten

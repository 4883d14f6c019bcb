// The operator table. docs/operators.md gives each operator's operands and attributes.
#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace tautomer::internal {

// How an operator uses the axes of its operands. Operators of one form share their shape inference
// and their axis signature.
enum class Form : uint8_t {
  kView,       // Keeps the elements in their order.
  kMove,       // Reorders the elements.
  kExpand,     // Repeats them.
  kSlice,      // Takes a range of one axis.
  kSplit,      // Takes consecutive ranges of one axis, each as a result.
  kCat,        // Joins along one axis.
  kPad,        // Adds a constant border.
  kTake,       // Picks positions of one axis by a tensor of indices.
  kPointwise,  // Works element by element, with broadcasting.
  kChannel,    // Pointwise, with a vector of parameters along `axis` for each further operand.
  kReduce,     // Folds `axes`, in any order.
  kAlongAxis,  // Reads the whole of `axis`; every other axis is independent.
  kRows,       // Reads the last `rank` axes, which the further operands span.
  kMatmul,
  kWindow,  // Reads a channel axis and the spatial axes, per item of the batch.
  kFixed,   // Known by name, and treated like an opaque operator.
};

// How PyTorch's quantizer treats an operator. This says where observers go, not what is exact.
enum class QuantClass : uint8_t {
  kNone,
  kShapeOnly,
  kPassThrough,
  kFixedOutput,
  kIfAllInputs,
  kStatic,
  kStaticOrDynamic,
};

// Facts that rules rely on, as bits.
enum Trait : uint16_t {
  // Each result element is a copy of an element of the data operands: all of a cat's or stack's,
  // else the first. Commutes with any pointwise function.
  kCopies = 1 << 0,
  // Each result element is picked by its rank among others. Commutes with a non-decreasing
  // function.
  kPicksByOrder = 1 << 1,
  // Gives positions by rank. Unchanged by a strictly increasing function.
  kRanks = 1 << 2,
  // Limits its operand to a range.
  kClamps = 1 << 3,
  // The result is bool.
  kPredicate = 1 << 4,
  // Only moves or converts data: its bytes count as overhead.
  kOverhead = 1 << 5,
  // Before the back end, its channels must be on axis 1.
  kChannelsFirst = 1 << 6,
  // Back ends fuse it with its reader, which therefore stays as it is.
  kBindsReader = 1 << 7,
  // Works on each channel alone, and keeps the channels.
  kPerChannel = 1 << 8,
  // A result element is a weighted mean of operand elements.
  kAverages = 1 << 9,
};

struct OperatorInfo {
  absl::string_view name;
  Form form;
  int min_operands;
  int max_operands;
  uint16_t traits = 0;
  QuantClass quant_class = QuantClass::kNone;

  bool Has(Trait trait) const { return (traits & trait) != 0; }
};

absl::Span<const OperatorInfo> AllOperators();

// Null for an opaque operator.
const OperatorInfo* FindOperator(absl::string_view name);

// False for an opaque operator.
bool HasTrait(absl::string_view name, Trait trait);
bool HasForm(absl::string_view name, Form form);

}  // namespace tautomer::internal

// The operator table: one schema for each operator. docs/operators.md says how to add one.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ir/call.h"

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

// Facts that rules rely on, as bits.
enum Trait : uint32_t {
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
  // PyTorch's quantizer gives its operand and its result the same parameters.
  kSharesGrid = 1 << 10,
  kReadsCodes = 1 << 11,
  kWritesCodes = 1 << 12,
  // IEEE 754 fixes its result, whatever the operands are.
  kIeee = 1 << 13,
  // On ordinary numbers, every runtime gives the same bits.
  kExact = 1 << 14,
  // A change in the last bit of an operand may change the result by a whole step.
  kSteps = 1 << 15,
  // Runtimes compute it to within a share of 1, which says little of a result near 0.
  kCoarse = 1 << 16,
  // Adds up many terms, in an order that depends on the runtime.
  kSums = 1 << 17,
};

// One element of the result. For a pointwise operator, `arguments` are the operands' elements and
// then the Settings. A reduction gets a `row`, which it may overwrite, and the Settings.
template <typename Number>
using Formula = Number (*)(DType dtype, absl::Span<Number> row, const Number* arguments);

// Either is null where the operator is not defined on such numbers. Integers wrap.
struct ReferenceKernel {
  Formula<double> on_floats = nullptr;
  Formula<int64_t> on_integers = nullptr;
};

struct OperatorInfo {
  absl::string_view name;
  Form form;
  int min_operands;
  int max_operands;
  uint32_t traits = 0;
  // Those that its form does not imply: "alpha=1" has a default, and "mode=a|b" is one of some
  // strings, by default the first.
  absl::string_view attributes;

  // The rest is for ordinary operators. The others have code in the interpreter and the formats.

  // "Gelu@20 approximate" names an operator, its first opset, and its attributes. In
  // "alpha:negative_slope=0.01", an attribute has another name and another default there.
  absl::string_view onnx;
  // Spellings between semicolons, each a target, in which # is `name`, and its parameters as in
  // formats/aten/spelling.h. Before it may come `core` for the core set, or `read` for one that is
  // never written.
  absl::string_view aten;
  ReferenceKernel kernel;

  bool Has(Trait trait) const { return (traits & trait) != 0; }
  // Whether the attribute `other` may stand for its second operand.
  bool takes_scalar() const {
    return form == Form::kPointwise && min_operands == 1 && max_operands == 2;
  }
  // Whether none of the attributes is foreign to it.
  bool Knows(const Attributes& given) const;
};

// An attribute that has a default, with the value that it has in some call.
struct Setting {
  absl::string_view name;
  Attribute value;
  // For a string, its position among the choices.
  double number;
  bool is_default;
  std::vector<absl::string_view> choices;
};

// In the order of the schema.
std::vector<Setting> SettingsOf(const OperatorInfo& info, const Attributes& given);

// Whether a call of Form::kMatmul reads operand 0 or 1 with its last two axes swapped.
bool ReadsTransposed(const Call& call, int operand);

absl::Span<const OperatorInfo> AllOperators();

// Null for an opaque operator.
const OperatorInfo* FindOperator(absl::string_view name);

// False for an opaque operator.
bool HasTrait(absl::string_view name, Trait trait);
bool HasForm(absl::string_view name, Form form);

}  // namespace tautomer::internal

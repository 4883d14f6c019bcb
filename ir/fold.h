// The constant folder: which calls on constants become constants, and how their data is computed.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "ir/call.h"
#include "tautomer/tensor.h"

namespace tautomer::internal {

// A folded constant may be larger than those that it is made from up to this size.
inline constexpr int64_t kMaxTableElements = int64_t{1} << 18;

// What may be folded of a constant, and of all that is made from it. Each allows less than the
// last.
enum class FoldLimit : uint8_t { kAnything, kSameBits, kMovement, kNothing };

// By value. Rounding in another way must not reach a quantize or tip a step such as `floor`. A
// quantized kernel does not gain constant weights that it did not have. A large weight that is also
// read at run time is not stored again for the sake of arithmetic.
std::vector<FoldLimit> FoldLimitsOf(const Graph& graph);

// A value that is known ahead of time.
struct Folded {
  enum class State : uint8_t {
    kStored,
    kDequantized,  // Stays codes.
    kTooLarge,     // Stays a node, though something smaller that is made of it may be stored.
  };

  std::shared_ptr<const TensorLoader> data;
  FoldLimit limit = FoldLimit::kAnything;
  State state = State::kStored;
  // How many operators loading it runs.
  int steps = 0;
  // It is a few elements over and over.
  bool repeats = false;
  // If it is too large: the bytes of the stored constants that it is made from.
  int64_t source_bytes = 0;
};

// Movement and basic arithmetic are put off until someone asks for the data. Any other call is run
// at once, to see that every runtime would compute the same.
class ConstantFolder {
 public:
  // If `eager`, every call is run at once, and none on large tensors is folded.
  explicit ConstantFolder(bool eager = false) : eager_(eager) {}

  // The result of a checked call. The operands' data may have other shapes than the call says.
  std::optional<Folded> Fold(const Call& call, absl::Span<const Folded> operands,
                             FoldLimit limit = FoldLimit::kAnything);

 private:
  // Counts the work of running `call` now, unless that is too much.
  bool Afford(const Call& call);

  bool eager_;
  int64_t elements_run_ = 0;
};

std::shared_ptr<const TensorLoader> LoaderOf(Tensor tensor);
std::shared_ptr<const TensorLoader> ReshapedLoader(std::shared_ptr<const TensorLoader> data,
                                                   Shape shape);

}  // namespace tautomer::internal

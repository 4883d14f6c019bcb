// The data of constants, and of the interpreter's values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "tautomer/type.h"

namespace tautomer {

// An immutable, contiguous tensor of static shape, in the host's byte order. Copies share the data.
class Tensor {
 public:
  Tensor() = default;

  // Fails unless `bytes` has exactly the size that `type` calls for.
  static absl::StatusOr<Tensor> FromBytes(Type type, std::vector<std::byte> bytes);
  // As FromBytes, without a copy: `bytes` must stay valid for as long as `owner` lives.
  static absl::StatusOr<Tensor> Borrow(Type type, absl::Span<const std::byte> bytes,
                                       std::shared_ptr<const void> owner);

  const Type& type() const { return type_; }
  // Need not be aligned.
  absl::Span<const std::byte> bytes() const { return bytes_; }
  int64_t size() const;

  // The same data under another shape with as many elements.
  absl::StatusOr<Tensor> Reshaped(Shape shape) const;

 private:
  Type type_;
  absl::Span<const std::byte> bytes_;
  std::shared_ptr<const void> owner_;
};

// Produces a constant's data on demand, so that weights which nothing looks at are never read. It
// may be called several times, and from several threads.
using TensorLoader = std::function<absl::StatusOr<Tensor>()>;

}  // namespace tautomer

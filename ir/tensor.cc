#include "tautomer/tensor.h"

#include <algorithm>
#include <utility>

#include "ir/shape.h"
#include "ir/status.h"

namespace tautomer {

absl::StatusOr<Tensor> Tensor::FromBytes(Type type, std::vector<std::byte> bytes) {
  auto owner = std::make_shared<const std::vector<std::byte>>(std::move(bytes));
  const absl::Span<const std::byte> view = *owner;
  return Borrow(std::move(type), view, std::move(owner));
}

absl::StatusOr<Tensor> Tensor::Borrow(Type type, absl::Span<const std::byte> bytes,
                                      std::shared_ptr<const void> owner) {
  const auto is_size = [](const Dim& dim) { return dim.is_static() && dim.factor() >= 0; };
  const std::optional<Dim> count = internal::CheckedProduct(type.shape);
  if (type.dtype == DType::kUnknown || !std::ranges::all_of(type.shape, is_size) || !count ||
      count->Times(ByteWidth(type.dtype)) != Dim(static_cast<int64_t>(bytes.size()))) {
    return internal::Invalid(bytes.size(), " bytes do not make a tensor of type ",
                             ToString(type.dtype), internal::Describe(type.shape));
  }
  Tensor tensor;
  tensor.type_ = std::move(type);
  tensor.bytes_ = bytes;
  tensor.owner_ = std::move(owner);
  return tensor;
}

int64_t Tensor::size() const { return bytes_.empty() ? 0 : internal::Count(type_).factor(); }

absl::StatusOr<Tensor> Tensor::Reshaped(Shape shape) const {
  return Borrow(internal::WithShape(type_, std::move(shape)), bytes_, owner_);
}

}  // namespace tautomer

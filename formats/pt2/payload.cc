#include "formats/pt2/payload.h"

#include <cstring>
#include <utility>

#include "ir/shape.h"
#include "ir/status.h"

namespace tautomer::internal::pt2 {
namespace {

struct StridedData {
  DType dtype;
  Ints sizes;
  Ints strides;
  int64_t offset;

  Type type() const { return {dtype, ToShape(sizes)}; }

  bool IsRowMajor() const {
    int64_t expected = 1;
    for (size_t axis = sizes.size(); axis-- > 0; expected *= sizes[axis]) {
      if (sizes[axis] != 1 && strides[axis] != expected) return false;
    }
    return true;
  }

  absl::StatusOr<Tensor> Gather(
      const std::shared_ptr<const std::vector<std::byte>>& storage) const {
    const size_t width = ByteWidth(dtype);
    const size_t size = Count(type()).factor() * width;
    if (size == 0) return Tensor::FromBytes(type(), {});
    if (IsRowMajor())
      return Tensor::Borrow(type(), {storage->data() + offset * width, size}, storage);

    std::vector<std::byte> bytes(size);
    Ints index(sizes.size());
    int64_t from = offset;
    for (size_t to = 0; to < size; to += width) {
      std::memcpy(&bytes[to], &(*storage)[from * width], width);
      for (size_t axis = sizes.size(); axis-- > 0;) {
        from += strides[axis];
        if (++index[axis] < sizes[axis]) break;
        from -= strides[axis] * std::exchange(index[axis], 0);
      }
    }
    return Tensor::FromBytes(type(), std::move(bytes));
  }
};

// A constant that repeats its elements, by strides of 0, may be this much larger than its entry.
constexpr double kMaxRepeatedBytes = 1 << 30;

}  // namespace

absl::StatusOr<std::shared_ptr<const TensorLoader>> MakeLoader(
    std::shared_ptr<const Archive> archive, const Archive::Entry& entry, const aten::Value& value) {
  StridedData data{value.dtype, {}, {}, value.storage_offset.value};
  if (value.strides.size() != value.sizes.size())
    return Invalid("its sizes and strides differ in number");
  double count = 1;
  auto last = static_cast<double>(data.offset);
  for (size_t axis = 0; axis < value.sizes.size(); ++axis) {
    const int64_t size = data.sizes.emplace_back(value.sizes[axis].value);
    const int64_t stride = data.strides.emplace_back(size == 1 ? 0 : value.strides[axis].value);
    if (size < 0 || stride < 0) return Invalid("it has a negative size or stride");
    count *= static_cast<double>(size);
    last += static_cast<double>(size - 1) * static_cast<double>(stride);
  }
  const double width = ByteWidth(value.dtype);
  const auto available = static_cast<double>(entry.size);
  if (data.offset < 0 || (count > 0 && (last + 1) * width > available)) {
    return Invalid(entry.name, " has ", entry.size, " bytes, too few for its sizes and strides");
  }
  if (count * width > available + kMaxRepeatedBytes) return nullptr;

  return std::make_shared<const TensorLoader>(
      [archive = std::move(archive), &entry, data = std::move(data)]() -> absl::StatusOr<Tensor> {
        const auto storage = std::make_shared<std::vector<std::byte>>(entry.size);
        RETURN_IF_ERROR(
            archive->Read(entry, {reinterpret_cast<char*>(storage->data()), storage->size()}));
        return data.Gather(storage);
      });
}

NewEntry EntryOfConstant(std::string name, const aten::Input& constant) {
  uint64_t size = ByteWidth(constant.value.dtype);
  for (const aten::Size& extent : constant.value.sizes) size *= extent.value;
  return {std::move(name), size, [size, data = constant.data]() -> absl::StatusOr<ByteStream> {
            ASSIGN_OR_RETURN(Tensor loaded, (*data)());
            const auto tensor = std::make_shared<const Tensor>(std::move(loaded));
            if (tensor->bytes().size() != size)
              return absl::InternalError("a constant's data does not fit its type");
            return StreamOf({reinterpret_cast<const char*>(tensor->bytes().data()), size}, tensor);
          }};
}

}  // namespace tautomer::internal::pt2

#include "ir/elements.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "ir/shape.h"

namespace tautomer::internal {
namespace {

int64_t Truncate(double value) {
  return std::abs(value) < 0x1p63 ? static_cast<int64_t>(value)
                                  : std::numeric_limits<int64_t>::min();
}

// A codec converts between the stored bits of one element type and a C++ number.
template <typename T>
struct PlainCodec {
  using Bits = T;
  static T Decode(T bits) { return bits; }
  static T Encode(int64_t value) { return static_cast<T>(value); }
  static T Encode(double value) {
    if (std::is_floating_point_v<T>) return static_cast<T>(value);
    const bool high_u64 = std::is_same_v<T, uint64_t> && value >= 0x1p63 && value < 0x1p64;
    return high_u64 ? static_cast<T>(value) : Encode(Truncate(value));
  }
};

struct BoolCodec {
  using Bits = uint8_t;
  static int Decode(Bits bits) { return bits != 0 ? 1 : 0; }
  static Bits Encode(auto value) { return value != 0 ? 1 : 0; }
};

template <int kLeast>
struct NibbleCodec {
  using Bits = uint8_t;
  static int Decode(Bits bits) { return ((bits - kLeast) & 15) + kLeast; }
  static Bits Encode(int64_t value) { return static_cast<Bits>(Decode(static_cast<Bits>(value))); }
  static Bits Encode(double value) { return Encode(Truncate(value)); }
};

struct BFloat16Codec {
  using Bits = uint16_t;
  static float Decode(Bits bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }
  static Bits Encode(auto value) {
    const auto single = static_cast<float>(value);
    if (std::isnan(single)) return 0x7fc0;
    const auto bits = std::bit_cast<uint32_t>(single);
    return (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
  }
};

struct Float16Codec {
  using Bits = uint16_t;
  // The exponent biases of f32 and f16 differ by 112.
  static constexpr uint32_t kRebias = 112 << 10;

  static float Decode(Bits bits) {
    const uint32_t magnitude = bits & 0x7fff;
    const uint32_t rebias = magnitude >= 0x7c00 ? 2 * kRebias : kRebias;
    const float value = magnitude < 0x400 ? static_cast<float>(magnitude) * 0x1p-24F
                                          : std::bit_cast<float>((magnitude + rebias) << 13);
    return (bits & 0x8000) != 0 ? -value : value;
  }
  static Bits Encode(auto value) {
    const float magnitude = std::abs(static_cast<float>(value));
    const Bits sign = std::signbit(static_cast<float>(value)) ? 0x8000 : 0;
    if (std::isnan(magnitude)) return 0x7e00;
    if (magnitude >= 65520) return sign | 0x7c00;
    if (magnitude < 0x1p-14F) return sign | static_cast<Bits>(std::rint(magnitude * 0x1p24F));
    const auto bits = std::bit_cast<uint32_t>(magnitude);
    return sign | (((bits + 0xfff + ((bits >> 13) & 1)) >> 13) - kRebias);
  }
};

auto WithCodec(DType dtype, const auto& use) {
  switch (dtype) {
    case DType::kBool:
      return use(BoolCodec());
    case DType::kInt4:
      return use(NibbleCodec<-8>());
    case DType::kUint4:
      return use(NibbleCodec<0>());
    case DType::kInt8:
      return use(PlainCodec<int8_t>());
    case DType::kInt16:
      return use(PlainCodec<int16_t>());
    case DType::kUint16:
      return use(PlainCodec<uint16_t>());
    case DType::kInt32:
      return use(PlainCodec<int32_t>());
    case DType::kUint32:
      return use(PlainCodec<uint32_t>());
    case DType::kInt64:
      return use(PlainCodec<int64_t>());
    case DType::kUint64:
      return use(PlainCodec<uint64_t>());
    case DType::kFloat16:
      return use(Float16Codec());
    case DType::kBFloat16:
      return use(BFloat16Codec());
    case DType::kFloat32:
      return use(PlainCodec<float>());
    case DType::kFloat64:
      return use(PlainCodec<double>());
    default:
      return use(PlainCodec<uint8_t>());
  }
}

template <typename To, typename From>
To Widen(From value) {
  if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) return Truncate(value);
  return static_cast<To>(value);
}

template <typename Number>
void ReadElements(const Tensor& tensor, int64_t first, absl::Span<Number> values) {
  WithCodec(tensor.type().dtype, [&]<typename Codec>(Codec) {
    typename Codec::Bits bits;
    const std::byte* source = tensor.bytes().data() + first * sizeof(bits);
    for (Number& value : values) {
      std::memcpy(&bits, source, sizeof(bits));
      source += sizeof(bits);
      value = Widen<Number>(Codec::Decode(bits));
    }
  });
}

template <typename Number>
Tensor WriteElements(const Type& type, absl::Span<const Number> values) {
  std::vector<std::byte> bytes(values.size() * ByteWidth(type.dtype));
  WithCodec(type.dtype, [&]<typename Codec>(Codec) {
    std::byte* target = bytes.data();
    for (Number value : values) {
      const typename Codec::Bits bits = Codec::Encode(value);
      std::memcpy(target, &bits, sizeof(bits));
      target += sizeof(bits);
    }
  });
  return Tensor::FromBytes(type, std::move(bytes)).value();
}

template <typename Number>
Number ThroughElement(DType dtype, Number value) {
  return WithCodec(dtype, [&]<typename Codec>(Codec) {
    return Widen<Number>(Codec::Decode(Codec::Encode(value)));
  });
}

}  // namespace

double DoubleAt(const Tensor& tensor, int64_t index) {
  double value = 0;
  ReadElements<double>(tensor, index, {&value, 1});
  return value;
}

int64_t IntAt(const Tensor& tensor, int64_t index) {
  int64_t value = 0;
  ReadElements<int64_t>(tensor, index, {&value, 1});
  return value;
}

std::vector<double> ToDoubles(const Tensor& tensor) {
  std::vector<double> values(tensor.size());
  ReadElements(tensor, 0, absl::MakeSpan(values));
  return values;
}

std::vector<int64_t> ToInts(const Tensor& tensor) {
  std::vector<int64_t> values(tensor.size());
  ReadElements(tensor, 0, absl::MakeSpan(values));
  return values;
}

Tensor FromDoubles(const Type& type, absl::Span<const double> values) {
  return WriteElements(type, values);
}

Tensor FromInts(const Type& type, absl::Span<const int64_t> values) {
  return WriteElements(type, values);
}

double RoundTo(DType dtype, double value) { return ThroughElement(dtype, value); }

int64_t WrapTo(DType dtype, int64_t value) { return ThroughElement(dtype, value); }

Tensor RandomTensor(const Type& type, uint64_t seed, double low, double high) {
  const bool integers = !IsFloat(type.dtype);
  const double width = high - low + (integers ? 1 : 0);
  std::vector<double> values(Count(type).factor());
  uint64_t index = 0;
  for (double& value : values) {
    value = low + width * (static_cast<double>(Mix(seed, index++) >> 11) * 0x1p-53);
    if (integers) value = std::floor(value);
  }
  return FromDoubles(type, values);
}

Tensor RandomTensor(const Type& type, uint64_t seed) {
  if (IsFloat(type.dtype)) return RandomTensor(type, seed, -1, 1);
  const Range range = RangeOf(type.dtype);
  const int64_t low = std::max<int64_t>(range.min, -32768);
  const int64_t high = std::min(range.max, low + 65535);
  return RandomTensor(type, seed, static_cast<double>(low), static_cast<double>(high));
}

}  // namespace tautomer::internal

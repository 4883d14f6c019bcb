#include "ir/text/literals.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "ir/elements.h"
#include "ir/shape.h"
#include "ir/status.h"
#include "ir/text_file.h"

namespace tautomer::internal {
namespace {

// A constant with more elements is printed in Base64.
constexpr int64_t kMaxListedElements = 64;
// Bounds the memory that one short line can ask for.
constexpr int64_t kMaxGeneratedElements = int64_t{1} << 28;
constexpr double kPlainNan = std::numeric_limits<double>::quiet_NaN();

std::string Quoted(absl::string_view text) {
  std::string quoted = "\"";
  while (!text.empty()) {
    const size_t length = Utf8Length(text);
    const absl::string_view character = text.substr(0, std::max<size_t>(length, 1));
    const bool plain = length > 1 || character == "'";
    quoted += plain ? std::string(character) : absl::CEscape(character);
    text.remove_prefix(character.size());
  }
  return quoted + '"';
}

template <typename Float>
std::string ShortestDigits(Float value) {
  std::array<char, 32> buffer{};
  std::string text(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), value).ptr);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

std::string PrintFloat(double value) {
  const auto bits = std::bit_cast<uint64_t>(value);
  if (!std::isnan(value) || bits == std::bit_cast<uint64_t>(kPlainNan)) {
    return ShortestDigits(value);
  }
  return absl::StrCat("nan_", absl::Hex(bits));
}

std::optional<double> ReadFloat(absl::string_view text) {
  if (uint64_t bits = 0; absl::ConsumePrefix(&text, "nan_")) {
    const bool nan = absl::SimpleHexAtoi(text, &bits) && std::isnan(std::bit_cast<double>(bits));
    return nan ? std::optional(std::bit_cast<double>(bits)) : std::nullopt;
  }
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

absl::StatusOr<double> ParseFloat(Scanner& scanner, absl::string_view what = "a number") {
  const std::optional<double> value = ReadFloat(scanner.token().text);
  if (!value) return scanner.Expected(what);
  scanner.Next();
  return *value;
}

bool LooksLikeInteger(const Token& token) {
  return token.kind == Token::Kind::kNumber &&
         std::ranges::all_of(absl::StripPrefix(token.text, "-"), absl::ascii_isdigit);
}

absl::StatusOr<Attribute> ParseNumberList(Scanner& scanner, bool floats) {
  Ints integers;
  Floats numbers;
  RETURN_IF_ERROR(scanner.List("[", "]", [&]() -> absl::Status {
    if (LooksLikeInteger(scanner.token())) {
      ASSIGN_OR_RETURN(integers.emplace_back(), scanner.Integer("an integer of 64 bits"));
      numbers.push_back(static_cast<double>(integers.back()));
    } else {
      ASSIGN_OR_RETURN(numbers.emplace_back(), ParseFloat(scanner));
      floats = true;
    }
    return absl::OkStatus();
  }));
  return floats ? Attribute(std::move(numbers)) : Attribute(std::move(integers));
}

std::string PrintElement(const Tensor& tensor, int64_t index) {
  const DType dtype = tensor.type().dtype;
  if (dtype == DType::kBool) return IntAt(tensor, index) != 0 ? "true" : "false";
  if (dtype == DType::kUint64) return absl::StrCat(static_cast<uint64_t>(IntAt(tensor, index)));
  if (!IsFloat(dtype)) return absl::StrCat(IntAt(tensor, index));
  const double value = DoubleAt(tensor, index);
  return dtype == DType::kFloat64 ? PrintFloat(value) : ShortestDigits(static_cast<float>(value));
}

absl::StatusOr<int64_t> ParseIntegerElement(Scanner& scanner, DType dtype) {
  if (dtype == DType::kBool && scanner.Accept("true")) return 1;
  if (dtype == DType::kBool && scanner.Accept("false")) return 0;
  int64_t value = 0;
  uint64_t wide = 0;
  const absl::string_view text = scanner.token().text;
  const bool fits = dtype == DType::kUint64
                        ? absl::SimpleAtoi(text, &wide)
                        : absl::SimpleAtoi(text, &value) && WrapTo(dtype, value) == value;
  if (!fits) return scanner.Expected(absl::StrCat("a value of type ", ToString(dtype)));
  scanner.Next();
  return dtype == DType::kUint64 ? static_cast<int64_t>(wide) : value;
}

// One element, or a list of them, as a vector.
absl::StatusOr<Tensor> ParseElements(Scanner& scanner, DType dtype) {
  Ints integers;
  Floats numbers;
  const auto element = [&]() -> absl::Status {
    if (IsFloat(dtype)) {
      ASSIGN_OR_RETURN(numbers.emplace_back(), ParseFloat(scanner));
    } else {
      ASSIGN_OR_RETURN(integers.emplace_back(), ParseIntegerElement(scanner, dtype));
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(scanner.token().text == "[" ? scanner.List("[", "]", element) : element());
  const Type type{dtype, {static_cast<int64_t>(integers.size() + numbers.size())}};
  return IsFloat(dtype) ? FromDoubles(type, numbers) : FromInts(type, integers);
}

TensorLoader Holding(Tensor tensor) {
  return [tensor = std::move(tensor)] { return tensor; };
}

absl::StatusOr<TensorLoader> ParseListedData(Scanner& scanner, const Type& type) {
  const Token start = scanner.token();
  ASSIGN_OR_RETURN(const Tensor listed, ParseElements(scanner, type.dtype));
  const int64_t count = Count(type).factor();
  if (listed.size() != count) {
    return scanner.Locate(start, Invalid("the shape ", Describe(type.shape), " needs ", count,
                                         " elements, got ", listed.size()));
  }
  return Holding(*Tensor::FromBytes(type, {listed.bytes().begin(), listed.bytes().end()}));
}

absl::StatusOr<TensorLoader> ParseRepeatedData(Scanner& scanner, const Type& type) {
  ASSIGN_OR_RETURN(const Tensor element, ParseElements(scanner, type.dtype));
  return [type, element] {
    const size_t width = element.bytes().size();
    std::vector<std::byte> bytes(Count(type).factor() * width);
    for (size_t offset = 0; offset < bytes.size(); offset += width) {
      std::memcpy(&bytes[offset], element.bytes().data(), width);
    }
    return Tensor::FromBytes(type, std::move(bytes));
  };
}

absl::StatusOr<TensorLoader> ParseRandomData(Scanner& scanner, const Type& type) {
  RETURN_IF_ERROR(scanner.Expect("("));
  ASSIGN_OR_RETURN(const int64_t seed, scanner.Integer("an integer seed"));
  if (scanner.Accept(")")) return [type, seed] { return RandomTensor(type, seed); };
  RETURN_IF_ERROR(scanner.Expect(","));
  const Token bounds = scanner.token();
  ASSIGN_OR_RETURN(const double low, ParseFloat(scanner));
  RETURN_IF_ERROR(scanner.Expect(","));
  ASSIGN_OR_RETURN(const double high, ParseFloat(scanner));
  RETURN_IF_ERROR(scanner.Expect(")"));
  const auto fits = [&](double bound) {
    const double stored = RoundTo(type.dtype, bound);
    return IsFloat(type.dtype) ? std::isfinite(stored) : stored == bound;
  };
  if (!fits(low) || !fits(high) || low > high) {
    return scanner.Locate(
        bounds, Invalid("random needs finite, ascending bounds of type ", ToString(type.dtype)));
  }
  return [type, seed, low, high] { return RandomTensor(type, seed, low, high); };
}

absl::StatusOr<TensorLoader> ParseBase64Data(Scanner& scanner, const Type& type) {
  const Token start = scanner.token();
  ASSIGN_OR_RETURN(const std::string encoded, scanner.Name("a string in Base64"));
  const auto bytes = std::make_shared<std::string>();
  if (!absl::Base64Unescape(encoded, bytes.get())) {
    return scanner.Locate(start, Invalid("the string is not Base64"));
  }
  absl::StatusOr<Tensor> tensor = Tensor::Borrow(
      type, {reinterpret_cast<const std::byte*>(bytes->data()), bytes->size()}, bytes);
  RETURN_IF_ERROR(scanner.Locate(start, tensor.status()));
  return Holding(*std::move(tensor));
}

}  // namespace

std::string PrintName(absl::string_view name) {
  return IsBareName(name) ? std::string(name) : Quoted(name);
}

std::string PrintAttribute(const Attribute& attribute) {
  if (const auto* flag = std::get_if<bool>(&attribute)) return *flag ? "true" : "false";
  if (const auto* integer = std::get_if<int64_t>(&attribute)) return absl::StrCat(*integer);
  if (const auto* number = std::get_if<double>(&attribute)) return PrintFloat(*number);
  if (const auto* text = std::get_if<std::string>(&attribute)) return Quoted(*text);
  if (const auto* integers = std::get_if<Ints>(&attribute)) {
    return absl::StrCat("[", absl::StrJoin(*integers, ", "), "]");
  }
  const auto& numbers = std::get<Floats>(attribute);
  const auto append = [](std::string* out, double number) { *out += PrintFloat(number); };
  return absl::StrCat(numbers.empty() ? "floats[" : "[", absl::StrJoin(numbers, ", ", append), "]");
}

absl::StatusOr<Attribute> ParseAttribute(Scanner& scanner) {
  if (scanner.Accept("true")) return Attribute(true);
  if (scanner.Accept("false")) return Attribute(false);
  if (scanner.Accept("floats")) return ParseNumberList(scanner, true);
  if (scanner.token().text == "[") return ParseNumberList(scanner, false);
  if (scanner.token().kind == Token::Kind::kString) return scanner.Name("a string");
  if (LooksLikeInteger(scanner.token())) return scanner.Integer("an integer of 64 bits");
  return ParseFloat(scanner, "a number, a list, a string in quotes, `true` or `false`");
}

std::string PrintData(const Tensor& tensor) {
  if (tensor.size() <= kMaxListedElements) {
    std::vector<std::string> elements(tensor.size());
    for (size_t i = 0; i < elements.size(); ++i) elements[i] = PrintElement(tensor, i);
    std::string listed = absl::StrJoin(elements, ", ");
    if (tensor.type().rank() > 0) listed = absl::StrCat("[", listed, "]");
    // Digits do not carry everything: the payload of a NaN, or a bool that is neither 0 nor 1.
    Scanner scanner(listed, "");
    const absl::StatusOr<Tensor> read_back = ParseElements(scanner, tensor.type().dtype);
    if (read_back.ok() && read_back->bytes() == tensor.bytes()) return listed;
  }
  const absl::string_view bytes(reinterpret_cast<const char*>(tensor.bytes().data()),
                                tensor.bytes().size());
  return absl::StrCat("base64 \"", absl::Base64Escape(bytes), "\"");
}

absl::StatusOr<TensorLoader> ParseData(Scanner& scanner, const Type& type) {
  if (scanner.Accept("base64")) return ParseBase64Data(scanner, type);
  if (scanner.token().text == "[") return ParseListedData(scanner, type);
  if (Count(type).factor() > kMaxGeneratedElements) {
    return scanner.Locate(scanner.token(), Invalid("a repeated or random constant has at most ",
                                                   kMaxGeneratedElements, " elements"));
  }
  return scanner.Accept("random") ? ParseRandomData(scanner, type)
                                  : ParseRepeatedData(scanner, type);
}

}  // namespace tautomer::internal

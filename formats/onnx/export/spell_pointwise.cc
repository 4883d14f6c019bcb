#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "formats/onnx/export/speller.h"
#include "formats/onnx/literals.h"
#include "formats/onnx/markers.h"
#include "formats/onnx/synonyms.h"
#include "ir/operators.h"
#include "ir/shape.h"

namespace tautomer::internal::onnx {
namespace {

using Input = Speller::Input;

// Adds the operator's synonym, if the opset has one.
absl::Status AddSynonym(Speller& s, absl::string_view op, std::vector<Input> inputs,
                        Attributes attributes = {}) {
  const Synonym* synonym = SynonymOfOp(op);
  if (synonym == nullptr || synonym->since > s.opset()) return s.Unwritable();
  s.Add(std::string(synonym->op_type), std::move(inputs), std::move(attributes));
  return absl::OkStatus();
}

// The type in which a binary operator computes: the result's, or for a predicate its operands'.
std::optional<DType> ArithmeticType(const Speller& s) {
  if (!HasTrait(s.op(), kPredicate) || s.op().starts_with("logical")) return s.dtype();
  const DType dtype = s.call().operands[0].dtype;
  if (s.Has(1)) return s.call().operands[1].dtype == dtype ? std::optional(dtype) : std::nullopt;
  const double other = s.attributes().GetFloat("other");
  return IsFloat(dtype) || RoundTo(dtype, other) == other ? dtype : DType::kFloat32;
}

absl::Status SpellBinary(Speller& s) {
  const std::optional<DType> dtype = ArithmeticType(s);
  if (!dtype) return s.Unwritable();
  const Attributes& given = s.attributes();
  Input x = s.Converted(0, *dtype);
  Input y = !s.Has(1) ? ScalarTensor(*dtype, *given.Find("other"))
            : s.op() == "pow" && IsFloat(*dtype) && s.opset() >= 12 ? s.Operand(1)
                                                                    : s.Converted(1, *dtype);
  if (s.op() == "rsub") std::swap(x, y);
  if (given.GetFloat("alpha", 1) != 1) y = s.Add("Mul", {y, s.Scalar(*given.Find("alpha"))});
  if (s.op() == "ne") {
    s.Add("Not", {s.Add("Equal", {x, y})});
    return absl::OkStatus();
  }
  const absl::string_view rounding = given.GetString("rounding_mode");
  if (s.op() == "div" && rounding == "floor" && IsFloat(*dtype)) {
    s.Add("Floor", {s.Add("Div", {x, y})});
    return absl::OkStatus();
  }
  const bool other_division = s.op() == "div" && rounding != (IsFloat(*dtype) ? "" : "trunc");
  if (other_division || (s.op() == "remainder" && IsFloat(*dtype) && s.opset() < 28)) {
    return s.Unwritable();
  }
  return AddSynonym(s, s.op() == "rsub" ? "sub" : s.op(), {x, y},
                    s.op() == "fmod" ? Attributes{{"fmod", int64_t{1}}} : Attributes());
}

absl::Status SpellClamp(Speller& s) {
  const auto bound = [&](absl::string_view name, double of_hardtanh) {
    const Attribute* value = s.attributes().Find(name);
    return value != nullptr       ? s.Scalar(*value)
           : s.op() == "hardtanh" ? s.Scalar(of_hardtanh)
                                  : Input();
  };
  s.Add("Clip", {s.Converted(0, s.dtype()), bound("min", -1), bound("max", 1)});
  return absl::OkStatus();
}

absl::Status SpellUnary(Speller& s) {
  const bool tests = s.op() == "isnan" || s.op() == "isinf";
  const Input x = tests ? s.Operand() : s.Converted(0, s.dtype());
  if (s.op() == "rsqrt") return AddSynonym(s, "reciprocal", {s.Add("Sqrt", {x})});
  if (s.op() == "silu" && s.opset() < 24) return AddSynonym(s, "mul", {x, s.Add("Sigmoid", {x})});
  const Synonym* synonym = SynonymOfOp(s.op());
  if (synonym == nullptr) return s.Unwritable();
  if (s.op() == "gelu" && s.opset() < synonym->since) return SpellAsFused(s);
  Attributes attributes;
  for (const Setting& setting : SettingsOf(*synonym->info, s.attributes())) {
    const auto key = std::ranges::find(synonym->keys, setting.name, &Synonym::Key::setting);
    if (key != synonym->keys.end()) {
      attributes.Set(key->name, std::holds_alternative<double>(key->fallback) ? setting.number
                                                                              : setting.value);
    } else if (!setting.is_default) {
      return s.Unwritable();
    }
  }
  return AddSynonym(s, s.op(), {x}, std::move(attributes));
}

Input AddDequantize(Speller& s, double scale, int64_t zero_point) {
  return s.Add("DequantizeLinear", {s.Operand(), ScalarTensor(DType::kFloat32, scale),
                                    ScalarTensor(s.call().operands[0].dtype, zero_point)});
}

// Cuts the codes down to the call's range, if that is not their type's.
void LimitCodes(Speller& s, const Input& codes) {
  const Range full = RangeOf(s.dtype());
  const Range range = {s.attributes().GetInt("quant_min", full.min),
                       s.attributes().GetInt("quant_max", full.max)};
  if (!range.Contains(full)) s.Add("Clip", {codes, s.Scalar(range.min), s.Scalar(range.max)});
}

absl::Status SpellPerChannel(Speller& s) {
  const bool quantizes = s.op() == "quantize";
  const DType codes = quantizes ? s.dtype() : s.call().operands[0].dtype;
  if (s.opset() < 13 || !IsStatic(s.shape(1))) return s.Unwritable();
  Input x = s.Operand();
  Input scales = s.Converted(1, DType::kFloat32);
  const auto filled = [&](DType dtype, double value) {
    return FromDoubles({dtype, s.shape(1)}, Floats(s.shape(1)[0].factor(), value));
  };
  // Without a zero point, a quantize would give u8.
  const Input zero_points = s.Has(2)    ? s.Converted(2, codes)
                            : quantizes ? filled(codes, 0)
                                        : Input();
  if (quantizes && s.attributes().GetString("rounding") != "divide") {
    Shape column(s.rank() - s.axis(), 1);
    column[0] = s.shape(1)[0];
    x = s.Add("Mul", {x, s.Add("Reshape", {s.Add("Reciprocal", {scales}), column})});
    scales = filled(DType::kFloat32, 1);
  }
  const Input result = s.Add(quantizes ? "QuantizeLinear" : "DequantizeLinear",
                             {x, scales, zero_points}, {{"axis", s.axis()}});
  if (quantizes) LimitCodes(s, result);
  return absl::OkStatus();
}

// Writes the terms of a formula, each once however often it occurs.
class FormulaWriter {
 public:
  FormulaWriter(Speller& s, absl::string_view formula)
      : s_(s), tokens_(absl::StrSplit(formula, ' ')) {}

  std::optional<Input> Term() {
    constexpr size_t kLongestFormula = 64;
    if (next_ >= std::min(tokens_.size(), kLongestFormula)) return std::nullopt;
    const size_t start = next_++;
    const std::string& token = tokens_[start];
    if (double number = 0; absl::SimpleAtod(token, &number)) return s_.Scalar(number);
    if (size_t operand = 0; token.starts_with('$') && absl::SimpleAtoi(token.substr(1), &operand)) {
      return s_.Has(operand) ? std::optional(s_.Operand(operand)) : std::nullopt;
    }
    std::vector<Input> inputs;
    for (int i = 0; i < FormulaArity(token); ++i) {
      std::optional<Input> input = Term();
      if (!input) return std::nullopt;
      inputs.push_back(*std::move(input));
    }
    const auto [entry, is_new] =
        written_.try_emplace(absl::StrJoin(tokens_.begin() + start, tokens_.begin() + next_, " "));
    if (is_new && token == "ReduceMean") {
      const int64_t rank = s_.attributes().GetInt("rank", 1);
      entry->second = s_.Reduce(token, inputs[0], Ascending(rank, -rank), /*keep=*/true);
    } else if (is_new) {
      entry->second = s_.Add(token, std::move(inputs));
    }
    return entry->second;
  }

 private:
  Speller& s_;
  std::vector<std::string> tokens_;
  size_t next_ = 0;
  std::map<std::string, Input> written_;
};

}  // namespace

absl::Status SpellPointwise(Speller& s) {
  const std::string& op = s.op();
  const Attribute* value = s.attributes().Find("value");
  if (op == "cast") {
    s.Cast(s.Operand(), s.dtype());
  } else if (op == "full" && value != nullptr) {
    s.Add("Expand", {s.Scalar(*value), s.call().result().shape});
  } else if (op == "masked_fill" && value != nullptr) {
    s.Add("Where", {s.Converted(1, DType::kBool), s.Scalar(*value), s.Operand()});
  } else if (op == "where") {
    s.Add("Where",
          {s.Converted(0, DType::kBool), s.Converted(1, s.dtype()), s.Converted(2, s.dtype())});
  } else if (op == "clamp" || op == "hardtanh") {
    return SpellClamp(s);
  } else {
    if (!s.Has(0)) return s.Unwritable();
    return FindOperator(op)->max_operands == 2 ? SpellBinary(s) : SpellUnary(s);
  }
  return absl::OkStatus();
}

// prelu and batch_norm.
absl::Status SpellChannel(Speller& s) {
  if (s.op() == "prelu") {
    Shape slope = s.shape(1);
    if (slope[0] != 1) slope.resize(s.rank() - s.axis(), 1);
    s.Add("PRelu", {s.Operand(), NodeSequence::Operand{1, slope}});
    return absl::OkStatus();
  }
  if (!IsStatic(s.shape(1))) return s.Unwritable();
  const absl::Span<const Dim> x = s.shape();
  const Shape shape = s.axis() == 1 ? s.shape()
                                    : Shape{Product(x.first(s.axis())), x[s.axis()],
                                            Product(x.subspan(s.axis() + 1))};
  s.Add("BatchNormalization",
        {s.Viewed(0, shape), s.OperandOr(3, 1, s.shape(1)), s.OperandOr(4, 0, s.shape(1)),
         s.Operand(1), s.Operand(2)},
        {{"epsilon", s.attributes().GetFloat("eps", 1e-5)}});
  s.Gives(shape);
  return absl::OkStatus();
}

absl::Status SpellQuantization(Speller& s) {
  const DType reals = s.op() == "quantize" ? s.call().operands[0].dtype : s.dtype();
  if (s.op() != "requantize" && reals != DType::kFloat32) return s.Unwritable();
  if (s.Has(1)) return SpellPerChannel(s);
  const Attributes& given = s.attributes();
  auto scale = static_cast<float>(given.GetFloat("scale"));
  if (s.op() == "dequantize") {
    AddDequantize(s, scale, given.GetInt("zero_point"));
    return absl::OkStatus();
  }
  Input x = s.op() == "quantize"
                ? s.Operand()
                : AddDequantize(s, given.GetFloat("input_scale"), given.GetInt("input_zero_point"));
  // QuantizeLinear divides, which rounds differently from multiplying by the reciprocal.
  if (given.GetString("rounding") != "divide") {
    x = s.Add("Mul", {x, ScalarTensor(DType::kFloat32, 1 / std::exchange(scale, 1.0F))});
  }
  LimitCodes(s, s.Add("QuantizeLinear", {x, ScalarTensor(DType::kFloat32, scale),
                                         s.Scalar(given.GetInt("zero_point"))}));
  return absl::OkStatus();
}

absl::Status SpellFormula(Speller& s, absl::string_view formula) {
  const std::optional<Input> result = FormulaWriter(s, formula).Term();
  s.RunsAsOne();
  const bool written = result && std::holds_alternative<NodeSequence::Earlier>(*result);
  return written ? absl::OkStatus() : s.Unwritable();
}

absl::Status SpellAsFused(Speller& s) {
  // In a narrower type, the squares could overflow.
  if (s.dtype() != DType::kFloat32) return s.Unwritable();
  if (s.op() == "gelu") {
    return SpellFormula(
        s, s.attributes().GetString("approximate") == "tanh"
               ? "Mul Mul $0 0.5 Add Tanh Mul Add $0 Mul Pow $0 3 0.044715 0.7978845608 1"
               : "Mul Mul $0 Add Erf Div $0 1.41421356237 1 0.5");
  }
  const bool centres = s.op() == "layer_norm";
  const std::string scaled = absl::StrFormat(
      "Mul Div %1$s Sqrt Add ReduceMean Pow %1$s 2 %2$.17g $1",
      centres ? "Sub $0 ReduceMean $0" : "$0", s.attributes().GetFloat("eps", 1e-5));
  return SpellFormula(s, centres ? "Add " + scaled + " $2" : scaled);
}

}  // namespace tautomer::internal::onnx

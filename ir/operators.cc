#include "ir/operators.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "ir/interpreter/formulas.h"

namespace tautomer::internal {
namespace operator_table {

using enum Form;
using namespace formulas;  // NOLINT(google-build-using-namespace): the table's vocabulary.

constexpr int kMany = std::numeric_limits<int>::max();
constexpr uint32_t kMovement = kCopies | kOverhead;
constexpr uint32_t kTest = kPredicate | kExact | kSteps;

constexpr char kUnary[] = "core # self";
constexpr char kBinary[] = "core #.Tensor self other|; core #.Scalar self other:";

// clang-format off
constexpr OperatorInfo kRowsOfTable[] = {
    // name               form        operands  traits     attributes
    {"view",              kView,      1, 1,     kCopies},
    {"clone",             kView,      1, 1,     kMovement},
    {"permute",           kMove,      1, 1,     kMovement, "dims"},
    {"pixel_shuffle",     kMove,      1, 1,     kMovement, "factor"},
    {"pixel_unshuffle",   kMove,      1, 1,     kMovement, "factor"},
    {"expand",            kExpand,    1, 1,     kMovement},
    {"repeat",            kExpand,    1, 1,     kMovement, "repeats"},
    {"repeat_interleave", kExpand,    1, 1,     kMovement, "axis repeats"},
    {"slice",             kSlice,     1, 1,     kMovement, "axis start stop step=1"},
    {"select",            kSlice,     1, 1,     kMovement, "axis index"},
    {"split",             kSplit,     1, 1,     kMovement, "axis sizes"},
    {"cat",               kCat,       1, kMany, kMovement, "axis"},
    {"stack",             kCat,       1, kMany, kMovement, "axis"},
    {"pad",               kPad,       1, 1,     kOverhead, "pads value=0"},
    {"take",              kTake,      2, 2,     kMovement, "axis wraps"},
    {"gather",            kAlongAxis, 2, 2,     kMovement, "axis"},
    {"flip",              kAlongAxis, 1, 1,     kMovement, "axis"},
    {"slice_scatter",     kAlongAxis, 2, 2,     kOverhead, "axis start stop step=1"},
    {"slice_dynamic",     kAlongAxis, 3, 3,     kMovement, "axis step=1"},
    {"pad_dynamic",       kAlongAxis, 3, 3,     kOverhead, "axis value=0"},

    {"quantize",   kChannel,   1, 3, kOverhead | kWritesCodes, "axis scale zero_point quant_min quant_max rounding"},
    {"dequantize", kChannel,   1, 3, kOverhead | kReadsCodes,  "axis scale zero_point quant_min quant_max"},
    {"requantize", kPointwise, 1, 1, kOverhead | kReadsCodes | kWritesCodes,
     "input_scale input_zero_point scale zero_point quant_min quant_max rounding"},
    {"lookup",             kFixed,     2, 2, kOverhead},
    {"take_nd",            kFixed,     3, kMany, kExact, "axis"},
    {"choose_qparams",     kFixed,     1, 1},
    {"quantize_dynamic",   kFixed,     1, 3, kOverhead | kBindsReader},
    {"dequantize_dynamic", kFixed,     1, 3, kOverhead | kBindsReader},
    {"cast",               kPointwise, 1, 1, kOverhead | kExact},
    {"full",               kPointwise, 0, 0, kExact, "value=0"},
    {"arange",             kFixed,     0, 0, kExact, "start=0 step=1 stop"},
    {"where",              kPointwise, 3, 3, kExact, "", "Where", "core #.self condition self other"},
    {"masked_fill",        kPointwise, 2, 2, kExact, "value=0", "", "#.Scalar self mask value:"},

    // name  form  operands  traits  attributes  ONNX  ATen  kernel
    {"add", kPointwise, 1, 2, kIeee, "alpha=1", "Add", "core #.Tensor self other| * alpha:=1; core #.Scalar self other: alpha:=1",
     Numbers([](auto x, auto y, auto alpha) { return Plus(x, Times(alpha, y)); })},
    {"sub", kPointwise, 1, 2, kIeee, "alpha=1", "Sub",
     "core #.Tensor self other| * alpha:=1; core #.Scalar self other: alpha:=1; read subtract.Tensor self other| * alpha:=1",
     Numbers([](auto x, auto y, auto alpha) { return Plus(x, Negated(Times(alpha, y))); })},
    {"rsub", kPointwise, 1, 2, kIeee, "alpha=1", "", "#.Tensor self other| * alpha:=1; #.Scalar self other: alpha:=1",
     Numbers([](auto x, auto y, auto alpha) { return Plus(y, Negated(Times(alpha, x))); })},
    {"mul", kPointwise, 1, 2, kIeee, "", "Mul", "core #.Tensor self other|; core #.Scalar self other:; read multiply.Tensor self other|",
     Numbers([](auto x, auto y) { return Times(x, y); })},
    {"div", kPointwise, 1, 2, kIeee, "rounding_mode=|trunc|floor", "Div",
     "core #.Tensor self other|; core #.Scalar self other:; read divide.Tensor self other|; read true_divide.Tensor self other|;"
     "core #.Tensor_mode self other| * rounding_mode:; core #.Scalar_mode self other: * rounding_mode:",
     {FloatQuotient, IntegerQuotient}},
    {"pow", kPointwise, 1, 2, 0, "", "Pow",
     "core #.Tensor_Tensor self exponent; core #.Tensor_Scalar self exponent:other; read square self other:~2",
     {FloatPower, IntegerPower}},
    {"fmod",        kPointwise, 1, 2, kExact | kSteps, "", "Mod", kBinary, Numbers([](auto x, auto y) { return Rest(x, y); })},
    {"remainder",   kPointwise, 1, 2, kExact | kSteps, "", "Mod", kBinary, Numbers([](auto x, auto y) { return FlooredRest(x, y); })},
    {"maximum",     kPointwise, 1, 2, kExact, "", "Max", "core # self other; read max.other self other", Numbers([](auto x, auto y) { return Larger(x, y); })},
    {"minimum",     kPointwise, 1, 2, kExact, "", "Min", "core # self other; read min.other self other", Numbers([](auto x, auto y) { return Smaller(x, y); })},

    {"eq",          kPointwise, 1, 2, kTest, "", "Equal",             kBinary,  Numbers([](auto x, auto y) { return x == y; })},
    {"ne",          kPointwise, 1, 2, kTest, "", "",                  kBinary,  Numbers([](auto x, auto y) { return x != y; })},
    {"lt",          kPointwise, 1, 2, kTest, "", "Less",              kBinary,  Numbers([](auto x, auto y) { return x < y; })},
    {"le",          kPointwise, 1, 2, kTest, "", "LessOrEqual@12",    kBinary,  Numbers([](auto x, auto y) { return x <= y; })},
    {"gt",          kPointwise, 1, 2, kTest, "", "Greater",           kBinary,  Numbers([](auto x, auto y) { return x > y; })},
    {"ge",          kPointwise, 1, 2, kTest, "", "GreaterOrEqual@12", kBinary,  Numbers([](auto x, auto y) { return x >= y; })},
    {"isnan",       kPointwise, 1, 1, kTest, "", "IsNaN",             kUnary,   Numbers([](auto x) { return std::isnan(x); })},
    {"isinf",       kPointwise, 1, 1, kTest, "", "IsInf",             kUnary,   Numbers([](auto x) { return std::isinf(x); })},
    {"logical_not", kPointwise, 1, 1, kTest, "", "Not", "core # self; read bitwise_not self", Numbers([](auto x) { return x == 0; })},
    {"logical_and", kPointwise, 2, 2, kTest, "", "And", "core # self other; read bitwise_and.Tensor self other; read __and__.Tensor self other",
     Numbers([](auto x, auto y) { return x != 0 && y != 0; })},
    {"logical_or",  kPointwise, 2, 2, kTest, "", "Or", "core # self other; read bitwise_or.Tensor self other; read __or__.Tensor self other",
     Numbers([](auto x, auto y) { return x != 0 || y != 0; })},

    {"abs",        kPointwise, 1, 1, kIeee,           "", "Abs",        kUnary, Numbers([](auto x) { return std::signbit(x) ? Negated(x) : x; })},
    {"neg",        kPointwise, 1, 1, kIeee,           "", "Neg",        kUnary, Numbers([](auto x) { return Negated(x); })},
    {"sign",       kPointwise, 1, 1, kExact | kSteps, "", "Sign",       kUnary, Numbers([](auto x) { return (x > 0) - (x < 0); })},
    {"floor",      kPointwise, 1, 1, kExact | kSteps, "", "Floor",      kUnary, Rounding([](double x) { return std::floor(x); })},
    {"ceil",       kPointwise, 1, 1, kExact | kSteps, "", "Ceil",       kUnary, Rounding([](double x) { return std::ceil(x); })},
    {"round",      kPointwise, 1, 1, kExact | kSteps, "", "Round",      kUnary, Rounding([](double x) { return std::rint(x); })},
    {"sqrt",       kPointwise, 1, 1, kExact,          "", "Sqrt",       kUnary, Reals([](double x) { return std::sqrt(x); })},
    {"reciprocal", kPointwise, 1, 1, kExact,          "", "Reciprocal", kUnary, Reals([](double x) { return 1 / x; })},
    {"rsqrt",      kPointwise, 1, 1, 0,               "", "",           kUnary, Reals([](double x) { return 1 / std::sqrt(x); })},
    {"exp",        kPointwise, 1, 1, 0,               "", "Exp",        kUnary, Reals([](double x) { return std::exp(x); })},
    {"log",        kPointwise, 1, 1, 0,               "", "Log",        kUnary, Reals([](double x) { return std::log(x); })},
    {"sin",        kPointwise, 1, 1, 0,               "", "Sin",        kUnary, Reals([](double x) { return std::sin(x); })},
    {"cos",        kPointwise, 1, 1, 0,               "", "Cos",        kUnary, Reals([](double x) { return std::cos(x); })},
    {"erf",        kPointwise, 1, 1, 0,               "", "Erf",        kUnary, Reals([](double x) { return std::erf(x); })},
    {"tanh",       kPointwise, 1, 1, 0,               "", "Tanh",       kUnary, Reals([](double x) { return std::tanh(x); })},
    {"sigmoid",    kPointwise, 1, 1, kCoarse,         "", "Sigmoid",    kUnary, Reals([](double x) { return 1 / (1 + std::exp(-x)); })},
    {"relu",       kPointwise, 1, 1, kExact | kClamps, "", "Relu",      kUnary, Numbers([](auto x) { return x < 0 ? 0 : x; })},
    {"clamp", kPointwise, 1, 1, kExact | kClamps | kSharesGrid, "min=-inf max=inf", "",
     "core # self min:=None max:=None; read clip self min:=None max:=None; read clamp_min self min:; read clamp_max self max:",
     Numbers([](auto x, auto min, auto max) { return Clamp(x, min, max); })},
    {"hardtanh", kPointwise, 1, 1, kExact | kClamps | kSharesGrid, "min=-1 max=1", "", "core # self min_val:min~-1 max_val:max~1",
     Numbers([](auto x, auto min, auto max) { return Clamp(x, min, max); })},
    {"leaky_relu", kPointwise, 1, 1, kExact | kSharesGrid, "negative_slope=0.01", "LeakyRelu alpha:negative_slope", "core # self negative_slope:~0.01",
     Reals([](double x, double slope) { return x > 0 ? x : x * slope; })},
    {"hardsigmoid", kPointwise, 1, 1, kCoarse, "alpha=0.16666666666666666 beta=0.5", "HardSigmoid alpha=0.2 beta", "# self",
     Reals([](double x, double alpha, double beta) { return Smaller(Larger(alpha * x + beta, 0.0), 1.0); })},
    {"hardswish", kPointwise, 1, 1, kCoarse, "", "HardSwish@14", "# self",
     Reals([](double x) { return x * Smaller(Larger(x + 3, 0.0), 6.0) / 6; })},
    {"elu", kPointwise, 1, 1, kCoarse, "alpha=1 scale=1 input_scale=1", "Elu alpha", "core # self alpha:=1 scale:=1 input_scale:=1",
     Reals([](double x, double alpha, double scale, double inner) { return scale * (x > 0 ? x : alpha * std::expm1(x * inner)); })},
    {"gelu", kPointwise, 1, 1, kCoarse, "approximate=none|tanh", "Gelu@20 approximate", "core # self * approximate:=none",
     Reals([](double x, double approximate) {
       if (approximate == 0) return x / 2 * std::erfc(-x / std::numbers::sqrt2);
       return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
     })},
    {"silu", kPointwise, 1, 1, kCoarse, "", "Swish@24", "# self", Reals([](double x) { return x / (1 + std::exp(-x)); })},
    {"mish", kPointwise, 1, 1, kCoarse, "", "Mish@18",  "# self", Reals([](double x) { return x * std::tanh(std::log1p(std::exp(x))); })},
    {"softplus", kPointwise, 1, 1, kCoarse, "beta=1 threshold=20", "Softplus", "# self beta:=1 threshold:=20",
     Reals([](double x, double beta, double threshold) { return x * beta > threshold ? x : std::log1p(std::exp(x * beta)) / beta; })},
    {"prelu", kChannel, 2, 2, kExact | kChannelsFirst, "axis", "", "", Reals([](double x, double slope) { return x > 0 ? x : x * slope; })},
    {"batch_norm", kChannel, 3, 5, kChannelsFirst, "axis eps"},

    {"sum", kReduce, 1, 1, kSums, "", "ReduceSum", "core #.dim_IntList self dim:axes=None keepdim:=false * dtype=$own; read # self * dtype=$own",
     OfNumbers([](auto row) { return Sum(row); })},
    {"mean", kReduce, 1, 1, kSums | kAverages | kSharesGrid, "", "ReduceMean", "core #.dim self dim:axes=None keepdim:=false * dtype=$own; read # self * dtype=$own",
     OfReals([](Row row) { return Sum(row) / static_cast<double>(row.size()); })},
    {"var", kReduce, 1, 1, 0, "correction=1", "", "core #.correction self dim:axes=None * correction:=1 keepdim:=false",
     OfReals([](Row row, double correction) {
       const auto count = static_cast<double>(row.size());
       return SumOfSquares(row, Sum(row) / count) / std::max(count - correction, 0.0);
     })},
    {"norm", kReduce, 1, 1, kSums, "", "ReduceL2", "linalg_vector_norm self ord==2 dim:axes=None keepdim:=false * dtype=$own",
     OfReals([](Row row) { return std::sqrt(SumOfSquares(row, 0)); })},
    {"amax", kReduce, 1, 1, kExact | kPicksByOrder, "", "ReduceMax", "core # self dim:axes=None keepdim:=false; read max.dim self dim:axes keepdim:=false; read max self",
     OfNumbers([](auto row) { return Extreme(row, true); })},
    {"amin", kReduce, 1, 1, kExact | kPicksByOrder, "", "ReduceMin", "core # self dim:axes=None keepdim:=false; read min.dim self dim:axes keepdim:=false; read min self",
     OfNumbers([](auto row) { return Extreme(row, false); })},
    {"any", kReduce, 1, 1, kTest, "", "", "core #.dims self dim:axes=None keepdim:=false; read # self",
     OfNumbers([](auto row) { return std::ranges::count(row, 0) < std::ssize(row); })},
    {"all", kReduce, 1, 1, kTest, "", "", "#.dims self dim:axes=None keepdim:=false; read # self",
     OfNumbers([](auto row) { return std::ranges::count(row, 0) == 0; })},

    {"argmax",      kAlongAxis, 1, 1, kExact | kSteps | kRanks, "axis keepdim",    "ArgMax"},
    {"argmin",      kAlongAxis, 1, 1, kExact | kSteps | kRanks, "axis keepdim",    "ArgMin"},
    {"sort",        kAlongAxis, 1, 1, kExact | kPicksByOrder,   "axis descending"},
    {"softmax",     kAlongAxis, 1, 1, 0,                        "axis",            "Softmax"},
    {"log_softmax", kAlongAxis, 1, 1, kCoarse,                  "axis",            "LogSoftmax"},
    {"cumsum",      kAlongAxis, 1, 1, kExact | kSums,           "axis"},
    {"glu",         kAlongAxis, 1, 1, kCoarse,                  "axis"},
    {"layer_norm",  kRows,      1, 3, 0,                        "rank eps",        "LayerNormalization@17"},
    {"rms_norm",    kRows,      1, 2, 0,                        "rank eps",        "RMSNormalization@23"},

    {"matmul", kMatmul, 2, 3, kSums, "transpose_a transpose_b"},
    {"bmm",    kMatmul, 2, 2, kSums},
    {"mm",     kMatmul, 2, 2, kSums},
    {"addmm",  kMatmul, 3, 3, kSums},
    {"linear", kMatmul, 2, 3, kSums},

    {"conv",              kWindow, 2, 3, kSums, "stride pads dilation groups transposed output_padding"},
    {"max_pool",          kWindow, 1, 1, kPerChannel | kPicksByOrder | kExact,  "kernel stride pads dilation ceil_mode"},
    {"avg_pool",          kWindow, 1, 1, kPerChannel | kAverages | kSharesGrid, "kernel stride pads ceil_mode count_include_pad divisor"},
    {"adaptive_avg_pool", kWindow, 1, 1, kPerChannel | kAverages | kSharesGrid},
    {"resize_nearest",    kWindow, 1, 1, kPerChannel | kCopies,                 "scales exact"},
    {"resize",            kWindow, 1, 1, kPerChannel | kAverages | kSharesGrid, "mode align_corners scales"},
    {"pad_edge",          kWindow, 1, 1, kPerChannel | kMovement,               "pads mode"},
    {"group_norm",        kWindow, 1, 3, 0, "groups eps"},
    {"instance_norm",     kWindow, 1, 3, 0, "eps"},
};
// clang-format on

// Each name, with what follows its `=`.
std::vector<std::pair<absl::string_view, absl::string_view>> Declared(const OperatorInfo& info) {
  std::vector<std::pair<absl::string_view, absl::string_view>> declared;
  for (absl::string_view word : absl::StrSplit(info.attributes, ' ', absl::SkipEmpty())) {
    declared.emplace_back(absl::StrSplit(word, '='));
  }
  return declared;
}

}  // namespace operator_table

bool OperatorInfo::Knows(const Attributes& given) const {
  const auto declared = operator_table::Declared(*this);
  return std::ranges::all_of(given, [&](const Attributes::Entry& entry) {
    const std::string& key = entry.first;
    return (takes_scalar() && key == "other") ||
           (form == Form::kWindow && key == "channels_last") ||
           (form == Form::kReduce && (key == "axes" || key == "keepdim")) ||
           std::ranges::any_of(declared, [&](const auto& own) { return own.first == key; });
  });
}

std::vector<Setting> SettingsOf(const OperatorInfo& info, const Attributes& given) {
  std::vector<Setting> settings;
  for (const auto& [name, text] : operator_table::Declared(info)) {
    if (double fallback = 0; absl::SimpleAtod(text, &fallback)) {
      const double number = given.GetFloat(name, fallback);
      const auto* integer = std::get_if<int64_t>(given.Find(name));
      settings.push_back(
          {name, integer ? Attribute(*integer) : number, number, number == fallback});
    } else if (!text.empty()) {
      const std::vector<absl::string_view> choices = absl::StrSplit(text, '|');
      const absl::string_view chosen = given.GetString(name, choices[0]);
      const size_t index = (std::ranges::find(choices, chosen) - choices.begin()) % choices.size();
      settings.push_back(
          {name, std::string(chosen), static_cast<double>(index), chosen == choices[0], choices});
    }
  }
  return settings;
}

bool ReadsTransposed(const Call& call, int operand) {
  if (call.op != "matmul") return operand == 1 && call.op == "linear";
  return call.attributes.GetBool(operand == 0 ? "transpose_a" : "transpose_b");
}

absl::Span<const OperatorInfo> AllOperators() { return operator_table::kRowsOfTable; }

const OperatorInfo* FindOperator(absl::string_view name) {
  static const auto* const by_name = [] {
    auto* map = new absl::flat_hash_map<absl::string_view, const OperatorInfo*>();
    for (const OperatorInfo& info : AllOperators()) map->emplace(info.name, &info);
    return map;
  }();
  const auto found = by_name->find(name);
  return found == by_name->end() ? nullptr : found->second;
}

bool HasTrait(absl::string_view name, Trait trait) {
  const OperatorInfo* info = FindOperator(name);
  return info != nullptr && info->Has(trait);
}

bool HasForm(absl::string_view name, Form form) {
  const OperatorInfo* info = FindOperator(name);
  return info != nullptr && info->form == form;
}

}  // namespace tautomer::internal

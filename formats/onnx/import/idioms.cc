#include "formats/onnx/import/idioms.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "formats/onnx/markers.h"
#include "ir/axes/notation.h"
#include "ir/elements.h"
#include "ir/infer.h"
#include "ir/operators.h"
#include "ir/shape.h"

namespace tautomer::internal::onnx {
namespace {

// A pattern is a formula in which Add and Mul commute, a number stands for those close to it, and
// `eps` for any.
struct Idiom {
  std::string op;
  Attributes attributes;
  std::vector<std::string> pattern;
};

std::vector<Idiom> MakeIdioms() {
  std::vector<Idiom> idioms;
  const auto add = [&](std::string op, Attributes attributes, const std::string& pattern) {
    idioms.push_back({std::move(op), std::move(attributes), absl::StrSplit(pattern, ' ')});
  };
  // Only the spellings that ONNX Runtime fuses. The others are left for rules to respell.
  const std::string by_erf = "Add Erf Div $0 1.41421 1";
  add("gelu", {{"approximate", std::string("none")}}, "Mul 0.5 Mul $0 " + by_erf);
  add("gelu", {{"approximate", std::string("none")}}, "Mul Mul $0 0.5 " + by_erf);
  for (const char* inner : {"Mul 0.79788 Add $0 Mul 0.044715 Pow $0 3",
                            "Mul Mul $0 0.79788 Add Mul Mul $0 0.044715 $0 1"}) {
    add("gelu", {{"approximate", std::string("tanh")}},
        absl::StrCat("Mul Mul $0 0.5 Add Tanh ", inner, " 1"));
  }
  add("silu", {}, "Mul $0 Sigmoid $0");
  const auto normalized = [](const std::string& x) {
    return "Mul Div " + x + " Sqrt Add ReduceMean Pow " + x + " 2 eps $1";
  };
  add("layer_norm", {}, "Add " + normalized("Sub $0 ReduceMean $0") + " $2");
  add("rms_norm", {}, normalized("$0"));
  add("rms_norm", {}, "Mul Mul $0 Div 1 Sqrt Add ReduceMean Pow $0 2 eps $1");
  return idioms;
}

// A pattern, matched as far as `position`.
struct IdiomMatch {
  size_t position = 0;
  std::array<std::optional<ValueId>, 3> operands;
  std::set<int> steps;
  Attributes attributes;
};

class IdiomMatcher {
 public:
  IdiomMatcher(const Draft& draft, const Idiom& idiom) : draft_(draft), pattern_(idiom.pattern) {}

  // Matches the next term of the pattern, and returns the formula of what it matched.
  std::optional<std::string> Term(ValueId value, IdiomMatch& match) const {
    const std::string& token = pattern_[match.position++];
    if (token.front() == '$') {
      std::optional<ValueId>& operand = match.operands[token.back() - '0'];
      if (operand.value_or(value) != value) return std::nullopt;
      operand = value;
      return token;
    }
    if (!absl::ascii_isupper(token.front())) return Number(token, value, match);

    const Node* step = draft_.producer(value);
    if (step == nullptr || step->spelling != token || FindOperator(step->op) == nullptr ||
        step->attributes.Has(kFormulaAttribute) || (token == "ReduceMean" && !Rows(*step, match))) {
      return std::nullopt;
    }
    match.steps.insert(draft_[value].step);
    if (FormulaArity(token) == 1) {
      const std::optional<std::string> operand = Term(step->operands[0], match);
      return operand ? std::optional(token + " " + *operand) : std::nullopt;
    }
    for (int first = 0; first < (token == "Add" || token == "Mul" ? 2 : 1); ++first) {
      IdiomMatch attempt = match;
      std::array<std::optional<std::string>, 2> terms;
      terms[first] = Term(step->operands[first], attempt);
      if (terms[first]) terms[1 - first] = Term(step->operands[1 - first], attempt);
      if (!terms[1 - first]) continue;
      match = std::move(attempt);
      return absl::StrCat(token, " ", *terms[0], " ", *terms[1]);
    }
    return std::nullopt;
  }

 private:
  std::optional<std::string> Number(const std::string& token, ValueId value,
                                    IdiomMatch& match) const {
    const std::optional<Tensor> scalar = draft_.ConstantOf(value, 1);
    if (!scalar || scalar->size() != 1) return std::nullopt;
    const double number = DoubleAt(*scalar, 0);
    double expected = 0;
    if (!absl::SimpleAtod(token, &expected)) {
      match.attributes.Set(token, number);
    } else if (!(std::abs(number / expected - 1) < 1e-3)) {
      return std::nullopt;
    }
    return absl::StrFormat("%.17g", number);
  }

  // Whether a mean is over the last axes, and over the same as the pattern's other means.
  bool Rows(const Node& mean, IdiomMatch& match) const {
    const absl::Span<const int64_t> axes = mean.attributes.GetInts("axes");
    const int64_t rank = std::ssize(axes);
    if (!mean.attributes.GetBool("keepdim") || match.attributes.GetInt("rank", rank) != rank ||
        axes.front() + rank != std::ssize(*draft_[mean.operands[0]].shape)) {
      return false;
    }
    match.attributes.Set("rank", rank);
    return true;
  }

  const Draft& draft_;
  const std::vector<std::string>& pattern_;
};

// Whether nothing but `steps` reads their results, apart from that of the last.
bool IsSelfContained(const Draft& draft, const std::set<int>& steps,
                     const std::vector<int>& reads) {
  return std::all_of(steps.begin(), std::prev(steps.end()), [&](int inner) {
    const ValueId value = draft.steps()[inner].results.front();
    int64_t inner_reads = 0;
    for (int step : steps) inner_reads += std::ranges::count(draft.steps()[step].operands, value);
    return inner_reads == reads[Index(value)];
  });
}

std::optional<Node> JoinIdiom(const Draft& draft, const Idiom& idiom, const Node& last,
                              const std::vector<int>& reads) {
  IdiomMatch match{.attributes = idiom.attributes};
  const std::optional<std::string> formula =
      IdiomMatcher(draft, idiom).Term(last.results[0], match);
  if (!formula || !IsSelfContained(draft, match.steps, reads)) return std::nullopt;
  Node joined = {idiom.op, {}, std::move(match.attributes), last.results};
  joined.attributes.Set(kFormulaAttribute, *formula);
  joined.origin = last.origin;
  for (const std::optional<ValueId>& operand : match.operands) {
    if (operand) joined.operands.push_back(*operand);
  }
  const Call call = draft.CallOf(joined);
  if (!IsFloat(call.result().dtype) || !CheckCall(call).ok()) return std::nullopt;
  return joined;
}

// MatMul by a weight, then Add of a vector. It needs no formula: every product with a bias that is
// no Gemm is spelt so.
std::optional<Node> JoinBias(const Draft& draft, const Node& add, const std::vector<int>& reads) {
  if (add.spelling != "Add" || add.operands.size() != 2) return std::nullopt;
  for (const int side : {0, 1}) {
    const Node* product = draft.producer(add.operands[side]);
    const Fact& bias = draft[add.operands[1 - side]];
    if (product == nullptr || product->op != "matmul" || product->spelling != "MatMul" ||
        product->operands.size() != 2 || reads[Index(product->results[0])] != 1 ||
        bias.data == nullptr || !IsFloat(bias.dtype)) {
      continue;
    }
    const Shape& weight = *draft[product->operands[1]].shape;
    if (weight.size() != 2 || *bias.shape != Shape{weight[1]}) continue;
    Node joined = *product;
    joined.operands.push_back(add.operands[1 - side]);
    joined.results = add.results;
    return joined;
  }
  return std::nullopt;
}

// The step that computes `value`, if it is `op` and has no other reader.
const Node* SoleSource(const Draft& draft, ValueId value, absl::string_view op,
                       const std::vector<int>& reads) {
  const Node* step = draft.producer(value);
  return step != nullptr && step->op == op && reads[Index(value)] == 1 ? step : nullptr;
}

// MatMul of a batch whose matrices are transposed for it alone.
void JoinTransposes(const Draft& draft, Node& product, const std::vector<int>& reads) {
  for (size_t side = 0; product.op == "matmul" && product.spelling == "MatMul" && side < 2;
       ++side) {
    const Node* permute = SoleSource(draft, product.operands[side], "permute", reads);
    const Type type = draft[product.operands[side]].type();
    if (permute == nullptr || type.dtype != DType::kFloat32 || type.rank() < 3) continue;
    Ints swap = Ascending(type.rank());
    std::swap(swap[swap.size() - 2], swap.back());
    if (!std::ranges::equal(permute->attributes.GetInts("dims"), swap)) continue;
    product.operands[side] = permute->operands[0];
    const int64_t taken = product.attributes.GetInt(kTransposeAttribute) | int64_t{1} << side;
    product.attributes.Set(side == 0 ? "transpose_a" : "transpose_b", true)
        .Set(kTransposeAttribute, taken);
  }
}

// Mul(Cast(MatMulInteger), scale), or the Add of a bias to that.
std::optional<Node> JoinScaledProduct(const Draft& draft, const Node& last,
                                      const std::vector<int>& reads) {
  const bool adds = last.spelling == "Add" && last.op == "add";
  for (size_t side = 0; last.operands.size() == 2 && (adds || last.op == "onnx.Mul") && side < 2;
       ++side) {
    const Node* inner =
        SoleSource(draft, last.operands[side], adds ? kScaledProductOp : "onnx.Cast", reads);
    if (inner != nullptr && !adds)
      inner = SoleSource(draft, inner->operands[0], "onnx.MatMulInteger", reads);
    const Fact& parameter = draft[last.operands[1 - side]];
    const Type result = draft[last.results[0]].type();
    if (inner == nullptr || !inner->attributes.Has(kAxisSignature) || inner->effect ||
        last.effect || inner->operands.size() != (adds ? 5 : 4) || !parameter.typed() ||
        parameter.shape->size() > 1 ||
        result != Type{DType::kFloat32, *draft[inner->results[0]].shape}) {
      continue;
    }
    Node joined = {std::string(kScaledProductOp), inner->operands, inner->attributes, last.results};
    joined.operands.push_back(last.operands[1 - side]);
    joined.origin = last.origin;
    return joined;
  }
  return std::nullopt;
}

// The Transposes of an attention as BERT is exported, from its product with the values on. ONNX
// Runtime makes one kernel of it, but only if the heads are split and joined in just this way.
std::vector<ValueId> TransposesOfAttention(const Draft& draft, const Node& last) {
  // Goes up the first operands, and gives the step at the end of that path.
  const auto up = [&](const Node* step, size_t operand,
                      std::initializer_list<absl::string_view> path) {
    for (absl::string_view op : path) {
      step = step == nullptr ? nullptr : draft.producer(step->operands[std::exchange(operand, 0)]);
      if (step != nullptr && step->op != op) step = nullptr;
    }
    return step;
  };
  const Node* weighted = last.op == "permute" ? up(&last, 0, {"matmul"}) : nullptr;
  const Node* scores = up(weighted, 0, {"softmax", "add", "div", "matmul"});
  std::vector<ValueId> transposes = last.results;
  for (const Node* heads :
       {up(scores, 0, {"permute"}), up(scores, 1, {"permute"}), up(weighted, 1, {"permute"})}) {
    if (up(heads, 0, {"view", "matmul", "layer_norm"}) == nullptr ||
        draft[heads->results[0]].shape->size() != 4)
      return {};
    transposes.push_back(heads->results[0]);
  }
  return transposes;
}

// They are written as they were read, and only the batch may change its order.
void HoldAttention(Draft& draft) {
  for (const Node& last : draft.steps()) {
    for (ValueId value : TransposesOfAttention(draft, last)) {
      Node& step = draft.steps()[draft[value].step];
      if (step.spelling != "Transpose") continue;
      step.op = "onnx.Transpose";
      step.attributes.Set(kAxisSignature, std::string("(s,h,d)->(x,y,z)"));
    }
  }
}

}  // namespace

void JoinIdioms(Draft& draft, absl::Span<const ValueId> outputs) {
  static const auto* const idioms = new std::vector<Idiom>(MakeIdioms());
  std::vector<int> reads(draft.size());
  for (ValueId output : outputs) ++reads[Index(output)];
  for (const Node& step : draft.steps()) {
    for (ValueId operand : step.operands) ++reads[Index(operand)];
  }
  for (Node& step : draft.steps()) {
    if (std::optional<Node> joined = JoinScaledProduct(draft, step, reads))
      step = *std::move(joined);
    JoinTransposes(draft, step, reads);
  }
  // From the back, so that a layer norm is not first taken for an RMS norm of its centred operand.
  for (size_t i = draft.steps().size(); i-- > 0;) {
    Node& step = draft.steps()[i];
    if (step.op != "add" && step.op != "mul") continue;
    for (const Idiom& idiom : *idioms) {
      std::optional<Node> joined = JoinIdiom(draft, idiom, step, reads);
      if (!joined) continue;
      step = *std::move(joined);
      break;
    }
    if (std::optional<Node> joined = JoinBias(draft, step, reads)) step = *std::move(joined);
  }
  HoldAttention(draft);
}

}  // namespace tautomer::internal::onnx

#include "formats/onnx/import/idioms.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "formats/onnx/markers.h"
#include "ir/elements.h"
#include "ir/infer.h"
#include "ir/operators.h"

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
  for (const auto& [approximation, gate] : {
           std::pair{"none", "Add Erf Div $0 1.41421 1"},
           {"none", "Add Erf Mul $0 0.70711 1"},
           {"tanh", "Add Tanh Mul 0.79788 Add $0 Mul 0.044715 Pow $0 3 1"},
           {"tanh", "Add Tanh Mul 0.79788 Add $0 Mul 0.044715 Mul $0 Mul $0 $0 1"},
       }) {
    const Attributes attributes = {{"approximate", std::string(approximation)}};
    for (const char* product : {"Mul 0.5 Mul $0 ", "Mul Mul $0 0.5 ", "Mul $0 Mul 0.5 "}) {
      add("gelu", attributes, std::string(product) + gate);
    }
  }
  add("silu", {}, "Mul $0 Sigmoid $0");
  const auto normalized = [](const std::string& x) {
    return "Mul Div " + x + " Sqrt Add ReduceMean Pow " + x + " 2 eps $1";
  };
  add("layer_norm", {}, "Add " + normalized("Sub $0 ReduceMean $0") + " $2");
  add("rms_norm", {}, normalized("$0"));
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

}  // namespace

void JoinIdioms(Draft& draft, absl::Span<const ValueId> outputs) {
  static const auto* const idioms = new std::vector<Idiom>(MakeIdioms());
  std::vector<int> reads(draft.size());
  for (ValueId output : outputs) ++reads[Index(output)];
  for (const Node& step : draft.steps()) {
    for (ValueId operand : step.operands) ++reads[Index(operand)];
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
}

bool IsFusedWithProducer(const Site& site) {
  const auto comes_from = [&](ValueId value, absl::string_view op) {
    const Node* producer = site.draft().producer(value);
    return producer != nullptr && producer->op == op;
  };
  const auto is_product = [&](ValueId value) {
    return comes_from(value, "onnx.MatMulInteger") || comes_from(value, "onnx.ConvInteger");
  };
  if (site.op_type() == "Split") {
    return comes_from(site[0], "dequantize") &&
           site.draft()[site.draft().producer(site[0])->operands[0]].dtype == DType::kInt8;
  }
  if (site.op_type() == "Cast") return is_product(site[0]);
  return site.op_type() == "Mul" && std::ranges::any_of(site.Present(), [&](ValueId value) {
           return comes_from(value, "onnx.Cast") &&
                  is_product(site.draft().producer(value)->operands[0]);
         });
}

bool HasShapeBoundAttention(const Model& model) {
  // The fusions know no later opset, and with fixed sizes the runtime folds the chains first.
  constexpr int64_t kNewestFusedOpset = 13;
  const auto is_fixed = [](const Declaration& input) {
    const auto known = [](const Declaration::Extent& extent) { return extent.size.has_value(); };
    return input.shape && std::ranges::all_of(*input.shape, known);
  };
  if (model.opset > kNewestFusedOpset || std::ranges::all_of(model.inputs, is_fixed)) return false;
  const auto inputs_of = [&](absl::string_view op_type) {
    absl::flat_hash_set<absl::string_view> names;
    for (const Operation& node : model.nodes) {
      if (node.op_type == op_type) names.insert(node.inputs.begin(), node.inputs.end());
    }
    return names;
  };
  const auto any_in = [](absl::Span<const std::string> names, const auto& set) {
    return std::ranges::any_of(names, [&](const std::string& name) { return set.contains(name); });
  };
  const absl::flat_hash_set<absl::string_view> measured = inputs_of("Shape");
  absl::flat_hash_set<absl::string_view> scores = inputs_of("Softmax");
  for (const Operation& node : model.nodes) {
    if (node.op_type == "Add" && any_in(node.outputs, scores)) {
      scores.insert(node.inputs.begin(), node.inputs.end());
    }
  }
  return std::ranges::any_of(model.nodes, [&](const Operation& node) {
    return node.op_type == "Where" && any_in(node.outputs, scores) && any_in(node.inputs, measured);
  });
}

}  // namespace tautomer::internal::onnx

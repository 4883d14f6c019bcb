#include "formats/onnx/synonyms.h"

#include <algorithm>

namespace tautomer::internal::onnx {
namespace {

constexpr Synonym kSynonyms[] = {
    {"Add", "add"},
    {"Sub", "sub"},
    {"Mul", "mul"},
    {"Div", "div"},
    {"Pow", "pow"},
    {"Mod", "remainder"},
    {"Mod", "fmod"},
    {"Max", "maximum"},
    {"Min", "minimum"},
    {"And", "logical_and"},
    {"Or", "logical_or"},
    {"Not", "logical_not"},
    {"Equal", "eq"},
    {"Less", "lt"},
    {"LessOrEqual", "le", 12},
    {"Greater", "gt"},
    {"GreaterOrEqual", "ge", 12},
    {"IsNaN", "isnan"},
    {"IsInf", "isinf"},
    {"Where", "where"},
    {"Abs", "abs"},
    {"Neg", "neg"},
    {"Sign", "sign"},
    {"Floor", "floor"},
    {"Ceil", "ceil"},
    {"Round", "round"},
    {"Sqrt", "sqrt"},
    {"Reciprocal", "reciprocal"},
    {"Exp", "exp"},
    {"Log", "log"},
    {"Sin", "sin"},
    {"Cos", "cos"},
    {"Erf", "erf"},
    {"Relu", "relu"},
    {"Sigmoid", "sigmoid"},
    {"Tanh", "tanh"},
    {"HardSwish", "hardswish", 14},
    {"Mish", "mish", 18},
    {"LeakyRelu", "leaky_relu"},
    {"HardSigmoid", "hardsigmoid"},
    {"Elu", "elu"},
    {"Softplus", "softplus"},
    {"Gelu", "gelu", 20},
    {"Swish", "silu", 24},
    {"ReduceSum", "sum"},
    {"ReduceMean", "mean"},
    {"ReduceMax", "amax"},
    {"ReduceMin", "amin"},
    {"ArgMax", "argmax"},
    {"ArgMin", "argmin"},
    {"Softmax", "softmax"},
    {"LogSoftmax", "log_softmax"},
    {"LayerNormalization", "layer_norm", 17},
    {"RMSNormalization", "rms_norm", 23},
};

const Synonym* FindSynonym(absl::string_view name, absl::string_view Synonym::* column) {
  const Synonym* found = std::ranges::find(kSynonyms, name, column);
  return found == std::end(kSynonyms) ? nullptr : found;
}

}  // namespace

const Synonym* SynonymOfOpType(absl::string_view op_type) {
  return FindSynonym(op_type, &Synonym::op_type);
}

const Synonym* SynonymOfOp(absl::string_view op) { return FindSynonym(op, &Synonym::op); }

}  // namespace tautomer::internal::onnx

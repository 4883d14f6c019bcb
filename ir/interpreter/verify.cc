#include "tautomer/verify.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "ir/elements.h"
#include "ir/infer.h"
#include "ir/interpreter/accuracy.h"
#include "ir/interpreter/execute.h"
#include "ir/interpreter/stand_in.h"
#include "ir/shape.h"
#include "ir/status.h"

namespace tautomer::internal {
namespace {

constexpr double kUnboundedError = std::numeric_limits<double>::infinity();

// The trials take turns: ordinary data; data without signs, for roots, logarithms and masks; a
// coarse grid, for ties; and large values, for saturation.
Tensor TrialInput(const Type& type, int trial, uint64_t seed) {
  const bool floats = IsFloat(type.dtype);
  switch (trial % 4) {
    case 0:
      return floats ? RandomTensor(type, seed, -2, 2) : RandomTensor(type, seed);
    case 1:
      return floats || ByteWidth(type.dtype) > 2 ? RandomTensor(type, seed, 0, 1)
                                                 : RandomTensor(type, seed);
    case 2: {
      if (!floats) return RandomTensor(type, seed, 1, 7);
      Floats values = ToDoubles(RandomTensor(type, seed, -32, 33));
      for (double& value : values) value = std::floor(value) / 16;
      return FromDoubles(type, values);
    }
    default:
      return floats ? RandomTensor(type, seed, -40, 40) : RandomTensor(type, seed);
  }
}

// Gives each symbol that a node works out, such as the length of a cat, the size that it comes to.
void DeriveSizes(const Graph& graph, std::vector<Symbol>& symbols) {
  std::set<SymbolId> given;
  const auto give = [&](const Type& type) {
    for (const Dim& extent : type.shape)
      given.insert(extent.symbols().begin(), extent.symbols().end());
  };
  for (ValueId input : graph.inputs()) give(graph.type(input));
  for (const Node& node : graph.nodes()) {
    const Call stated = CallOf(graph, node);
    Call sized = {node.op, node.attributes};
    for (const Type& operand : stated.operands) {
      sized.operands.push_back(SizedType(operand, symbols).value_or(Type()));
    }
    const absl::StatusOr<std::vector<Type>> results = InferResults(sized);
    for (int axis = 0; results.ok() && axis < stated.result().rank(); ++axis) {
      const Dim& extent = stated.result().shape[axis];
      if (extent.symbols().size() != 1 || given.contains(extent.symbols()[0])) continue;
      symbols[static_cast<size_t>(extent.symbols()[0])].example =
          std::max<int64_t>(results->front().shape[axis].factor() / extent.factor(), 1);
    }
    std::ranges::for_each(stated.results, give);
  }
}

// Multiples of the example keep whatever divisibility the graph relies on.
std::vector<Symbol> TrialSizes(const Graph& graph, int trial) {
  std::vector<Symbol> sized(graph.symbols().begin(), graph.symbols().end());
  for (size_t i = 0; i < sized.size() && trial >= 2; ++i) {
    int64_t& size = sized[i].example;
    size = std::min(size, kMaxElements);
    const auto turn = static_cast<int64_t>((trial / 2 - 1 + i) % 3);
    size = trial % 2 == 0 ? size * (2 + turn % 2) : size + 1 + turn;
  }
  if (!sized.empty()) DeriveSizes(graph, sized);
  return sized;
}

// Of two elements that are not the same.
double ElementError(const Tensor& a, const Tensor& b, int64_t index) {
  const double error = std::abs(DoubleAt(a, index) - DoubleAt(b, index));
  if (!IsFloat(a.type().dtype)) return std::max(error, 1.0);
  return std::isnan(error) ? kUnboundedError : error;
}

class Verifier {
 public:
  Verifier(const Graph& original, const Graph& changed, const VerifyOptions& options)
      : original_(original),
        changed_(changed),
        options_(options),
        deadline_(absl::Now() + options.time_limit),
        outputs_(original.outputs().size()) {}

  absl::StatusOr<Verification> Run() && {
    if (!SameInterface()) return std::move(result_);
    for (int trial = 0; trial < options_.trials; ++trial) {
      absl::Status status = RunTrial(trial, TrialSizes(original_, trial));
      const bool resized = trial >= 2 && !original_.symbols().empty();
      if (resized && (absl::IsInvalidArgument(status) || absl::IsResourceExhausted(status))) {
        status = RunTrial(trial, TrialSizes(original_, 0));
      } else if (resized && status.ok()) {
        other_sizes_ = true;
      }
      if (absl::IsDataLoss(status)) return status;
      if (!status.ok()) failures_.emplace_back(status.message());
    }
    ListUnchecked();
    return std::move(result_);
  }

 private:
  // What the trials have shown of one output of the original.
  struct OutputHistory {
    std::optional<Tensor> first;
    bool compared = false;
    bool varied = false;
    bool had_number = false;
  };

  void Differ(std::string difference, double error = kUnboundedError) {
    if (result_.difference.empty()) result_.difference = std::move(difference);
    result_.max_error = std::max(result_.max_error, error);
  }

  bool SameInterface() {
    if (!std::ranges::equal(original_.symbols(), changed_.symbols(), {}, &Symbol::name,
                            &Symbol::name)) {
      Differ("the graphs have different symbols");
    }
    const auto same_type = [&](ValueId a, ValueId b) {
      return original_.type(a) == changed_.type(b);
    };
    if (!std::ranges::equal(original_.inputs(), changed_.inputs(), same_type)) {
      Differ("the inputs differ in number or type");
    }
    if (!std::ranges::equal(original_.outputs(), changed_.outputs(), same_type)) {
      Differ("the outputs differ in number or type");
    }
    return result_.difference.empty();
  }

  // Fails if the trial says nothing about the graphs.
  absl::Status RunTrial(int trial, std::vector<Symbol> sizes) {
    const uint64_t seed = Mix(options_.seed, trial);
    std::vector<Tensor> inputs;
    for (ValueId input : original_.inputs()) {
      ASSIGN_OR_RETURN(const Type type, SizedType(RunTimeType(original_.type(input)), sizes));
      inputs.push_back(TrialInput(type, trial, Mix(seed, inputs.size())));
    }
    // Stand-ins change only between signed and unsigned data, or every output would seem to vary.
    ExecuteOptions options{std::move(sizes),
                           true,
                           options_.axis_signatures,
                           2 * options_.seed + (trial % 4 == 1 ? 1 : 0),
                           deadline_,
                           options_.rounded};
    ASSIGN_OR_RETURN(const Execution expected, Execute(original_, inputs, options));
    if (expected.quantized_nan) return absl::FailedPreconditionError("a NaN reaches a quantize");
    const absl::StatusOr<Execution> actual = Execute(changed_, inputs, options);
    if (!actual.ok() && !absl::IsInvalidArgument(actual.status())) return actual.status();
    Execution wide;
    if (options_.rounded && actual.ok() && !SameBits(expected, *actual)) {
      options.in_float64 = true;
      ASSIGN_OR_RETURN(wide, Execute(original_, inputs, options));
    }
    ++result_.trials;
    stand_ins_.insert(expected.stand_ins.begin(), expected.stand_ins.end());
    if (!actual.ok()) {
      Differ(absl::StrCat("only the second graph fails, at ", actual.status().message()));
      return absl::OkStatus();
    }
    for (size_t i = 0; i < outputs_.size(); ++i) {
      CompareTensors(absl::StrCat("the output ", OutputName(i)), expected.outputs[i],
                     actual->outputs[i], wide.outputs.empty() ? nullptr : &wide.outputs[i]);
      Remember(outputs_[i], expected.outputs[i], trial % 4 != 1 || stand_ins_.empty());
    }
    CompareEffects(expected.effects, actual->effects, wide.effects);
    return absl::OkStatus();
  }

  static bool SameBits(const Execution& a, const Execution& b) {
    return a.effects.empty() &&
           std::ranges::equal(a.outputs, b.outputs, {}, &Tensor::bytes, &Tensor::bytes);
  }

  // `wide` is `a` in float64, if rounding may differ.
  void CompareTensors(const std::string& what, const Tensor& a, const Tensor& b,
                      const Tensor* wide) {
    if (a.type() != b.type()) return Differ(absl::StrCat(what, " changes its type"));
    std::optional<int64_t> at = FirstDifference(a, b);
    if (!at) return;
    for (int64_t i = *at, size = a.size(); i < size; ++i) {
      if (!SameElement(a, b, i))
        result_.max_error = std::max(result_.max_error, ElementError(a, b, i));
    }
    std::string distance;
    if (wide != nullptr && IsFloat(a.type().dtype)) {
      Accuracy accuracy = {.slack = 1e-5};
      accuracy.Add(*wide, a, b);
      result_.held_to_float64 = true;
      result_.original_float64_error =
          std::max(result_.original_float64_error, accuracy.original_error);
      result_.changed_float64_error =
          std::max(result_.changed_float64_error, accuracy.changed_error);
      if (accuracy.Holds()) return;
      at = accuracy.worst;
      distance = absl::StrFormat(", where float64 gives %.17g", DoubleAt(*wide, *at));
    }
    Differ(absl::StrFormat("%s has %.17g instead of %.17g at element %d%s", what, DoubleAt(b, *at),
                           DoubleAt(a, *at), *at, distance),
           0);
  }

  void CompareEffects(absl::Span<const ExecutedEffect> a, absl::Span<const ExecutedEffect> b,
                      absl::Span<const ExecutedEffect> wide) {
    if (a.size() != b.size()) {
      return Differ(absl::StrCat("there are ", b.size(), " effects instead of ", a.size()));
    }
    for (size_t i = 0; i < a.size(); ++i) {
      const std::string what = absl::StrCat("effect ", i + 1, " (", a[i].node->op, ")");
      if (a[i].node->op != b[i].node->op || a[i].node->attributes != b[i].node->attributes ||
          a[i].operands.size() != b[i].operands.size()) {
        return Differ(absl::StrCat(what, " is replaced by another call, of ", b[i].node->op));
      }
      for (size_t k = 0; k < a[i].operands.size(); ++k) {
        CompareTensors(absl::StrCat("operand ", k + 1, " of ", what), a[i].operands[k],
                       b[i].operands[k], wide.empty() ? nullptr : &wide[i].operands[k]);
      }
    }
  }

  static void Remember(OutputHistory& history, const Tensor& output, bool same_stand_ins) {
    const auto is_nan = [](double value) { return std::isnan(value); };
    history.had_number =
        history.had_number || output.size() == 0 || !std::ranges::all_of(ToDoubles(output), is_nan);
    if (!same_stand_ins) return;
    if (!history.first) {
      history.first = output;
    } else if (history.first->type() == output.type()) {
      history.compared = true;
      history.varied = history.varied || history.first->bytes() != output.bytes();
    }
  }

  std::string OutputName(size_t index) const {
    return absl::StrCat("`", original_.value(original_.outputs()[index]).name, "`");
  }

  void ListUnchecked() {
    std::vector<std::string>& lines = result_.unchecked;
    if (!failures_.empty()) {
      lines.push_back(absl::StrCat(failures_.size(), " of ", options_.trials,
                                   " sets of inputs were not compared: ", failures_.front()));
    }
    if (result_.trials == 0) return;
    if (!original_.symbols().empty() && !other_sizes_) {
      lines.emplace_back("symbolic sizes were tried at their examples only");
    }
    if (!stand_ins_.empty()) {
      lines.push_back(absl::StrCat("opaque operators were replaced by stand-ins",
                                   result_.difference.empty() ? "" : ", which magnify any error",
                                   ": ", absl::StrJoin(stand_ins_, ", ")));
    }
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (!outputs_[i].first) continue;
      if (!outputs_[i].had_number) {
        lines.push_back(absl::StrCat("the output ", OutputName(i), " was always NaN"));
      } else if (outputs_[i].compared && !outputs_[i].varied) {
        lines.push_back(absl::StrCat("the output ", OutputName(i), " was the same for all inputs"));
      }
    }
  }

  const Graph& original_;
  const Graph& changed_;
  const VerifyOptions& options_;
  absl::Time deadline_;
  std::vector<OutputHistory> outputs_;
  std::set<std::string> stand_ins_;
  std::vector<std::string> failures_;
  bool other_sizes_ = false;
  Verification result_;
};

}  // namespace
}  // namespace tautomer::internal

namespace tautomer {

absl::StatusOr<Verification> Verify(const Graph& original, const Graph& changed,
                                    const VerifyOptions& options) {
  return internal::Verifier(original, changed, options).Run();
}

}  // namespace tautomer

#include "rewrites/equations/check.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/str_join.h"
#include "ir/elements.h"
#include "ir/interpreter/accuracy.h"
#include "ir/interpreter/execute.h"
#include "ir/shape.h"
#include "ir/status.h"
#include "ir/text/literals.h"
#include "rewrites/equations/attribute_table.h"
#include "rewrites/equations/instance.h"

namespace tautomer::internal {
namespace {

// For each typing: how many instances are run, and how many are drawn to find them.
constexpr int kInstances = 300;
constexpr int kDraws = 6'000;

// Ordinary data, roots and logarithms, saturation, cancellation, and small values.
constexpr std::pair<double, double> kDataRanges[] = {
    {-2, 2}, {0, 3}, {-100, 100}, {100, 101}, {-1e-6, 1e-6}};
// As many instances again have special values instead.
constexpr size_t kSpecial = std::size(kDataRanges);

Floats SpecialValues(DType dtype) {
  Floats values = {0, 1, -1, 2, -4};
  if (!IsFloat(dtype)) {
    const Range range = RangeOf(dtype);
    values.insert(values.end(), {static_cast<double>(range.min), static_cast<double>(range.max)});
    return values;
  }
  const double largest = dtype == DType::kFloat64    ? std::numeric_limits<double>::max()
                         : dtype == DType::kFloat32  ? std::numeric_limits<float>::max()
                         : dtype == DType::kBFloat16 ? 0x1.fep127
                                                     : 65504;
  values.insert(values.end(), {-0.0, 0.5, 0.7, -1.3, 1e-40, largest, -largest, 0.6 * largest,
                               INFINITY, -INFINITY, std::numeric_limits<double>::quiet_NaN()});
  return values;
}

void CollectNumbers(const Expression& expression, Floats& numbers) {
  const std::optional<double> number = NumberOf(expression.literal);
  if (expression.kind == Expression::Kind::kLiteral && number) numbers.push_back(*number);
  for (const Expression& part : expression.operands) CollectNumbers(part, numbers);
  for (const Expression& part : expression.attributes) CollectNumbers(part, numbers);
}

// Checks one typing.
class EquationChecker {
 public:
  EquationChecker(const Equation& equation, const Typing& typing)
      : equation_(equation), typing_(typing) {
    CollectNumbers(equation.left, own_numbers_);
    CollectNumbers(equation.right, own_numbers_);
    for (const Expression& comparison : equation.comparisons) {
      CollectNumbers(comparison, own_numbers_);
    }
  }

  // Empty if none was found.
  const std::string& counterexample() const { return counterexample_; }

  // Fails, with the reason for the draw that came furthest, if no instance could be run.
  absl::Status Run() {
    absl::Status obstacle;
    int furthest = -1;
    int instances = 0;
    for (int draw = 0; instances < kInstances && draw < kDraws; ++draw) {
      const absl::Status status = TryInstance();
      if (!counterexample_.empty()) return absl::OkStatus();
      instances += status.ok() ? 1 : 0;
      if (progress_ > furthest) obstacle = status;
      furthest = std::max(furthest, progress_);
      // Shapes that fit are rare, so the next draw often keeps most of them.
      if (status.ok()) fitting_ = shapes_;
    }
    for (const auto& [accuracy, example] : by_range_) {
      if (!accuracy.Holds()) counterexample_ = example;
    }
    return instances > 0 ? absl::OkStatus() : obstacle;
  }

 private:
  size_t Below(size_t limit) { return Mix(0, ++draws_) % limit; }
  template <typename T>
  T OneOf(const std::vector<T>& choices) {
    return choices[Below(choices.size())];
  }

  // Equal extents hide a wrong axis from the shapes, and unequal ones expose other mistakes.
  void DrawShapes() {
    const auto extent = [&] { return 2 + static_cast<int64_t>(Below(3)); };
    Shape full(Below(5), extent());
    if (Below(2) == 0) std::ranges::generate(full, extent);
    const bool keep = !fitting_.empty() && Below(2) == 0;
    shapes_.clear();
    for (size_t i = 0; i < equation_.variables.size(); ++i) {
      Shape& shape = shapes_.emplace_back(full);
      const size_t way = Below(6);
      if (way < 2 && !full.empty()) shape = {full[Below(full.size())]};
      if (way == 2) shape.erase(shape.begin(), shape.begin() + Below(full.size() + 1));
      for (Dim& dim : shape) dim = (way == 2 || way == 3) && Below(3) == 0 ? 1 : dim;
      if (keep && Below(4) != 0) shape = fitting_[i];
    }
  }

  // A rounding rule is applied only to moderate constants.
  Floats DrawData(DType dtype, int64_t count, bool constant) {
    if (range_ < kSpecial) {
      const auto [low, high] = kDataRanges[range_];
      const Type type = {IsFloat(dtype) ? DType::kFloat64 : dtype, {count}};
      return ToDoubles(IsFloat(dtype) ? RandomTensor(type, Below(1 << 30), low, high)
                                      : RandomTensor(type, Below(1 << 30)));
    }
    Floats pool = SpecialValues(dtype);
    pool.insert(pool.end(), own_numbers_.begin(), own_numbers_.end());
    if (constant && equation_.grade == Grade::kRounding)
      std::erase_if(pool, std::not_fn(IsModerate));
    // Few different values make rows that are all alike.
    Floats few(size_t{1} << Below(6));
    for (double& value : few) value = OneOf(pool);
    Floats values(count);
    for (double& value : values) value = OneOf(few);
    return values;
  }

  absl::Status TryInstance() {
    using enum PatternVariable::Kind;
    Graph graph;
    EquationInstance instance(equation_, graph);
    DrawShapes();
    range_ = std::min(Below(2 * kSpecial), kSpecial);
    std::map<std::string, Tensor> tensors;
    std::vector<Tensor> inputs;
    auto next_type = typing_.begin();
    auto shape = shapes_.begin();
    for (const auto& [name, variable] : equation_.variables) {
      const bool floats = std::ranges::any_of(typing_, IsFloat) || Below(2) == 0;
      const DType dtype = variable.typed() ? *next_type++ : floats ? DType::kFloat64 : typing_[0];
      const Type type = {dtype, *shape++};
      Binding& binding = instance.variables[name];
      if (variable.kind == kChoice) {
        const std::vector<Attribute>& values = variable.attribute->values;
        binding = Below(2) == 0 ? values[0] : OneOf(values);
      } else if (variable.kind == kType) {
        binding = std::string(ToString(dtype));
      } else if (variable.kind == kNumber || (variable.kind == kConstant && Below(8) == 0)) {
        binding = DrawData(dtype, 1, /*constant=*/true)[0];
      } else {
        const Floats data = DrawData(dtype, Count(type).factor(), variable.kind == kConstant);
        const Tensor& tensor = tensors[name] = FromDoubles(type, data);
        if (variable.kind == kTensor) inputs.push_back(tensor);
        binding =
            *(variable.kind == kTensor ? graph.AddInput("", type) : graph.AddConstant("", tensor));
      }
    }
    progress_ = 0;
    ASSIGN_OR_RETURN(const ValueId left, instance.BuildLeft());
    progress_ = 1;
    ASSIGN_OR_RETURN(const ValueId right, instance.BuildRight(left));
    progress_ = 2;
    RETURN_IF_ERROR(graph.AddOutput(left));
    RETURN_IF_ERROR(graph.AddOutput(right));
    return Compare(graph, inputs, [&] {
      return absl::StrJoin(instance.variables, ", ", [&](std::string* out, const auto& entry) {
        const auto& [name, binding] = entry;
        const auto* value = std::get_if<Attribute>(&binding);
        if (value != nullptr) return absl::StrAppend(out, name, " = ", PrintAttribute(*value));
        const Type& type = tensors[name].type();
        absl::StrAppend(out, name, ": ", ToString(type.dtype), Describe(type.shape), " = ",
                        PrintData(tensors[name]));
      });
    });
  }

  absl::Status Compare(const Graph& graph, absl::Span<const Tensor> inputs,
                       absl::FunctionRef<std::string()> describe_variables) {
    ASSIGN_OR_RETURN(const Execution run, Execute(graph, inputs, {.wrap_indices = true}));
    if (run.quantized_nan) return Invalid("a NaN reaches a quantize");
    if (!run.stand_ins.empty()) return Invalid("there is no kernel for ", *run.stand_ins.begin());
    const Tensor& left = run.outputs[0];
    const Tensor& right = run.outputs[1];
    const auto example = [&](int64_t at) {
      return absl::StrCat("with ", describe_variables(), ", element ", at, " is ",
                          PrintAttribute(DoubleAt(left, at)), " before the rule and ",
                          PrintAttribute(DoubleAt(right, at)), " after it");
    };
    if (equation_.grade == Grade::kExact || !IsFloat(left.type().dtype)) {
      if (const std::optional<int64_t> at = FirstDifference(left, right)) {
        counterexample_ = example(*at);
      }
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const Execution wide,
                     Execute(graph, inputs, {.wrap_indices = true, .in_float64 = true}));
    // Special values are there to show overflow. The errors of the others are pooled, as those of
    // one small tensor are a matter of luck.
    Accuracy own = {.slack = 1e-3, .largest = 1e-2};
    Accuracy& accuracy = range_ == kSpecial ? own : by_range_[range_].first;
    const double before = accuracy.changed_error;
    accuracy.Add(wide.outputs[0], left, right);
    if (!own.Holds()) counterexample_ = example(own.worst);
    if (range_ < kSpecial && accuracy.changed_error > before) {
      by_range_[range_].second = example(accuracy.worst);
    }
    return absl::OkStatus();
  }

  const Equation& equation_;
  const Typing& typing_;
  Floats own_numbers_;
  uint64_t draws_ = 0;
  // Of the current instance.
  std::vector<Shape> shapes_;
  size_t range_ = 0;
  int progress_ = 0;

  std::vector<Shape> fitting_;
  // Each with its worst instance.
  std::array<std::pair<Accuracy, std::string>, kSpecial> by_range_;
  std::string counterexample_;
};

}  // namespace

absl::Status CheckEquation(Equation& equation) {
  const std::string rule = absl::StrCat(equation.place, ": the rule `", equation.name, "`");
  const auto states_types = [](const auto& entry) {
    return !entry.second.types.empty() && entry.second.types[0] != DType::kBool;
  };
  // Those on f32 go first, since their errors are the ones to show.
  std::vector<Typing> typings(equation.typings.rbegin(), equation.typings.rend());
  const auto on_f32 = [](const Typing& typing) {
    return std::ranges::count(typing, DType::kFloat32) > 0;
  };
  std::ranges::stable_partition(typings, on_f32);
  equation.typings.clear();
  absl::Status obstacle;
  for (const Typing& typing : typings) {
    if (typing.empty()) return Invalid(rule, " needs a variable that is a tensor");
    EquationChecker checker(equation, typing);
    const absl::Status status = checker.Run();
    obstacle.Update(status);
    if (checker.counterexample().empty()) {
      if (status.ok()) equation.typings.insert(typing);
    } else if (std::ranges::any_of(typing, IsFloat) ||
               std::ranges::any_of(equation.variables, states_types) ||
               std::ranges::count(typing, DType::kBool) == std::ssize(typing)) {
      return Invalid(rule, " is false: ", checker.counterexample(),
                     on_f32(typing) ? "" : "; a condition such as `type(x) == f32` limits a rule");
    }
  }
  if (!equation.typings.empty()) return absl::OkStatus();
  return Invalid(rule, " cannot be checked, as no instance of it runs: ", obstacle.message());
}

}  // namespace tautomer::internal

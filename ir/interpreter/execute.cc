#include "ir/interpreter/execute.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "ir/elements.h"
#include "ir/infer.h"
#include "ir/interpreter.h"
#include "ir/interpreter/arithmetic.h"
#include "ir/interpreter/stand_in.h"
#include "ir/operators.h"
#include "ir/shape.h"
#include "ir/status.h"
#include "ir/uses.h"

namespace tautomer::internal {
namespace {

Tensor WrapIndices(const Tensor& indices, int64_t extent) {
  Ints positions = ToInts(indices);
  for (int64_t& position : positions) position %= std::max<int64_t>(extent, 1);
  return FromInts(indices.type(), positions);
}

bool HasNan(const Tensor& tensor) {
  return std::ranges::any_of(ToDoubles(tensor), [](double value) { return std::isnan(value); });
}

// Stands in for a known operator on a type that it has no kernel for, such as an integer softmax.
// Unlike a hash, this commutes with the same changes of layout as the operator.
std::optional<Tensor> EvaluateOnDoubles(Call call, std::vector<Tensor> operands) {
  const OperatorInfo* info = FindOperator(call.op);
  if (info == nullptr || info->form == Form::kFixed || call.results.size() != 1)
    return std::nullopt;
  const Type result = call.result();
  call.results[0].dtype = DType::kFloat64;
  for (size_t i = 0; i < operands.size(); ++i) {
    operands[i] = CastTo(operands[i], call.operands[i].dtype = DType::kFloat64);
  }
  const absl::StatusOr<std::vector<Tensor>> results = Evaluate(call, operands);
  if (!results.ok()) return std::nullopt;
  return FromDoubles(result, ToDoubles(results->front()));
}

// A value with few digits, such as an index or a step size, is taken to be exact.
Tensor Unrounded(const Tensor& tensor) {
  if (tensor.type().dtype != DType::kFloat32) return tensor;
  Floats values = ToDoubles(tensor);
  for (double& value : values) {
    const auto bits = std::bit_cast<uint32_t>(static_cast<float>(std::abs(value)));
    const auto turn = static_cast<double>(Mix(0, bits) % 64) - 31.5;
    if (bits % 256 != 0) value *= 1 + (turn + std::copysign(32, turn)) * 0x1p-31;
  }
  return FromDoubles({DType::kFloat64, tensor.type().shape}, values);
}

Call InFloat64(Call call) {
  for (std::vector<Type>* types : {&call.operands, &call.results}) {
    for (Type& type : *types) {
      if (type.dtype == DType::kFloat32) type.dtype = DType::kFloat64;
    }
  }
  return call;
}

class Executor {
 public:
  Executor(const Graph& graph, const ExecuteOptions& options)
      : graph_(graph),
        options_(options),
        symbols_(options.symbols.empty() ? graph.symbols() : options.symbols),
        tensors_(graph.values().size()),
        reads_left_(CountUses(graph)) {}

  absl::StatusOr<Execution> Run(absl::Span<const Tensor> inputs) && {
    RETURN_IF_ERROR(BindInputs(inputs));
    for (const Node& node : graph_.nodes()) {
      if (absl::Now() >= options_.deadline) return absl::DeadlineExceededError("time ran out");
      const std::string& name = node.results.empty() ? node.op : graph_.value(node.results[0]).name;
      if (const absl::Status status = RunNode(node); !status.ok()) {
        return At(absl::StrCat("`", name, "`"), status);
      }
    }
    for (ValueId output : graph_.outputs()) {
      ASSIGN_OR_RETURN(execution_.outputs.emplace_back(), Read(output));
    }
    return std::move(execution_);
  }

 private:
  absl::Status BindInputs(absl::Span<const Tensor> inputs) {
    if (inputs.size() != graph_.inputs().size()) {
      return Invalid("the graph has ", graph_.inputs().size(), " inputs, got ", inputs.size());
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      const ValueId id = graph_.inputs()[i];
      ASSIGN_OR_RETURN(const Type type, SizedType(RunTimeType(graph_.type(id)), symbols_));
      if (inputs[i].type() != type) {
        return Invalid("the input `", graph_.value(id).name, "` must be of type ",
                       ToString(type.dtype), Describe(type.shape));
      }
      tensors_[Index(id)] = options_.in_float64 ? Unrounded(inputs[i]) : inputs[i];
    }
    return absl::OkStatus();
  }

  // Loads a constant at its first read, and lets go of any value at its last.
  absl::StatusOr<Tensor> Read(ValueId id) {
    std::optional<Tensor>& tensor = tensors_[Index(id)];
    if (!tensor) {
      RETURN_IF_ERROR(SizedType(graph_.type(id), symbols_).status());
      absl::StatusOr<Tensor> loaded = (*graph_.value(id).data)();
      if (!loaded.ok()) return absl::DataLossError(loaded.status().message());
      tensor = options_.in_float64 ? Unrounded(*loaded) : *std::move(loaded);
    }
    return --reads_left_[Index(id)] == 0 ? *std::exchange(tensor, std::nullopt) : *tensor;
  }

  absl::Status RunNode(const Node& node) {
    std::vector<Tensor> operands;
    for (ValueId operand : node.operands) {
      ASSIGN_OR_RETURN(operands.emplace_back(), Read(operand));
    }
    Call call = CallOf(graph_, node);
    for (std::vector<Type>* types : {&call.operands, &call.results}) {
      for (Type& type : *types) {
        ASSIGN_OR_RETURN(type, SizedType(type, symbols_));
      }
    }
    // The graph took it on trust that, for instance, a slice fits into a symbolic extent.
    if (!symbols_.empty()) RETURN_IF_ERROR(CheckCall(call));
    if (node.effect) execution_.effects.push_back({&node, operands});
    if (node.op == "quantize" && HasNan(operands[0])) execution_.quantized_nan = true;
    if (options_.wrap_indices && (node.op == "take" || node.op == "gather")) {
      const Dim extent = call.operands[0].shape[node.attributes.GetInt("axis")];
      operands[1] = WrapIndices(operands[1], extent.factor());
    }
    const Call wide = options_.in_float64 ? InFloat64(call) : call;
    absl::StatusOr<std::vector<Tensor>> results = Evaluate(wide, operands);
    if (absl::IsUnimplemented(results.status())) {
      results = RunStandIn(call, operands, node.effect);
      for (size_t i = 0; options_.in_float64 && i < results->size(); ++i) {
        (*results)[i] = Unrounded((*results)[i]);
      }
    }
    RETURN_IF_ERROR(results.status());
    for (size_t i = 0; i < node.results.size(); ++i) {
      const uint32_t index = Index(node.results[i]);
      if (reads_left_[index] > 0) tensors_[index] = std::move((*results)[i]);
    }
    return absl::OkStatus();
  }

  std::vector<Tensor> RunStandIn(const Call& call, absl::Span<const Tensor> operands, bool effect) {
    execution_.stand_ins.insert(call.op);
    if (const auto result = EvaluateOnDoubles(call, {operands.begin(), operands.end()}))
      return {*result};
    const auto found = options_.axis_signatures.find(call.op);
    const bool declared = found != options_.axis_signatures.end();
    // Two effects, such as two draws of random numbers, give different results from equal operands.
    const uint64_t serial = effect ? execution_.effects.size() : 0;
    return StandIn(call, operands, declared ? found->second : "", options_.seed + 2 * serial,
                   options_.smooth_stand_ins);
  }

  const Graph& graph_;
  const ExecuteOptions& options_;
  absl::Span<const Symbol> symbols_;
  std::vector<std::optional<Tensor>> tensors_;
  std::vector<uint32_t> reads_left_;
  Execution execution_;
};

}  // namespace

absl::StatusOr<Type> SizedType(const Type& type, absl::Span<const Symbol> symbols) {
  const Dim count = Count(type);
  auto elements = static_cast<double>(count.factor());
  for (SymbolId symbol : count.symbols()) {
    elements *= static_cast<double>(symbols[static_cast<size_t>(symbol)].example);
  }
  if (elements <= kMaxInterpretedElements) return ExampleType(type, symbols);
  return absl::ResourceExhaustedError(absl::StrCat("the interpreter takes tensors of up to ",
                                                   kMaxInterpretedElements, " elements"));
}

absl::StatusOr<Execution> Execute(const Graph& graph, absl::Span<const Tensor> inputs,
                                  const ExecuteOptions& options) {
  return Executor(graph, options).Run(inputs);
}

}  // namespace tautomer::internal

#include "ir/fold.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "ir/agreement.h"
#include "ir/interpreter.h"
#include "ir/operators.h"
#include "ir/shape.h"
#include "ir/source.h"
#include "ir/status.h"
#include "ir/uses.h"

namespace tautomer::internal {
namespace {

using FoldState = Folded::State;

// Bounds the time and the stack that one loader takes.
constexpr int kMaxLoaderSteps = 256;
// As kMaxTableElements, for a constant that repeats.
constexpr int64_t kMaxRepeatedBytes = int64_t{256} * 1024;
// Weights of more elements that are stored narrow stay so.
constexpr int64_t kMaxWidenedElements = 1024;
// Of one tensor that is computed on, later or at once, and of all that are at once.
constexpr int64_t kMaxComputedElements = int64_t{1} << 26;
constexpr int64_t kMaxCheckedElements = int64_t{1} << 23;
constexpr int64_t kElementBudget = int64_t{1} << 27;
// Calls on sizes are always folded: shapes depend on them.
constexpr int64_t kFreeElements = 64;

int64_t LargestTensor(const Call& call) {
  int64_t largest = Count(call.result()).factor();
  for (const Type& type : call.operands) largest = std::max(largest, Count(type).factor());
  return largest;
}

bool OnlyMoves(const Call& call, const OperatorInfo& info) {
  const bool moves = info.Has(kCopies) || info.form == Form::kPad || call.op == "slice_scatter";
  const auto kept = [&](const Type& type) { return SameElements(type, call.result()); };
  return moves && kept(call.operands[0]) &&
         (info.Has(kCopies) || std::ranges::all_of(call.operands, kept));
}

// The strictest limit under which the call may be folded, if there is one.
std::optional<FoldLimit> LimitFor(const Call& call, const OperatorInfo& info) {
  const Type& result = call.result();
  if (OnlyMoves(call, info)) return FoldLimit::kMovement;
  if (!info.Knows(call.attributes)) return std::nullopt;
  if (info.Has(kReadsCodes) != info.Has(kWritesCodes)) return FoldLimit::kMovement;
  // An encoding or a requantize stands for an integer kernel, whose rounding is the back end's.
  const auto is_plain = [](const Type& type) { return type.encoding == 0; };
  const bool widens = call.op == "cast" && IsFloat(result.dtype) &&
                      call.operands[0].dtype != DType::kBool &&
                      ByteWidth(call.operands[0].dtype) < ByteWidth(result.dtype);
  if (!is_plain(result) || !std::ranges::all_of(call.operands, is_plain) || info.Has(kReadsCodes) ||
      (info.form == Form::kFixed && !info.Has(kExact)) ||
      LargestTensor(call) > (widens ? kMaxWidenedElements : kMaxComputedElements)) {
    return std::nullopt;
  }
  // With `alpha`, a runtime may or may not fuse the product into the sum.
  const bool same_bits = (info.Has(kIeee) && call.attributes.GetFloat("alpha", 1) == 1) ||
                         info.Has(kExact) || !IsFloat(result.dtype);
  return same_bits ? FoldLimit::kSameBits : FoldLimit::kAnything;
}

bool DependsOnValues(const Call& call, const OperatorInfo& info) {
  if (OnlyMoves(call, info) || info.Has(kReadsCodes) || info.Has(kWritesCodes)) return false;
  const DType dtype = call.result().dtype;
  return !info.Has(kIeee) || !IsFloat(dtype) || ByteWidth(dtype) < 4 ||
         call.attributes.Has("rounding_mode") ||
         std::ranges::count(call.operands, dtype, &Type::dtype) != std::ssize(call.operands);
}

// All of the result but its data.
Folded Planned(const Call& call, const OperatorInfo& info, absl::Span<const Folded> operands) {
  Folded result = {.steps = 1};
  absl::flat_hash_set<const TensorLoader*> counted;
  bool all_repeat = info.form == Form::kPointwise || info.Has(kOverhead);
  for (size_t i = 0; i < operands.size(); ++i) {
    result.steps += operands[i].steps;
    all_repeat &= operands[i].repeats || Count(call.operands[i]) == 1;
    if (!counted.insert(operands[i].data.get()).second) continue;
    result.source_bytes += operands[i].state == FoldState::kTooLarge
                               ? operands[i].source_bytes
                               : ExampleBytes(call.operands[i], {});
  }
  result.repeats = all_repeat || info.form == Form::kExpand;
  const int64_t bytes = ExampleBytes(call.result(), {});
  const bool small = result.repeats || OnlyMoves(call, info)
                         ? bytes <= kMaxRepeatedBytes
                         : Count(call.result()).factor() <= kMaxTableElements;
  if (!small && bytes > result.source_bytes) result.state = FoldState::kTooLarge;
  if (info.Has(kReadsCodes)) result.state = FoldState::kDequantized;
  return result;
}

enum class FoldCheck : uint8_t { kNone, kAgreement, kExactness };

absl::StatusOr<Tensor> RunFolded(const Call& call, absl::Span<const Folded> operands,
                                 FoldCheck check) {
  std::vector<Tensor> tensors;
  for (const Folded& operand : operands) {
    ASSIGN_OR_RETURN(const Tensor tensor, (*operand.data)());
    ASSIGN_OR_RETURN(Tensor shaped, tensor.Reshaped(call.operands[tensors.size()].shape));
    tensors.push_back(std::move(shaped));
  }
  ASSIGN_OR_RETURN(std::vector<Tensor> results, Evaluate(call, tensors));
  if ((check != FoldCheck::kNone && !RuntimesAgree(call, tensors, results[0])) ||
      (check == FoldCheck::kExactness && !IsExact(call, tensors, results[0]))) {
    return Invalid("runtimes differ");
  }
  return std::move(results[0]);
}

// What the readers of a value do with it, in the end.
struct Fate {
  FoldLimit limit = FoldLimit::kAnything;
  bool is_weight = false;
  bool read_at_run_time = false;
};

}  // namespace

std::vector<FoldLimit> FoldLimitsOf(const Graph& graph) {
  std::vector<bool> fixed;
  for (const Value& value : graph.values()) fixed.push_back(value.data != nullptr);
  const auto is_fixed = [&](const Node& node) {
    return !node.effect && FindOperator(node.op) != nullptr &&
           std::ranges::all_of(node.operands, [&](ValueId id) -> bool { return fixed[Index(id)]; });
  };
  for (const Node& node : graph.nodes()) {
    for (ValueId result : node.results) fixed[Index(result)] = is_fixed(node);
  }
  std::vector<Fate> fates(fixed.size());
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    const bool folds = is_fixed(*node);
    FoldLimit limit = FoldLimit::kAnything;
    bool is_weight = false;
    bool steps = HasTrait(node->op, kSteps) || node->attributes.Has("rounding_mode");
    for (ValueId result : node->results) {
      limit = std::max(limit, fates[Index(result)].limit);
      is_weight |= fates[Index(result)].is_weight;
      steps |= node->op == "cast" && graph.type(result).dtype < DType::kFloat32;
    }
    if (folds && is_weight && HasTrait(node->op, kReadsCodes)) limit = FoldLimit::kMovement;
    if (!folds) limit = std::min(limit, FoldLimit::kSameBits);
    if (HasTrait(node->op, kWritesCodes) || HasTrait(node->op, kBindsReader) || (folds && steps)) {
      limit = std::max(limit, FoldLimit::kSameBits);
    }
    for (size_t i = 0; i < node->operands.size(); ++i) {
      Fate& fate = fates[Index(node->operands[i])];
      fate.limit = std::max(fate.limit, limit);
      fate.is_weight |=
          (i > 0 && HasTrait(node->op, kSums)) || (is_weight && HasTrait(node->op, kCopies));
      fate.read_at_run_time |= !folds;
    }
  }
  const std::vector<uint32_t> uses = CountUses(graph);
  const bool takes_constants = graph.source() == nullptr || graph.source()->takes_constants();
  std::vector<FoldLimit> limits;
  for (size_t i = 0; i < fates.size(); ++i) {
    const Value& value = graph.values()[i];
    const bool shared = value.data != nullptr && fates[i].read_at_run_time && uses[i] > 1 &&
                        Count(value.type).factor() > kMaxTableElements;
    limits.push_back(!takes_constants && value.data == nullptr ? FoldLimit::kNothing
                     : shared                                  ? FoldLimit::kMovement
                                                               : fates[i].limit);
  }
  return limits;
}

bool ConstantFolder::Afford(const Call& call) {
  const int64_t largest = LargestTensor(call);
  if (largest <= kFreeElements) return true;
  if (largest > (eager_ ? kMaxTableElements : kMaxCheckedElements)) return false;
  // Products and windows read many elements for each that they give.
  int64_t work = largest;
  if (HasForm(call.op, Form::kMatmul)) {
    const Shape& a = call.operands[0].shape;
    work +=
        Count(call.result()).factor() * a[a.size() - (ReadsTransposed(call, 0) ? 2 : 1)].factor();
  } else if (call.op == "conv") {
    work *= Count(call.operands[1]).factor() / call.operands[1].shape[0].factor();
  }
  for (const int64_t extent : call.attributes.GetInts("kernel"))
    work = std::min(work, kElementBudget) * std::min(extent, kElementBudget);
  if (elements_run_ + work > kElementBudget) return false;
  elements_run_ += work;
  return true;
}

std::optional<Folded> ConstantFolder::Fold(const Call& call, absl::Span<const Folded> operands,
                                           FoldLimit limit) {
  const OperatorInfo* info = FindOperator(call.op);
  if (info == nullptr || call.results.size() != 1 || call.result().dtype == DType::kUnknown ||
      !IsStatic(call.result().shape)) {
    return std::nullopt;
  }
  for (const Folded& operand : operands) {
    limit = std::max(limit, operand.limit);
    if (operand.state == FoldState::kDequantized && !info->Has(kWritesCodes)) return std::nullopt;
    if (operand.state == FoldState::kTooLarge && info->Has(kReadsCodes)) return std::nullopt;
  }
  const std::optional<FoldLimit> allowed = LimitFor(call, *info);
  // A function that rounds gives the same bits where it need not, as in pow(16, -0.5).
  const bool if_exact = allowed && allowed < limit && limit == FoldLimit::kSameBits &&
                        !info->Has(kSums) && call.result().dtype != DType::kFloat64;
  if (allowed < limit && !if_exact) return std::nullopt;
  Folded result = Planned(call, *info, operands);
  result.limit = limit;
  const bool too_large = result.state == FoldState::kTooLarge;
  if (result.steps > kMaxLoaderSteps || (too_large && LargestTensor(call) > kMaxCheckedElements) ||
      (eager_ && result.state != FoldState::kStored)) {
    return std::nullopt;
  }
  const FoldCheck check = if_exact                       ? FoldCheck::kExactness
                          : DependsOnValues(call, *info) ? FoldCheck::kAgreement
                                                         : FoldCheck::kNone;
  if (check != FoldCheck::kNone || eager_) {
    if (!Afford(call)) return std::nullopt;
    absl::StatusOr<Tensor> tensor = RunFolded(call, operands, check);
    if (!tensor.ok()) return std::nullopt;
    if (tensor->size() <= kMaxTableElements) {
      result.data = LoaderOf(*std::move(tensor));
      result.steps = 0;
      return result;
    }
  }
  result.data = std::make_shared<TensorLoader>(
      [call, operands = std::vector(operands.begin(), operands.end())] {
        return RunFolded(call, operands, FoldCheck::kNone);
      });
  return result;
}

std::shared_ptr<const TensorLoader> LoaderOf(Tensor tensor) {
  return std::make_shared<TensorLoader>([tensor = std::move(tensor)] { return tensor; });
}

std::shared_ptr<const TensorLoader> ReshapedLoader(std::shared_ptr<const TensorLoader> data,
                                                   Shape shape) {
  return std::make_shared<TensorLoader>([data = std::move(data), shape = std::move(shape)] {
    const absl::StatusOr<Tensor> tensor = (*data)();
    return tensor.ok() ? tensor->Reshaped(shape) : tensor;
  });
}

}  // namespace tautomer::internal

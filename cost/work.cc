#include "cost/work.h"

#include <algorithm>
#include <cmath>

#include "ir/axes/move.h"
#include "ir/axes/signature.h"
#include "ir/operators.h"
#include "ir/shape.h"
#include "ir/window.h"

namespace tautomer::internal {
namespace {

constexpr double kTileSide = 16;

class Meter {
 public:
  Meter(const Call& call, absl::Span<const Symbol> symbols) : call_(call), symbols_(symbols) {
    for (const Type& type : call.operands) work_.elements.push_back(Size(Count(type)));
    for (const Type& type : call.results) work_.elements.push_back(Size(Count(type)));
  }

  Work Measure() && {
    const OperatorInfo* info = FindOperator(call_.op);
    // A custom product says how many it needs for each element of its first result.
    if (!call_.results.empty())
      work_.macs = work_.elements[call_.operands.size()] * call_.attributes.GetFloat("macs");
    if (info == nullptr || info->form == Form::kFixed || !HasElements(call_)) return work_;
    if (info->form == Form::kView) {
      work_.runs = 1;
    } else if (info->form == Form::kMove) {
      MeasureMove();
    } else if (info->form == Form::kSplit) {
      MeasureSplit();
    } else {
      MeasureLoops(*info, *SignatureOf(call_));
    }
    return work_;
  }

 private:
  double Size(const Dim& dim) const { return static_cast<double>(ExampleSize(dim, symbols_)); }
  double written() const { return work_.elements.back(); }

  void MeasureMove() {
    const Move move = Move::Of(call_);
    work_.move = move.kind();
    if (move.IsIdentity()) {
      work_.runs = 1;
      return;
    }
    const double columns = Size(move.factors().back());
    if (work_.move == MoveKind::kRows) {
      work_.runs = written() / columns;
      return;
    }
    const double rows = Size(move.factors()[move.order().back()]);
    const auto tiles_per_element = [](double side) { return std::ceil(side / kTileSide) / side; };
    work_.runs = written();
    work_.tiles = written() * tiles_per_element(rows) * tiles_per_element(columns);
  }

  void MeasureSplit() {
    const absl::Span<const Dim> shape = call_.operands[0].shape;
    const auto axis = static_cast<size_t>(call_.attributes.GetInt("axis"));
    const Dim outer = Product(shape.first(axis));
    work_.outermost = outer == 1;
    work_.innermost = Product(shape.subspan(axis + 1)) == 1;
    work_.runs = Size(outer) * static_cast<double>(call_.results.size());
  }

  void MeasureLoops(const OperatorInfo& info, const Signature& signature) {
    const std::vector<LoopAxis>& loops = signature.loops;
    const auto free = [](const LoopAxis& axis) { return axis.kind == AxisKind::kFree; };
    work_.outermost = std::ranges::is_partitioned(loops, std::not_fn(free));
    work_.innermost = std::ranges::is_partitioned(loops, free);
    const double innermost = loops.empty() ? 1 : Size(loops.back().extent());
    work_.runs = std::max(work_.elements[0], written()) / innermost;
    switch (info.form) {
      case Form::kSlice:
        work_.elements[0] = written();
        return MeasureRange(loops, 1);
      case Form::kCat:
        return MeasureRange(loops, static_cast<double>(call_.operands.size()));
      case Form::kTake:
        work_.elements[0] = written();
        work_.runs = written() / (work_.innermost ? 1 : innermost);
        return;
      case Form::kAlongAxis:
        if (!work_.innermost && !info.Has(kOverhead)) work_.runs = work_.elements[0];
        return;
      case Form::kPointwise:
        work_.broadcasts = std::ranges::min(work_.elements) != written();
        return;
      case Form::kChannel:
        work_.per_channel =
            call_.operands.size() > 1 &&
            Count(call_.operands[1]) == call_.operands[0].shape[call_.attributes.GetInt("axis")];
        return;
      case Form::kRows:
        work_.taps = Size(signature.tensors[0].core[0].extent);
        work_.runs = written() / work_.taps;
        return;
      case Form::kReduce:
        work_.macs = work_.elements[0];
        work_.columns = written();
        return;
      case Form::kMatmul:
        return MeasureMatmul(signature);
      case Form::kWindow:
        return MeasureWindow();
      default:
        return;
    }
  }

  void MeasureRange(const std::vector<LoopAxis>& loops, double parts) {
    work_.runs = parts;
    for (const LoopAxis& axis : loops) {
      if (axis.kind == AxisKind::kRange) break;
      work_.runs *= Size(axis.extents.back());
      work_.outermost = false;
      if (axis.kind == AxisKind::kWhole) break;  // A slice with a step.
    }
    const auto axis = static_cast<size_t>(call_.attributes.GetInt("axis"));
    const size_t inner = call_.op == "stack" ? axis : axis + 1;
    work_.innermost = Product(absl::MakeSpan(call_.operands[0].shape).subspan(inner)) == 1;
  }

  void MeasureMatmul(const Signature& signature) {
    work_.macs = written() * Size(signature.tensors[0].core[0].extent);
    work_.columns = Size(call_.result().shape.back());
    const auto batch = [&](const Type& type) {
      return Product(absl::MakeSpan(type.shape).first(std::max(type.rank() - 2, 0)));
    };
    work_.runs = batch(call_.operands[1]) == 1 ? 1 : Size(batch(call_.result()));
    work_.broadcasts = call_.op == "matmul" && batch(call_.operands[0]) != batch(call_.operands[1]);
  }

  void MeasureWindow() {
    work_.runs = 0;
    work_.taps = 1;
    for (int axis = 0; axis + 2 < call_.result().rank(); ++axis) {
      work_.taps *= static_cast<double>(WindowAlong(call_, axis).kernel);
    }
    work_.macs = written() * work_.taps;
    if (call_.op == "adaptive_avg_pool") {
      work_.macs = work_.elements[0];
      work_.columns = written();
    }
    if (call_.op != "conv") return;
    const double per_position = work_.elements[1] / Size(call_.operands[1].shape[0]);
    work_.macs =
        per_position * (call_.attributes.GetBool("transposed") ? work_.elements[0] : written());
    const auto groups = static_cast<double>(call_.attributes.GetInt("groups", 1));
    work_.columns = Size(ChannelsFirstShape(call_, call_.result().shape)[1]) / groups;
    work_.depth = Size(ChannelsFirstShape(call_, call_.operands[0].shape)[1]) / groups;
  }

  const Call& call_;
  absl::Span<const Symbol> symbols_;
  Work work_;
};

}  // namespace

Work WorkOf(const Call& call, absl::Span<const Symbol> symbols) {
  return Meter(call, symbols).Measure();
}

}  // namespace tautomer::internal

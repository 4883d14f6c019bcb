#include "cost/cost_model.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/str_cat.h"
#include "cost/lowering.h"
#include "ir/operators.h"
#include "ir/shape.h"
#include "ir/window.h"

namespace tautomer::internal {
namespace {

template <typename List, typename T>
bool Allows(const List& list, const T& value) {
  return list.empty() || std::ranges::find(list, value) != list.end();
}

// The element type of tensor number `i`, as the kernel sees it.
DType TypeAt(const Usage& usage, size_t i) {
  if (usage.fusion != nullptr) return usage.fusion->types[i];
  return usage.call.tensor(i).dtype;
}

DType DataType(const Usage& usage) {
  if (usage.work.elements.empty()) return DType::kUnknown;
  if (usage.call.op == "quantize") return usage.call.result().dtype;
  return TypeAt(usage, usage.call.op == "where" ? 1 : 0);
}

bool RanksAreAtMost(const Call& call, int64_t limit) {
  const auto fits = [&](const Type& type) { return type.rank() <= limit; };
  return std::ranges::all_of(call.operands, fits) && std::ranges::all_of(call.results, fits);
}

absl::Span<const Kernel> RowsOf(const Backend& device, absl::string_view op) {
  const auto found = device.kernels.find(op);
  return found == device.kernels.end() ? device.kernels.at("*") : found->second;
}

const char* FusionObjection(const Fusion& fusion, const Kernel& kernel) {
  if (!Allows(kernel.types, fusion.types.back())) return "does not write this element type";
  if (!fusion.activation.empty() &&
      std::ranges::count(kernel.activations, fusion.activation) == 0) {
    return "does not fuse this activation";
  }
  if ((kernel.same_parameters && !fusion.same_parameters) ||
      kernel.output_scale.value_or(fusion.output.scale) != fusion.output.scale ||
      kernel.output_zero_point.value_or(fusion.output.zero_point) != fusion.output.zero_point) {
    return "needs other quantization parameters";
  }
  return nullptr;
}

}  // namespace

std::vector<Symbol> PricedSymbols(const Graph& graph) {
  std::vector<Symbol> symbols(graph.symbols().begin(), graph.symbols().end());
  for (Symbol& symbol : symbols) {
    if (symbol.typical > 0) symbol.example = symbol.typical;
  }
  // At sizes that the graph cannot have, its counts would overflow.
  const auto overflows = [&](const Value& value) {
    double count = 1;
    for (const Dim& extent : value.type.shape) {
      count *= static_cast<double>(extent.factor());
      for (SymbolId id : extent.symbols())
        count *= static_cast<double>(symbols[static_cast<size_t>(id)].example);
    }
    return count > kMaxElements;
  };
  if (!symbols.empty() && std::ranges::any_of(graph.values(), overflows)) {
    symbols.assign(graph.symbols().begin(), graph.symbols().end());
  }
  return symbols;
}

CostModel::CostModel(const Backend& backend, const Graph& graph)
    : CostModel(backend, graph.stage(), PricedSymbols(graph)) {
  const Lowering* lowering = LoweringOf(graph, backend);
  if (lowering != nullptr && lowering->backend != nullptr) {
    lowering_ = std::make_shared<CostModel>(CostModel(lowering->backend(), stage_, symbols_));
  }
}

CostModel::CostModel(const Backend& backend, Stage stage, absl::Span<const Symbol> symbols)
    : devices_{&backend}, stage_(stage), symbols_(symbols.begin(), symbols.end()) {
  while (before_backend() && devices_.back()->next) devices_.push_back(devices_.back()->next.get());
}

bool CostModel::Wraps(DType codes) const {
  return before_backend() && backend().wrap_integers && Allows(backend().wrapped_types, codes);
}

absl::Span<const Kernel> CostModel::KernelsFor(absl::string_view op) const {
  return RowsOf(backend(), op);
}

bool CostModel::Lists(absl::string_view op) const {
  return std::ranges::any_of(
      KernelsFor(op), [&](const Kernel& row) { return InStage(row) && row.forbidden.empty(); });
}

bool CostModel::AsksForSpelling(absl::string_view op) const {
  return std::ranges::any_of(KernelsFor(op), [&](const Kernel& row) {
    return InStage(row) && std::ranges::count(row.where, "spelling", &Condition::property) != 0;
  });
}

Assignment CostModel::Assign(const Usage& usage) const {
  // A first device that is handed too many axes fails, rather than leave the node to the next.
  const int last = RanksAreAtMost(usage.call, backend().max_rank) ? host() : 0;
  for (int device = 0; device <= last; ++device) {
    for (const Kernel& row : RowsOf(*devices_[device], usage.call.op)) {
      if (!InStage(row) || Objection(usage, row) != nullptr) continue;
      if (row.forbidden.empty()) return {&row, device, Price(usage, row.rates)};
      device = last;
      break;
    }
  }
  return {nullptr, host(), Price(usage, backend().fallback)};
}

Assignment CostModel::AssignMovement(const Call& call, absl::string_view spelling) const {
  const Work work = WorkOf(call, symbols_);
  const Assignment alone = Assign({call, work, {}, nullptr, spelling});
  if (!IsInteger(call.result().dtype) || (alone.kernel != nullptr && alone.device == 0))
    return alone;
  Fusion fusion;
  fusion.types.assign(call.operands.size() + call.results.size(), call.result().dtype);
  const Assignment wrapped = Assign({call, work, {}, &fusion, spelling});
  return wrapped.kernel == nullptr ? alone : wrapped;
}

double CostModel::PriceOfCrossing(int from, int to, const Type& type) const {
  const double bytes = type.dtype == DType::kUnknown ? 0 : ExampleBytes(type, symbols_);
  double cost = 0;
  for (int device = std::min(from, to); device < std::max(from, to); ++device) {
    cost += devices_[device]->crossing.launch + devices_[device]->crossing.byte * bytes;
  }
  return cost;
}

const char* CostModel::Forbids(const Usage& usage) const {
  if (host() > 0 && !RanksAreAtMost(usage.call, backend().max_rank)) return "it has too many axes";
  for (const Kernel& row : KernelsFor(usage.call.op)) {
    if (!row.forbidden.empty() && InStage(row) && Objection(usage, row) == nullptr) {
      return row.forbidden.c_str();
    }
  }
  return nullptr;
}

std::string CostModel::WhyUnsupported(const Usage& usage) const {
  if (const char* fault = Forbids(usage)) return fault;
  // The row that comes closest is likely one for the node's type.
  const Kernel* closest = nullptr;
  for (const Kernel& row : KernelsFor(usage.call.op)) {
    const bool typed = !row.fused && Allows(row.types, DataType(usage));
    if (InStage(row) && row.forbidden.empty() && (closest == nullptr || typed)) closest = &row;
  }
  if (closest == nullptr) return absl::StrCat(backend().name, " has no such kernel");
  return absl::StrCat(backend().name, "'s kernel ", Objection(usage, *closest));
}

const char* CostModel::Objection(const Usage& usage, const Kernel& kernel) const {
  const Call& call = usage.call;
  if (kernel.fused != (usage.fusion != nullptr)) return "runs between a dequantize and a quantize";
  if (!Allows(kernel.types, DataType(usage))) return "does not take this element type";
  if (!RanksAreAtMost(call, kernel.max_rank) ||
      (!call.operands.empty() && !Allows(kernel.ranks, call.operands[0].rank()))) {
    return "does not take this rank";
  }
  if (std::ssize(call.operands) > kernel.max_operands) return "takes fewer operands";
  if (usage.work.taps > static_cast<double>(kernel.max_taps)) return "takes smaller windows";
  const auto too_long = [&](const Dim& extent) { return extent.factor() > kernel.max_extent; };
  if (!call.operands.empty() && std::ranges::any_of(call.operands[0].shape, too_long))
    return "takes shorter axes";
  for (int64_t operand : kernel.constant_operands) {
    if (operand < std::ssize(call.operands) && !usage.operands.IsConstant(operand)) {
      return "needs constant parameters";
    }
  }
  if (kernel.per_channel.value_or(usage.work.per_channel) != usage.work.per_channel) {
    return *kernel.per_channel ? "needs one parameter per channel" : "works per tensor";
  }
  if (usage.work.broadcasts && !kernel.broadcast) return "does not broadcast";
  if (call.op == "matmul" && ((call.attributes.GetBool("transpose_a") && !kernel.transposes_a) ||
                              (call.attributes.GetBool("transpose_b") && !kernel.transposes_b))) {
    return "does not transpose its operands";
  }
  if (kernel.axis && !AxisFits(usage, *kernel.axis)) return "works along another axis";
  if (kernel.move && kernel.move != usage.work.move) return "reorders in another way";
  if (!LayoutFits(usage, kernel)) return "needs another layout";
  if (call.op == "requantize" && CodeRange(call) != RangeOf(call.result().dtype)) {
    return "clamps to the range of the type";
  }
  for (const Condition& condition : kernel.where) {
    if (!condition.HoldsFor(usage)) return condition.objection.c_str();
  }
  return usage.fusion == nullptr ? nullptr : FusionObjection(*usage.fusion, kernel);
}

bool CostModel::LayoutFits(const Usage& usage, const Kernel& kernel) const {
  if (kernel.layout == Layout::kAny) return true;
  const bool last = kernel.layout == Layout::kChannelsLast && !before_backend();
  if (HasForm(usage.call.op, Form::kWindow)) return IsChannelsLast(usage.call) == last;
  return !last || !usage.work.per_channel || usage.work.innermost;
}

bool CostModel::AxisFits(const Usage& usage, AxisPlace place) const {
  if (place == AxisPlace::kInnermost) return usage.work.innermost;
  if (place == AxisPlace::kOutermost) return usage.work.outermost;
  const int64_t first = before_backend() ? 2 : 1;
  return std::ranges::equal(usage.call.attributes.GetInts("axes"), Ints{first, first + 1}) &&
         usage.call.operands[0].rank() == 4;
}

double CostModel::Price(const Usage& usage, const Rates& rates) const {
  const Work& work = usage.work;
  double bytes = 0;
  double largest = 0;
  for (size_t i = 0; i < work.elements.size(); ++i) {
    const DType dtype = TypeAt(usage, i);
    const bool packed = dtype == DType::kInt4 || dtype == DType::kUint4;
    bytes += work.elements[i] * (packed ? 0.5 : ByteWidth(dtype));
    largest = std::max(largest, work.elements[i]);
  }
  const auto waste = [](double size, int64_t step) {
    return std::ceil(size / static_cast<double>(step)) * static_cast<double>(step) / size;
  };
  const double macs = work.macs * waste(work.columns, rates.lanes) * waste(work.depth, rates.depth);
  const double cost = rates.launch + rates.byte * bytes + rates.element * largest +
                      rates.run * work.runs + rates.tile * work.tiles + rates.mac * macs;
  if (!backend().cost_function) return cost;
  const Call& call = usage.call;
  const double own = backend().cost_function({call.op, call.attributes, call.operands, call.results,
                                              symbols_, usage.fusion != nullptr, cost});
  return own >= 0 ? own : std::numeric_limits<double>::quiet_NaN();
}

absl::Status CheckCost(double cost) {
  if (std::isfinite(cost)) return absl::OkStatus();
  return absl::OutOfRangeError(
      "a node's cost is negative or not finite; check the profile's rates or its cost function");
}

}  // namespace tautomer::internal

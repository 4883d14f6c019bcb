// Each step collects a few candidates that fit its neighbours'. Dynamic programming then picks
// among them, exactly on chains and trees, and local moves mend what sharing hid from it.
#include "rewrites/lower/shapes.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "ir/status.h"
#include "rewrites/watch.h"

namespace tautomer::internal {
namespace {

// How many candidates a step may have after each pass over the program.
constexpr size_t kAfterForward = 8;
constexpr size_t kAfterBackward = 14;
constexpr size_t kAtLast = 18;
// Those of a long cat follow from its first operands.
constexpr size_t kMaxFittedOperands = 4;
constexpr int kMaxSweeps = 4;

absl::Span<const Dim> WithoutLeadingUnits(absl::Span<const Dim> shape) {
  while (!shape.empty() && shape.front() == 1) shape.remove_prefix(1);
  return shape;
}

struct Reader {
  uint32_t step;
  uint32_t operand;
};

struct Site {
  PricedCalls candidates;
  // It has no candidates but those it started with.
  bool fixed = false;
  std::vector<Reader> readers;
  // The shapes in which it is an output.
  std::vector<const Shape*> outputs;
  double view_cost = 0;
};

using Choices = std::vector<uint32_t>;

class ShapeChooser {
 public:
  ShapeChooser(Rewriter& rewriter, Speller& speller, const Selection& selection, double tie,
               absl::Time deadline)
      : rewriter_(rewriter),
        speller_(speller),
        steps_(selection.steps),
        tie_(tie),
        watch_(deadline),
        sites_(steps_.size()) {}

  absl::StatusOr<std::vector<PricedCall>> Run(const Graph& graph,
                                              absl::Span<const Maker> outputs) && {
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i]) sites_[*outputs[i]].outputs.push_back(&graph.type(graph.outputs()[i]).shape);
    }
    const auto count = static_cast<uint32_t>(steps_.size());
    for (uint32_t step = 0; step < count; ++step) {
      RETURN_IF_ERROR(watch_.Check());
      Start(step);
      FitOperands(step, kAfterForward);
    }
    for (uint32_t step = count; step-- > 0;) {
      RETURN_IF_ERROR(watch_.Check());
      FitReaders(step);
    }
    for (uint32_t step = 0; step < count; ++step) {
      RETURN_IF_ERROR(watch_.Check());
      FitOperands(step, kAtLast);
    }
    Choices kept(count, 0);
    Choices planned = Plan();
    const double kept_cost = Improve(kept);
    const Choices& best = Improve(planned) < kept_cost ? planned : kept;
    std::vector<PricedCall> calls;
    for (uint32_t step = 0; step < count; ++step) calls.push_back(At(step, best));
    return calls;
  }

 private:
  const PricedCall& At(uint32_t step, const Choices& choices) const {
    return sites_[step].candidates[choices[step]];
  }
  const KernelRequest& request(uint32_t step) const { return steps_[step].tile->request; }

  void Start(uint32_t step) {
    const Tile& tile = *steps_[step].tile;
    const Operator& op = rewriter_.language()[tile.request.op];
    Site& site = sites_[step];
    site.fixed = op.role != Role::kCall || tile.channels_last.has_value();
    if (op.role == Role::kInput || op.role == Role::kProjection) {
      site.candidates = {{&op.call, {}, /*original=*/true}};
    } else if (tile.channels_last.has_value()) {
      site.candidates = {*tile.channels_last};
    } else {
      Offer(step, speller_.Unconstrained(tile.request), kAtLast);
    }
    for (uint32_t i = 0; op.role != Role::kProjection && i < tile.operands.size(); ++i) {
      if (const Maker maker = steps_[step].operands[i]) sites_[*maker].readers.push_back({step, i});
    }
    if (op.call.results.size() != 1 || !HasElements(op.call)) return;
    const Type& elements = rewriter_.elements(tile.result);
    const CostModel& model = rewriter_.model();
    const Type flat = WithShape(elements, {Count(elements)});
    const auto [entry, fresh] = view_costs_.try_emplace(flat);
    // Runtimes have no view of 4-bit codes, which must be unpacked for it.
    const char* copy = flat.dtype == DType::kInt4 || flat.dtype == DType::kUint4 ? "clone" : "view";
    if (fresh) entry->second = model.AssignMovement({copy, {}, {flat}, {flat}});
    const Assignment& view = entry->second;
    site.view_cost = view.cost + tie_ / 8;
    if (op.role == Role::kCall)
      site.view_cost += model.PriceOfCrossing(tile.device, view.device, flat);
  }

  void Offer(uint32_t step, const PricedCalls& calls, size_t limit) {
    PricedCalls& candidates = sites_[step].candidates;
    for (const PricedCall& priced : calls) {
      if (candidates.size() < limit && priced.on.device == steps_[step].tile->device &&
          !HidesLayout(rewriter_.model(), priced.on.kernel) &&
          std::ranges::count(candidates, priced.call, &PricedCall::call) == 0) {
        candidates.push_back(priced);
      }
    }
  }

  void FitOperands(uint32_t step, size_t limit) {
    const Site& site = sites_[step];
    const size_t operands = std::min(steps_[step].operands.size(), kMaxFittedOperands);
    for (size_t rank = 0; !site.fixed && rank < kAtLast; ++rank) {
      for (size_t i = 0; i < operands && site.candidates.size() < limit; ++i) {
        const Maker maker = steps_[step].operands[i];
        if (!maker || rank >= sites_[*maker].candidates.size()) continue;
        const Shape& shape = sites_[*maker].candidates[rank].call->result().shape;
        Offer(step, speller_.Fitting(request(step), static_cast<int>(i), shape), limit);
      }
    }
  }

  void FitReaders(uint32_t step) {
    const Site& site = sites_[step];
    if (site.fixed) return;
    const Maker source = steps_[step].operands.empty() ? Maker() : steps_[step].operands[0];
    const bool move = source && rewriter_.language()[request(step).op].Is("permute");
    const auto fit = [&](const Shape& shape) {
      for (size_t i = 0; move && i < sites_[*source].candidates.size(); ++i) {
        const Shape& operand = sites_[*source].candidates[i].call->result().shape;
        if (operand.size() != shape.size()) continue;
        Offer(step, speller_.Between(request(step), operand, shape), kAfterBackward);
      }
      const auto result = static_cast<int>(steps_[step].operands.size());
      Offer(step, speller_.Fitting(request(step), result, shape), kAfterBackward);
    };
    for (const Shape* shape : site.outputs) fit(*shape);
    for (size_t rank = 0; rank < kAfterBackward; ++rank) {
      for (const Reader& reader : site.readers) {
        if (site.candidates.size() >= kAfterBackward) return;
        const PricedCalls& theirs = sites_[reader.step].candidates;
        if (rank < theirs.size()) fit(theirs[rank].call->operands[reader.operand].shape);
      }
    }
  }

  // Runtimes fuse by rank, so a node that has moved still leans to the shapes that it had.
  double OwnCost(uint32_t step, const PricedCall& priced) const {
    if (priced.original) return priced.on.cost;
    const Call& exemplar = *request(step).from.exemplar;
    const bool alike =
        exemplar.op == priced.call->op && exemplar.result().rank() == priced.call->result().rank();
    return priced.on.cost + (alike ? tie_ / 2 : tie_);
  }

  // The views that a step's readers and outputs need, if it is spelt `call`.
  double ViewsOf(uint32_t step, const Call& call, const Choices& choices) const {
    const Site& site = sites_[step];
    if (site.view_cost == 0) return 0;
    absl::InlinedVector<const Shape*, 4> made = {&call.result().shape};
    const auto need = [&](const Shape& shape) {
      const auto same = [&](const Shape* other) { return *other == shape; };
      if (std::ranges::none_of(made, same)) made.push_back(&shape);
    };
    for (const Shape* shape : site.outputs) need(*shape);
    for (const Reader& reader : site.readers) {
      const Call& theirs = *At(reader.step, choices).call;
      if (!ReadsAsItIs(theirs, reader.operand, *made[0]))
        need(theirs.operands[reader.operand].shape);
    }
    return site.view_cost * static_cast<double>(made.size() - 1);
  }

  Choices Plan() const {
    // By step and candidate: the cost of all that leads up to it, above that of the best.
    std::vector<absl::InlinedVector<double, 8>> leads(steps_.size());
    for (uint32_t step = 0; step < steps_.size(); ++step) {
      for (const PricedCall& priced : sites_[step].candidates) {
        double cost = OwnCost(step, priced);
        for (size_t i = 0; i < priced.call->operands.size(); ++i) {
          const Maker maker = steps_[step].operands[i];
          if (!maker) continue;
          const Site& source = sites_[*maker];
          double best = source.view_cost;
          for (size_t k = 0; k < source.candidates.size(); ++k) {
            const double share = leads[*maker][k] / static_cast<double>(source.readers.size());
            if (share < best &&
                ReadsAsItIs(*priced.call, i, source.candidates[k].call->result().shape)) {
              best = share;
            }
          }
          cost += best;
        }
        leads[step].push_back(cost);
      }
      const double least = std::ranges::min(leads[step]);
      for (double& cost : leads[step]) cost -= least;
    }
    Choices choices(steps_.size());
    for (auto step = static_cast<uint32_t>(steps_.size()); step-- > 0;) {
      double best = std::numeric_limits<double>::infinity();
      for (uint32_t k = 0; k < leads[step].size(); ++k) {
        const double cost =
            leads[step][k] + ViewsOf(step, *sites_[step].candidates[k].call, choices);
        if (cost < best) std::tie(best, choices[step]) = std::pair(cost, k);
      }
    }
    return choices;
  }

  // All that depends on the choice for one step.
  double LocalCost(uint32_t step, const Choices& choices) const {
    // Beyond this many readers, one of them is taken to share its view with none.
    constexpr size_t kMaxSharers = 16;
    const Call& call = *At(step, choices).call;
    double cost = OwnCost(step, At(step, choices)) + ViewsOf(step, call, choices);
    for (size_t i = 0; i < call.operands.size(); ++i) {
      const Maker maker = steps_[step].operands[i];
      if (!maker) continue;
      const Call& theirs = *At(*maker, choices).call;
      if (sites_[*maker].readers.size() <= kMaxSharers) {
        cost += ViewsOf(*maker, theirs, choices);
      } else if (!ReadsAsItIs(call, i, theirs.result().shape)) {
        cost += sites_[*maker].view_cost;
      }
    }
    return cost;
  }

  // Changes one step at a time while that helps. Returns the cost of the program.
  double Improve(Choices& choices) const {
    bool changed = true;
    for (int sweep = 0; changed && sweep < kMaxSweeps; ++sweep) {
      changed = false;
      for (uint32_t step = 0; step < steps_.size(); ++step) {
        if (sites_[step].candidates.size() == 1) continue;
        uint32_t best = choices[step];
        double least = LocalCost(step, choices);
        for (choices[step] = 0; choices[step] < sites_[step].candidates.size(); ++choices[step]) {
          const double cost = LocalCost(step, choices);
          if (cost < least - tie_ / 16)
            std::tie(least, best, changed) = std::tuple(cost, choices[step], true);
        }
        choices[step] = best;
      }
    }
    double total = 0;
    for (uint32_t step = 0; step < steps_.size(); ++step) {
      total += OwnCost(step, At(step, choices)) + ViewsOf(step, *At(step, choices).call, choices);
    }
    return total;
  }

  Rewriter& rewriter_;
  Speller& speller_;
  const std::vector<Step>& steps_;
  double tie_;
  Watch watch_;
  std::vector<Site> sites_;
  absl::flat_hash_map<Type, Assignment> view_costs_;
};

}  // namespace

bool ReadsAsItIs(const Call& call, size_t operand, const Shape& shape) {
  const Shape& own = call.operands[operand].shape;
  if (own.size() == shape.size()) return own == shape;
  if (own.empty() || shape.empty() || WithoutLeadingUnits(own) != WithoutLeadingUnits(shape))
    return false;
  if (call.results.size() != 1) return false;
  const size_t rank = call.result().shape.size();
  if (call.op == "expand") return shape.size() <= rank;
  if (call.op == "matmul") {
    return operand == 1 && call.operands.size() == 2 && own.size() > 2 && shape.size() > 2 &&
           shape.size() <= rank && call.operands[0].shape.size() == rank;
  }
  if (shape.size() > rank || !HasForm(call.op, Form::kPointwise)) return false;
  // One operand of the result's rank keeps it, and with it the result: the first that is whole.
  const auto anchor = std::ranges::max_element(call.operands, {}, [&](const Type& type) {
    return std::pair(type.shape.size() == rank, type.shape == call.result().shape);
  });
  return anchor != call.operands.begin() + static_cast<ptrdiff_t>(operand);
}

absl::StatusOr<std::vector<PricedCall>> ChooseCalls(Rewriter& rewriter, Speller& speller,
                                                    const Graph& graph, const Selection& selection,
                                                    double tie, absl::Time deadline) {
  return ShapeChooser(rewriter, speller, selection, tie, deadline).Run(graph, selection.outputs);
}

}  // namespace tautomer::internal

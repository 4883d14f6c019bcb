#include "rewrites/select/selection.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <variant>

#include "absl/container/node_hash_set.h"
#include "ir/status.h"

namespace tautomer::internal {
namespace {

// Those who share a dequantize: all, the readers of one value of the input, or the tiles of a
// class.
using Readers = std::variant<std::monostate, ValueId, ClassId>;
constexpr Readers kAnyReader;
constexpr Readers kOutputReader = ClassId{std::numeric_limits<uint32_t>::max()};
// Costs are rounded to this part of a tie, which makes their sums exact in any order.
constexpr double kUnitsPerTie = 16;

// A class of the extraction problem: an e-class, as one device holds it.
struct Slot {
  ClassId id;
  int device;
  // The shape whose channels are last; null if the elements are in their own order.
  const Shape* held = nullptr;
  Readers readers = kAnyReader;

  friend bool operator==(const Slot&, const Slot&) = default;
  template <typename H>
  friend H AbslHashValue(H hash, const Slot& slot) {
    return H::combine(std::move(hash), slot.id, slot.device, slot.held, slot.readers);
  }
};

class Selector {
 public:
  Selector(Rewriter& rewriter, const Lifted& lifted, const Tiles& tiles, double tie)
      : rewriter_(rewriter), model_(rewriter.model()), lifted_(lifted), tiles_(tiles), tie_(tie) {
    for (size_t i = 1; i < lifted.effects.size(); ++i) {
      previous_effect_[rewriter.Find(lifted.effects[i])] = rewriter.Find(lifted.effects[i - 1]);
    }
    for (const Node& node : lifted.graph.nodes()) {
      if (!node.operands.empty() && node.results.size() == 1 &&
          ClassOf(node.results[0]) == ClassOf(node.operands[0])) {
        unviewed_.emplace(node.results[0], Unviewed(node.operands[0]));
      }
    }
  }

  absl::StatusOr<Selection> Run(const egraph::ExtractOptions& options) && {
    std::vector<std::optional<ClassId>> outputs;
    for (ValueId output : lifted_.graph.outputs()) {
      outputs.push_back(Read(ClassOf(output), model_.host(), nullptr, kOutputReader));
      if (outputs.back()) problem_.AddRoot(*outputs.back());
    }
    if (!lifted_.effects.empty()) problem_.AddRoot(AtHome(rewriter_.Find(lifted_.effects.back())));
    for (uint32_t next = 0; next < slots_.size(); ++next) Fill(ClassId{next}, Slot(slots_[next]));

    ASSIGN_OR_RETURN(extraction_, egraph::Extract(problem_, options));
    selection_.proven = extraction_.proven;
    Schedule();
    for (const std::optional<ClassId>& output : outputs) {
      selection_.outputs.push_back(output ? steps_[Index(*output)] : Maker());
    }
    return std::move(selection_);
  }

 private:
  ClassId ClassOf(ValueId value) const { return rewriter_.Find(lifted_.values[Index(value)]); }

  ValueId Unviewed(ValueId value) const {
    const auto found = unviewed_.find(value);
    return found == unviewed_.end() ? value : found->second;
  }

  // Kernels that read one value in the input go on sharing it. A quantized group is no such
  // reader: it has the dequantize inside. Nor is movement, which a quantize after it would make
  // one.
  Readers ReadersLike(const Tile& tile, size_t operand) const {
    const absl::Span<const Node> nodes = lifted_.graph.nodes();
    const uint32_t origin = tile.request.from.node;
    if (rewriter_.language()[tile.request.op].Has(kCopies) || origin >= nodes.size() ||
        nodes[origin].operands.size() != tile.operands.size()) {
      return tile.result;
    }
    return Unviewed(nodes[origin].operands[operand]);
  }

  ClassId Number(const Slot& slot) {
    const auto [entry, fresh] = numbers_.try_emplace(slot);
    if (fresh) {
      entry->second = problem_.AddClass();
      slots_.push_back(slot);
    }
    return entry->second;
  }

  // For a class that has one node, which is no call or is opaque.
  ClassId AtHome(ClassId id) {
    return Number({id, tiles_.all[tiles_.by_class[Index(id)][0]].device});
  }

  const Shape* Held(const Tile& tile, size_t tensor) {
    const ClassId id = tensor < tile.operands.size() ? tile.operands[tensor] : tile.result;
    if (!tile.channels_last || tile.channels_last->call->results.size() != 1 ||
        rewriter_.IsWeight(id)) {
      return nullptr;
    }
    const Shape& shape = tile.channels_last->call->tensor(tensor).shape;
    if (Product(shape) == 0 || Move::ToChannelsLast(shape).IsIdentity()) return nullptr;
    return &*shapes_.insert(shape).first;
  }

  // Whether readers get copies of the tile, rather than all share one.
  bool PerReader(const Tile& tile) const {
    return model_.before_backend() && model_.backend().dequantize_per_consumer &&
           rewriter_.language()[tile.request.op].Is("dequantize");
  }

  std::optional<ClassId> Read(ClassId id, int device, const Shape* held, Readers readers) {
    if (rewriter_.facts(id).stored) return std::nullopt;
    const auto per_reader = [&](uint32_t index) { return PerReader(tiles_.all[index]); };
    const bool own = std::ranges::any_of(tiles_.by_class[Index(id)], per_reader);
    return Number({id, device, held, own ? readers : kAnyReader});
  }

  // A node without a tile passes on its one child.
  void AddNode(ClassId owner, const Tile* tile, double cost, absl::Span<const ClassId> children) {
    problem_.AddNode(owner, std::round(cost / tie_ * kUnitsPerTie), children);
    node_tiles_.push_back(tile);
  }

  void Fill(ClassId number, const Slot& slot) {
    absl::InlinedVector<const Shape*, 4> other_forms;
    if (slot.held != nullptr) other_forms.push_back(nullptr);
    absl::InlinedVector<int, 2> other_devices;
    bool shared = false;
    for (uint32_t index : tiles_.by_class[Index(slot.id)]) {
      const Tile& tile = tiles_.all[index];
      if (PerReader(tile) != (slot.readers != kAnyReader)) {
        shared = !PerReader(tile) || shared;
        continue;
      }
      if (tile.device != slot.device) {
        if (slot.held == nullptr && std::ranges::count(other_devices, tile.device) == 0) {
          other_devices.push_back(tile.device);
        }
        continue;
      }
      if (model_.before_backend() && model_.backend().conversions_merge)
        AddCancelled(number, slot, tile);
      const Shape* held = Held(tile, tile.operands.size());
      if (held == slot.held) {
        AddNode(number, &tile, tile.cost + tie_ * tile.novelty, Children(tile));
      } else if (slot.held == nullptr && std::ranges::count(other_forms, held) == 0) {
        other_forms.push_back(held);
      }
    }
    if (shared) AddNode(number, nullptr, 0, {Number({slot.id, slot.device, slot.held})});
    for (const Shape* form : other_forms) {
      const Move move = form == nullptr ? Move::ToChannelsLast(*slot.held)
                                        : Move::ToChannelsLast(*form).Inverse();
      AddNode(number, nullptr, model_.AssignMovement(move.On(rewriter_.elements(slot.id))).cost,
              {Number({slot.id, slot.device, form, slot.readers})});
    }
    for (int device : other_devices) {
      AddNode(number, nullptr,
              model_.PriceOfCrossing(device, slot.device, rewriter_.elements(slot.id)),
              {Number({slot.id, device, nullptr, slot.readers})});
    }
  }

  // A permute is free where it undoes the conversion before it, or that after it.
  void AddCancelled(ClassId number, const Slot& slot, const Tile& tile) {
    const Move& move = rewriter_.language()[tile.request.op].move;
    if (move.IsIdentity() || tile.channels_last) return;
    const double cost = tie_ * tile.novelty;
    if (slot.held != nullptr) {
      if (move == Move::ToChannelsLast(*slot.held).Inverse())
        AddNode(number, &tile, cost, Children(tile));
      return;
    }
    for (uint32_t index : tiles_.by_class[Index(tile.operands[0])]) {
      const Tile& maker = tiles_.all[index];
      const Shape* held = Held(maker, maker.operands.size());
      if (held != nullptr && move == Move::ToChannelsLast(*held)) {
        return AddNode(number, &tile, cost,
                       {*Read(tile.operands[0], tile.device, held, ReadersLike(tile, 0))});
      }
    }
  }

  // The operands that are not stored, and then the effect that must come first.
  Classes Children(const Tile& tile) {
    if (rewriter_.language()[tile.request.op].role == Role::kProjection) {
      return {AtHome(tile.operands[0])};
    }
    Classes children;
    for (size_t i = 0; i < tile.operands.size(); ++i) {
      const std::optional<ClassId> child =
          Read(tile.operands[i], tile.device, Held(tile, i), ReadersLike(tile, i));
      if (child) children.push_back(*child);
    }
    const auto previous = previous_effect_.find(tile.result);
    if (previous != previous_effect_.end()) children.push_back(AtHome(previous->second));
    return children;
  }

  NodeId Choice(ClassId number) const { return *extraction_.choices[Index(number)]; }

  // Takes the tiles in the order of the nodes that they descend from, each after what it needs.
  void Schedule() {
    std::vector<std::pair<uint32_t, ClassId>> order;
    for (uint32_t i = 0; i < slots_.size(); ++i) {
      if (!extraction_.choices[i]) continue;
      const Tile* tile = node_tiles_[Index(Choice(ClassId{i}))];
      // The others come just before their readers.
      const bool leads = tile != nullptr && !PerReader(*tile);
      order.emplace_back(leads ? tile->request.from.node : std::numeric_limits<uint32_t>::max(),
                         ClassId{i});
    }
    std::ranges::sort(order);
    steps_.resize(slots_.size());
    std::vector<std::pair<ClassId, size_t>> stack;
    for (const auto& [origin, first] : order) {
      if (!steps_[Index(first)]) stack.emplace_back(first, 0);
      while (!stack.empty()) {
        auto& [number, next] = stack.back();
        const absl::Span<const ClassId> children = problem_.children(Choice(number));
        if (next == children.size()) {
          steps_[Index(number)] = AddStep(node_tiles_[Index(Choice(number))], children);
          stack.pop_back();
        } else if (const ClassId child = children[next++]; !steps_[Index(child)]) {
          stack.emplace_back(child, 0);
        }
      }
    }
  }

  Maker AddStep(const Tile* tile, absl::Span<const ClassId> children) {
    const ClassId* child = children.begin();
    if (tile == nullptr) return steps_[Index(*child)];
    Step& step = selection_.steps.emplace_back(Step{tile});
    for (ClassId operand : tile->operands) {
      step.operands.push_back(rewriter_.facts(operand).stored ? Maker() : steps_[Index(*child++)]);
    }
    return selection_.steps.size() - 1;
  }

  Rewriter& rewriter_;
  const CostModel& model_;
  const Lifted& lifted_;
  const Tiles& tiles_;
  double tie_;
  absl::flat_hash_map<ClassId, ClassId> previous_effect_;
  // For a value of the input that equals its operand, the first in that line.
  absl::flat_hash_map<ValueId, ValueId> unviewed_;
  absl::node_hash_set<Shape> shapes_;

  egraph::ExtractionProblem problem_;
  absl::flat_hash_map<Slot, ClassId> numbers_;
  // By class of the problem, and by its node.
  std::vector<Slot> slots_;
  std::vector<const Tile*> node_tiles_;

  egraph::Extraction extraction_;
  std::vector<Maker> steps_;
  Selection selection_;
};

}  // namespace

absl::StatusOr<Selection> Select(Rewriter& rewriter, const Lifted& lifted, const Tiles& tiles,
                                 double tie, const egraph::ExtractOptions& options) {
  return Selector(rewriter, lifted, tiles, tie).Run(options);
}

}  // namespace tautomer::internal

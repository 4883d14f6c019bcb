#include "rewrites/select/tiles.h"

#include <algorithm>
#include <utility>

#include "ir/notes.h"
#include "ir/quantization.h"
#include "ir/status.h"
#include "rewrites/watch.h"

namespace tautomer::internal {
namespace {

// How many ways to dequantize a group's operands are tried.
constexpr size_t kMaxGroupVariants = 8;
// Under how many shapes a class may be held channels-last.
constexpr size_t kMaxHeldShapes = 4;

class Tiler {
 public:
  Tiler(Rewriter& rewriter, Speller& speller, absl::Time deadline)
      : rewriter_(rewriter),
        model_(rewriter.model()),
        speller_(speller),
        watch_(deadline),
        reached_(rewriter.egraph().class_id_limit()),
        followers_(reached_.size()) {
    tiles_.by_class.resize(reached_.size());
    for (const CostModel* model : {&model_, model_.lowering()}) {
      if (model != nullptr) NoteGroupsOf(*model);
    }
  }

  absl::StatusOr<Tiles> Run(absl::Span<const ClassId> roots) && {
    for (ClassId root : roots) Reach(rewriter_.Find(root));
    while (!pending_.empty()) {
      RETURN_IF_ERROR(watch_.Check());
      const ClassId id = pending_.back();
      pending_.pop_back();
      for (NodeId node : rewriter_.egraph().nodes(id)) TileNode(rewriter_.term(node));
    }
    RETURN_IF_ERROR(SpreadHiddenLayouts());
    for (const Tile& tile : tiles_.all) RETURN_IF_ERROR(CheckCost(tile.cost));
    return std::move(tiles_);
  }

 private:
  void NoteGroupsOf(const CostModel& model) {
    for (const auto& [op, kernels] : model.backend().kernels) {
      for (const Kernel& kernel : kernels) {
        if (!kernel.fused || !model.InStage(kernel)) continue;
        fuses_ = true;
        activations_.insert(kernel.activations.begin(), kernel.activations.end());
      }
    }
  }

  void Reach(ClassId id) {
    if (reached_[Index(id)] || rewriter_.facts(id).stored) return;
    reached_[Index(id)] = true;
    pending_.push_back(id);
  }

  Tile TileOf(const Term& term) const {
    Tile tile{
        .request = {term.op_id, term.from}, .node = term.id, .result = rewriter_.Find(term.result)};
    for (ClassId operand : term.operands) {
      if (rewriter_.IsWeight(operand)) tile.request.operands.AddConstant(tile.operands.size());
      tile.operands.push_back(rewriter_.Find(operand));
    }
    tile.novelty = term.from.lifted ? 0 : 1;
    if (tile.operands.size() < 2) return tile;
    OperandOrigins& facts = tile.request.operands;
    const Operator& first = rewriter_.language()[rewriter_.facts(tile.operands[0]).maker];
    facts.dynamic = first.role == Role::kOpaque && HasTrait(first.call.op, kBindsReader);
    facts.dequantized_weight = facts.IsConstant(1) && !rewriter_.facts(tile.operands[1]).stored;
    facts.identical =
        std::ranges::count(tile.operands, tile.operands[0]) == std::ssize(tile.operands);
    return tile;
  }

  void TileNode(const Term& term) {
    if (term.op.role == Role::kInput || term.op.role == Role::kProjection) {
      Tile tile = TileOf(term);
      tile.device = model_.host();
      return Add(std::move(tile));
    }
    AddPriced(TileOf(term));
    if (!term.op.Is("quantize") || !IsPerTensor(term.call()) || !speller_.CanWrite(term)) return;
    for (NodeId node : rewriter_.egraph().nodes(term.operands[0])) {
      const Term last = rewriter_.term(node);
      if (last.op.Is("dequantize")) {
        TileRequantize(last, term);
      } else if (fuses_) {
        TileGroups(last, nullptr, term);
        if (last.operands.size() != 1 || !last.op.Is(Form::kPointwise) ||
            !activations_.contains(last.call().op) || !speller_.CanWrite(last)) {
          continue;
        }
        for (NodeId core : rewriter_.egraph().nodes(last.operands[0])) {
          TileGroups(rewriter_.term(core), &last, term);
        }
      }
    }
  }

  void TileRequantize(const Term& dequantize, const Term& quantize) {
    const std::optional<Call> call = JoinRequantize(dequantize.call(), quantize.call());
    if (!call || !model_.before_backend() || !speller_.CanWrite(dequantize)) return;
    Tile tile = TileOf(quantize);
    tile.request.op = rewriter_.language().Intern(*call).op;
    tile.request.implied = true;
    tile.dequantizes = {dequantize.id};
    tile.operands = {rewriter_.Find(dequantize.operands[0])};
    tile.novelty += dequantize.from.lifted ? 0 : 1;
    AddPriced(std::move(tile));
  }

  // The dequantizes in a class that a group can take in.
  std::vector<Term> Dequantizes(ClassId id) {
    std::vector<Term> terms;
    const auto stored = [&](ClassId parameter) { return rewriter_.facts(parameter).stored; };
    for (const Term& term : rewriter_.Terms(id, "dequantize")) {
      if (std::ranges::all_of(term.operands.subspan(1), stored) && speller_.CanWrite(term)) {
        terms.push_back(term);
      }
    }
    return terms;
  }

  void TileGroups(const Term& core, const Term* activation, const Term& quantize) {
    if (core.op.role != Role::kCall && core.op.role != Role::kOpaque) return;
    // The integer kernels stay those that the input has.
    const bool on_codes = core.call().attributes.Has(kOnCodes);
    if (model_.lowering() != nullptr && !on_codes && RoundsOnCodes(core.call().op)) return;
    std::vector<std::vector<Term>> choices;
    size_t variants = 1;
    for (ClassId operand : core.operands) {
      const size_t count = choices.emplace_back(Dequantizes(operand)).size();
      variants = std::min(variants * std::max<size_t>(count, 1), kMaxGroupVariants);
    }
    for (size_t variant = 0; variant < variants; ++variant) {
      Tile tile = TileOf(core);
      std::vector<const Call*> calls(choices.size());
      tile.dequantizes.resize(choices.size());
      const auto take = [&](const Term& term) {
        tile.novelty += term.from.lifted ? 0 : 1;
        return term.id;
      };
      for (size_t i = 0, rest = variant; i < choices.size(); ++i) {
        if (choices[i].empty()) continue;
        const Term& dequantize = choices[i][rest % choices[i].size()];
        rest /= choices[i].size();
        calls[i] = &dequantize.call();
        tile.dequantizes[i] = take(dequantize);
        tile.operands[i] = rewriter_.Find(dequantize.operands[0]);
      }
      tile.request.fusion =
          Fuse(core.call(), calls, tile.request.operands,
               activation == nullptr ? nullptr : &activation->call(), quantize.call());
      if (!tile.request.fusion) continue;
      if (activation != nullptr) tile.activation = take(*activation);
      tile.quantize = take(quantize);
      tile.result = rewriter_.Find(quantize.result);
      AddPriced(std::move(tile));
    }
  }

  // Adds the tile at its cheapest call on each device, and again at the cheapest whose layout is
  // hidden.
  void AddPriced(Tile tile) {
    const PricedCalls calls = speller_.Unconstrained(tile.request);
    const auto place = [&](const PricedCall& priced) {
      return std::pair(priced.on.device, HidesLayout(model_, priced.on.kernel));
    };
    for (const PricedCall& priced : calls) {
      const auto beats = [&](const PricedCall& other) {
        return place(other) == place(priced) &&
               std::pair(other.on.cost, &other) < std::pair(priced.on.cost, &priced);
      };
      if (std::ranges::any_of(calls, beats)) continue;
      const bool fused = priced.on.kernel != nullptr && priced.on.kernel->fused;
      tile.device = priced.on.device;
      tile.cost = priced.on.cost + (tile.quantize && !fused ? PriceAround(tile) : 0);
      tile.channels_last = place(priced).second ? std::optional(priced) : std::nullopt;
      // An effect has one tile, or it might run twice.
      if (Follows(priced) && rewriter_.language()[tile.request.op].role != Role::kEffect) {
        for (size_t i = 0; i < tile.operands.size(); ++i) {
          followers_[Index(tile.operands[i])].emplace_back(tiles_.all.size(), i);
        }
      }
      Add(tile);
    }
  }

  // What a group's other nodes cost if each runs alone.
  double PriceAround(const Tile& tile) const {
    auto nodes = tile.dequantizes;
    nodes.insert(nodes.end(), {tile.activation, tile.quantize});
    double cost = 0;
    for (const std::optional<NodeId>& node : nodes) {
      if (node) cost += model_.AssignMovement(rewriter_.term(*node).call()).cost;
    }
    return cost;
  }

  bool Follows(const PricedCall& priced) const {
    return model_.before_backend() && priced.on.kernel != nullptr &&
           priced.on.kernel->layout == Layout::kFollows;
  }

  void Add(Tile tile) {
    for (ClassId operand : tile.operands) {
      const ClassFacts& facts = rewriter_.facts(operand);
      if (facts.stored && !rewriter_.constants().IsLeaf(*facts.recipe)) tile.novelty += 2;
      Reach(operand);
    }
    tiles_.by_class[Index(tile.result)].push_back(tiles_.all.size());
    tiles_.all.push_back(std::move(tile));
  }

  // A kernel that follows its operands' layout has a tile for each shape in which one arrives.
  absl::Status SpreadHiddenLayouts() {
    absl::flat_hash_map<ClassId, std::vector<const Shape*>> spread;
    absl::flat_hash_set<std::pair<uint32_t, const Call*>> added;
    // The list grows on the way.
    for (size_t next = 0; next < tiles_.all.size(); ++next) {  // NOLINT(modernize-loop-convert)
      const Tile& maker = tiles_.all[next];
      if (!maker.channels_last || maker.channels_last->call->results.size() != 1) continue;
      RETURN_IF_ERROR(watch_.Check());
      const Shape& shape = maker.channels_last->call->result().shape;
      std::vector<const Shape*>& known = spread[maker.result];
      const auto same = [&](const Shape* other) { return *other == shape; };
      if (known.size() == kMaxHeldShapes || std::ranges::any_of(known, same)) continue;
      known.push_back(&shape);
      for (const auto& [index, operand] : followers_[Index(maker.result)]) {
        for (const PricedCall& priced :
             speller_.Fitting(tiles_.all[index].request, operand, shape)) {
          const Call& call = *priced.call;
          if (!Follows(priced) || call.operands[operand].shape != shape ||
              call.result().shape.size() != shape.size()) {
            continue;
          }
          if (!added.emplace(index, &call).second) break;
          Tile tile = tiles_.all[index];
          tile.channels_last = priced;
          tile.cost = priced.on.cost;
          tiles_.by_class[Index(tile.result)].push_back(tiles_.all.size());
          tiles_.all.push_back(std::move(tile));
          break;
        }
      }
    }
    return absl::OkStatus();
  }

  Rewriter& rewriter_;
  const CostModel& model_;
  Speller& speller_;
  Watch watch_;
  bool fuses_ = false;
  absl::flat_hash_set<std::string> activations_;

  Tiles tiles_;
  std::vector<bool> reached_;
  std::vector<ClassId> pending_;
  // By class: the tiles that read it and follow its layout, with the operand's position.
  std::vector<std::vector<std::pair<uint32_t, int>>> followers_;
};

}  // namespace

absl::StatusOr<Tiles> FindTiles(Rewriter& rewriter, Speller& speller,
                                absl::Span<const ClassId> roots, absl::Time deadline) {
  return Tiler(rewriter, speller, deadline).Run(roots);
}

}  // namespace tautomer::internal

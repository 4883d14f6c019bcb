// What only a slice is read of is computed for that slice alone: f(x)[a:b] = f(x[a:b]).
//
// A pass from the outputs finds the part of each value that is read, and a second one builds those
// parts. So no slice moves above a value that is needed whole.
#include <algorithm>
#include <optional>
#include <vector>

#include "ir/shape.h"
#include "rewrites/rules/rules.h"

namespace tautomer::internal {
namespace {

// Positions `start` to `stop` of the middle axis, of elements seen as [outer, extent, inner].
struct Band {
  Shape shape;
  int64_t start = 0;
  int64_t stop = 0;
  // If set, the positions are those that this take picks, and `stop` says how many.
  std::optional<NodeId> take;

  friend bool operator==(const Band&, const Band&) = default;

  // The same positions of another axis.
  Band Along(absl::Span<const Dim> axes, size_t axis) const {
    return {{Product(axes.first(axis)), axes[axis], Product(axes.subspan(axis + 1))},
            start,
            stop,
            take};
  }
};

// A node that gives a band of another's result, and the band that it reads of each operand.
struct Narrowed {
  OpId op;
  std::vector<std::optional<Band>> operands;
};

// The position of the band's axis among the pieces, if it is one of them.
std::optional<size_t> BandAmong(const std::optional<Pieces>& pieces) {
  if (!pieces || std::ranges::count(*pieces, 1, &Piece::right) != 1) return std::nullopt;
  return std::ranges::find(*pieces, 1, &Piece::right) - pieces->begin();
}

std::optional<Narrowed> NarrowMove(Language& language, const Operator& op, const Band& band) {
  const std::optional<Pieces> pieces = Refine(op.move.ResultFactors(), band.shape);
  const std::optional<size_t> at = BandAmong(pieces);
  if (!at) return std::nullopt;
  const AxisOrder back =
      SortedBy(pieces->size(), [&](size_t i) { return op.move.order()[(*pieces)[i].left]; });
  const AxisOrder order = SortedBy(back.size(), [&](size_t i) { return back[i]; });
  Shape shape;
  for (int64_t piece : back) shape.push_back((*pieces)[piece].extent);
  const Band read = band.Along(shape, order[*at]);
  shape[order[*at]] = band.stop - band.start;
  return Narrowed{language.MoveOf(Move(shape, order), op.call.result()), {read}};
}

std::optional<Narrowed> NarrowLoop(Language& language, const Operator& op, const Band& band) {
  Signature signature = *op.signature;
  const std::optional<Pieces> pieces = Refine(signature.Extents(signature.result()), band.shape);
  const std::optional<size_t> at = BandAmong(pieces);
  const int loop = at ? (*pieces)[*at].left : 0;
  if (!at || loop >= std::ssize(signature.loops) || signature.loops[loop].kind != AxisKind::kFree) {
    return std::nullopt;
  }
  Shape parts = {1, 1, 1};
  for (const Piece& piece : *pieces) {
    if (piece.left == loop) parts[piece.right] = piece.extent;
  }
  const LoopAxis whole = signature.loops[loop];
  signature.loops[loop] = whole.Part(parts[0]);
  signature.loops.insert(signature.loops.begin() + loop + 1,
                         {whole.Part(parts[1]), whole.Part(parts[2])});
  Narrowed narrowed;
  for (int operand = 0; operand < signature.result(); ++operand) {
    std::optional<Band>& read = narrowed.operands.emplace_back();
    if (whole.extents[operand] != 1) read = band.Along(signature.Extents(operand), loop + 1);
  }
  signature.loops[loop + 1] = whole.Part(band.stop - band.start);
  signature.Simplify();
  narrowed.op = language.Intern(WithSignature(op.call, signature)).op;
  return narrowed;
}

class Narrower {
 public:
  explicit Narrower(Rewriter& rewriter)
      : rewriter_(rewriter), values_(rewriter.egraph().class_id_limit()) {}

  // Lifting numbers each node as its class, and after its operands.
  void Run(absl::Span<const ClassId> roots) {
    const auto count = static_cast<uint32_t>(values_.size());
    for (ClassId root : roots) Read(root, std::nullopt);
    for (uint32_t i = count; i-- > 0;) Plan(rewriter_.term(NodeId{i}), values_[i]);
    std::vector<std::pair<ClassId, ClassId>> equal;
    for (uint32_t i = 0; i < count; ++i) {
      const Term term = rewriter_.term(NodeId{i});
      if (values_[i].narrowed) {
        values_[i].part = Build(term, *values_[i].narrowed);
      } else if (BandOf(term) && values_[Index(term.operands[0])].part) {
        equal.emplace_back(term.result, *values_[Index(term.operands[0])].part);
      }
    }
    for (const auto& [slice, part] : equal) rewriter_.Equate(slice, part);
  }

 private:
  struct Demand {
    bool whole = false;
    std::optional<Band> band;
    std::optional<Narrowed> narrowed;
    std::optional<ClassId> part;
  };

  // The band that a slice or a take reads of its first operand.
  std::optional<Band> BandOf(const Term& term) const {
    const Attributes& attributes = term.call().attributes;
    if (term.op.Is("take") && term.op.KeepsElements() && rewriter_.facts(term.operands[1]).stored &&
        Count(term.call().operands[1]) == 1) {
      return Band{{}, 0, 1, term.id}.Along(term.call().operands[0].shape,
                                           attributes.GetInt("axis"));
    }
    if (!term.op.Is("slice") || attributes.Has("step")) return std::nullopt;
    return Band{{}, attributes.GetInt("start"), attributes.GetInt("stop")}.Along(
        term.call().operands[0].shape, attributes.GetInt("axis"));
  }

  void Read(ClassId id, const std::optional<Band>& band) {
    Demand& demand = values_[Index(id)];
    demand.whole |= !band || (demand.band && demand.band != band);
    demand.band = band;
  }

  void Plan(const Term& term, Demand& demand) {
    if (demand.band && !demand.whole && term.op.info != nullptr &&
        !rewriter_.IsWeight(term.result)) {
      Language& language = rewriter_.language();
      demand.narrowed = term.op.signature ? NarrowLoop(language, term.op, *demand.band)
                                          : NarrowMove(language, term.op, *demand.band);
    }
    for (size_t i = 0; i < term.operands.size(); ++i) {
      Read(term.operands[i], demand.narrowed ? demand.narrowed->operands[i]
                             : i == 0        ? BandOf(term)
                                             : std::nullopt);
    }
  }

  ClassId Build(const Term& term, const Narrowed& narrowed) {
    Classes operands(term.operands.begin(), term.operands.end());
    for (size_t i = 0; i < operands.size(); ++i) {
      const std::optional<Band>& band = narrowed.operands[i];
      if (band) operands[i] = values_[Index(operands[i])].part.value_or(operands[i]);
      if (band && operands[i] == term.operands[i]) operands[i] = Cut(term, operands[i], *band);
    }
    Provenance from = term.from;
    from.lifted = false;
    return rewriter_.AddNode(narrowed.op, operands, from);
  }

  ClassId Cut(const Term& like, ClassId id, const Band& band) {
    const Type elements = rewriter_.elements(id);
    Call slice = {"slice",
                  {{"axis", int64_t{1}}, {"start", band.start}, {"stop", band.stop}},
                  {WithShape(elements, band.shape)},
                  {WithShape(elements, {band.shape[0], band.stop - band.start, band.shape[2]})}};
    if (!band.take) return rewriter_.Add(like, slice, {id});
    const Term take = rewriter_.term(*band.take);
    slice.op = "take";
    slice.attributes = Attributes(take.call().attributes).Set("axis", int64_t{1});
    slice.operands.push_back(take.call().operands[1]);
    return rewriter_.Add(take, slice, {id, take.operands[1]});
  }

  Rewriter& rewriter_;
  // By class.
  std::vector<Demand> values_;
};

}  // namespace

void SkipUnread(Rewriter& rewriter, absl::Span<const ClassId> roots) {
  Narrower(rewriter).Run(roots);
}

}  // namespace tautomer::internal

#include "egraph/match/machine.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"

namespace tautomer::internal {
namespace {

using egraph::ClassId;
using egraph::OpId;

// Collects matches, and hands them on when there are enough, or when enough work has been done.
class Batcher {
 public:
  Batcher(size_t frame_size, absl::FunctionRef<bool(Frames)> consume)
      : registers_(kBatchSize * frame_size),
        frames_{registers_.data(), frame_size, 0},
        consume_(consume) {}

  bool Add(absl::Span<const uint32_t> frame) {
    std::ranges::copy(frame, frames_[frames_.count++]);
    return frames_.count < kBatchSize || Flush();
  }

  bool Spend(size_t steps) { return (steps_ += steps) < kStepsPerBatch || Flush(); }

  bool Flush() {
    const Frames full = frames_;
    frames_.count = steps_ = 0;
    return consume_(full);
  }

 private:
  static constexpr size_t kBatchSize = 128;
  static constexpr size_t kStepsPerBatch = 1 << 14;

  std::vector<uint32_t> registers_;
  Frames frames_;
  absl::FunctionRef<bool(Frames)> consume_;
  size_t steps_ = 0;
};

// Matches one clause by backtracking over its atoms, and calls `emit(frame, is_new)`. All its
// methods, like `emit`, return whether to go on.
template <typename Emit>
class Machine {
 public:
  Machine(const Snapshot& snapshot, const Query& query, const Clause& clause, Epoch seen,
          Batcher& batcher, Emit emit)
      : snapshot_(snapshot),
        clause_(clause),
        end_(clause.atoms.data() + clause.atoms.size()),
        seen_(seen),
        scope_(ScopeFor(query, seen, snapshot.epoch())),
        depth_(std::max(query.depth, 1U)),
        only_new_(query.clauses.size() == 1),
        frame_(query.frame_size),
        batcher_(batcher),
        emit_(emit) {}

  bool Run() {
    const Atom* first = clause_.atoms.data();
    std::optional<OpId> op;
    if (first != end_ && !first->op_variable) op = first->op;
    for (const ClassId root : snapshot_.Roots(scope_, op)) {
      if (scope_ == Snapshot::Scope::kRecent && snapshot_.Distance(root) >= depth_) continue;
      frame_[clause_.root] = Index(root);
      if (!Continue(first, /*is_new=*/first == end_)) return false;
    }
    return true;
  }

 private:
  using Group = Snapshot::Group;

  bool Continue(const Atom* atom, bool is_new) {
    return atom == end_ ? emit_(frame_, is_new) : MatchClass(*atom, is_new);
  }

  bool MatchClass(const Atom& atom, bool is_new) {
    const ClassId id{frame_[atom.owner]};
    const bool binds_op = atom.op_variable && atom.op_variable->binds;
    const OpId op = OpOf(atom, frame_.data());
    const bool by_kind = snapshot_.kinds() && !atom.op_variable;
    for (const Group& group :
         binds_op || by_kind ? snapshot_.groups(id) : snapshot_.groups(id, op)) {
      if (by_kind && !absl::c_linear_search(snapshot_.kinds()(group.op), op)) continue;
      if (atom.is_variadic ? group.arity < atom.known_prefix
                           : group.arity != atom.operands.size()) {
        continue;
      }
      if (binds_op) frame_[atom.op_variable->reg] = Index(group.op);
      if (!MatchGroup(atom, group, is_new)) return false;
    }
    return true;
  }

  bool MatchGroup(const Atom& atom, const Group& group, bool is_new) {
    const Epoch oldest = only_new_ && !is_new && &atom + 1 == end_ ? seen_ + 1 : 0;
    if (group.epoch < oldest) return batcher_.Spend(1);
    const uint32_t begin = atom.known_prefix == 0 ? 0 : SkipLesserRows(atom, group);
    const uint32_t end = atom.known_prefix == 0 ? group.size : SkipEqualRows(atom, group, begin);
    // In locals, which a write to the frame cannot change.
    const uint32_t arity = group.arity;
    const Epoch seen = seen_;
    const absl::Span<const Operand> operands = atom.operands;
    uint32_t& node = frame_[atom.node];
    const ClassId* children = ChildrenOf(group, begin);
    for (const Snapshot::Row row : snapshot_.rows(group).subspan(begin, end - begin)) {
      const ClassId* const own = std::exchange(children, children + arity);
      if (row.epoch < oldest) continue;
      node = Index(row.node);
      const bool now_new = is_new || row.epoch > seen;
      if (atom.is_variadic) {
        if (!MatchVariadic(atom, 0, {own, arity}, now_new)) return false;
      } else if (MatchFixed(operands, own) && !Continue(&atom + 1, now_new)) {
        return false;
      }
    }
    return batcher_.Spend(1 + end - begin);
  }

  const ClassId* ChildrenOf(const Group& group, uint32_t index) const {
    return snapshot_.children() + group.first_child + index * group.arity;
  }

  int ComparePrefix(const Atom& atom, const ClassId* children) const {
    for (uint32_t i = 0; i < atom.known_prefix; ++i) {
      const uint32_t wanted = frame_[atom.operands[i].reg];
      if (Index(children[i]) != wanted) return Index(children[i]) < wanted ? -1 : 1;
    }
    return 0;
  }

  uint32_t SkipLesserRows(const Atom& atom, const Group& group) const {
    const auto rows = std::views::iota(uint32_t{0}, group.size);
    const auto is_lesser = [&](uint32_t i) {
      return ComparePrefix(atom, ChildrenOf(group, i)) < 0;
    };
    return std::ranges::partition_point(rows, is_lesser) - rows.begin();
  }

  uint32_t SkipEqualRows(const Atom& atom, const Group& group, uint32_t index) const {
    while (index < group.size && ComparePrefix(atom, ChildrenOf(group, index)) == 0) ++index;
    return index;
  }

  // Unlike the others, these two return whether the children fit.
  bool MatchChild(Operand operand, ClassId child) {
    if (!operand.binds) return frame_[operand.reg] == Index(child);
    frame_[operand.reg] = Index(child);
    return true;
  }

  bool MatchFixed(absl::Span<const Operand> operands, const ClassId* children) {
    for (const Operand operand : operands) {
      if (!MatchChild(operand, *children++)) return false;
    }
    return true;
  }

  // Tries every way to deal out the `rest` of the children to the operands from `position` on.
  bool MatchVariadic(const Atom& atom, size_t position, absl::Span<const ClassId> rest,
                     bool is_new) {
    const auto operands = absl::MakeSpan(atom.operands).subspan(position);
    if (operands.empty()) return !rest.empty() || Continue(&atom + 1, is_new);
    const auto take = [&](size_t count) {
      return MatchVariadic(atom, position + 1, rest.subspan(count), is_new);
    };
    const Operand operand = operands.front();
    if (!operand.is_segment) return rest.empty() || !MatchChild(operand, rest.front()) || take(1);
    if (!operand.binds) {
      const absl::Span<const ClassId> known = SegmentAt(snapshot_, frame_.data(), operand.reg);
      return rest.subspan(0, known.size()) != known || take(known.size());
    }
    const size_t segments = std::ranges::count_if(operands, &Operand::is_segment);
    const size_t singles = operands.size() - segments;
    if (rest.size() < singles) return true;
    const size_t longest = rest.size() - singles;
    for (size_t size = segments == 1 ? longest : 0; size <= longest; ++size) {
      frame_[operand.reg] = rest.data() - snapshot_.children();
      frame_[operand.reg + 1] = size;
      if (!take(size) || !batcher_.Spend(1)) return false;
    }
    return true;
  }

  const Snapshot& snapshot_;
  const Clause& clause_;
  const Atom* end_;
  Epoch seen_;
  Snapshot::Scope scope_;
  uint32_t depth_;
  bool only_new_;  // In a join, an old match may meet a new one.
  std::vector<uint32_t> frame_;
  Batcher& batcher_;
  Emit emit_;
};

// Matches a query of several clauses: all but the first go into hash tables, which the matches of
// the first then probe.
class Join {
 public:
  Join(const Snapshot& snapshot, const Query& query, Epoch seen, Batcher& batcher)
      : snapshot_(snapshot),
        query_(query),
        seen_(seen),
        batcher_(batcher),
        tables_(query.clauses.size()) {}

  bool Run() {
    for (size_t index = query_.clauses.size(); index-- > 0;) {
      const auto emit = [&](const std::vector<uint32_t>& frame, bool is_new) {
        frame_ = frame;
        if (index == 0) return Probe(1, is_new);
        Insert(index, is_new);
        return true;
      };
      if (!Machine(snapshot_, query_, query_.clauses[index], seen_, batcher_, emit).Run()) {
        return false;
      }
    }
    return true;
  }

 private:
  // The filled registers of the matches with one key, one match after the other.
  struct Bucket {
    std::vector<uint32_t> registers[2];  // By whether the match is new.
    size_t count[2] = {};
  };

  std::vector<uint32_t> Key(const Clause& clause) const {
    std::vector<uint32_t> key;
    for (const Operand operand : clause.shared) {
      key.push_back(frame_[operand.reg + operand.is_segment]);
      if (!operand.is_segment) continue;
      for (const ClassId id : SegmentAt(snapshot_, frame_.data(), operand.reg)) {
        key.push_back(Index(id));
      }
    }
    return key;
  }

  void Insert(size_t index, bool is_new) {
    const Clause& clause = query_.clauses[index];
    Bucket& bucket = tables_[index][Key(clause)];
    for (const Register reg : clause.filled) bucket.registers[is_new].push_back(frame_[reg]);
    ++bucket.count[is_new];
  }

  bool Probe(size_t index, bool is_new) {
    if (index == tables_.size()) return batcher_.Add(frame_);
    const Clause& clause = query_.clauses[index];
    const auto bucket = tables_[index].find(Key(clause));
    if (bucket == tables_[index].end()) return batcher_.Spend(1);
    for (const bool part_is_new : {false, true}) {
      if (!is_new && !part_is_new && index + 1 == tables_.size()) continue;
      const uint32_t* values = bucket->second.registers[part_is_new].data();
      for (size_t i = 0; i < bucket->second.count[part_is_new]; ++i) {
        for (const Register reg : clause.filled) frame_[reg] = *values++;
        if (!Probe(index + 1, is_new || part_is_new)) return false;
      }
    }
    return batcher_.Spend(1);
  }

  const Snapshot& snapshot_;
  const Query& query_;
  Epoch seen_;
  Batcher& batcher_;
  std::vector<absl::flat_hash_map<std::vector<uint32_t>, Bucket>> tables_;  // By clause.
  std::vector<uint32_t> frame_;
};

}  // namespace

Snapshot::Scope ScopeFor(const Query& query, Epoch seen, Epoch now) {
  return query.clauses.size() == 1 && seen + 1 == now ? Snapshot::Scope::kRecent
                                                      : Snapshot::Scope::kAll;
}

bool FindMatches(const Snapshot& snapshot, const Query& query, Epoch seen, size_t frame_size,
                 absl::FunctionRef<bool(Frames)> consume) {
  const auto absent = [&](const Atom& atom) { return !atom.op_variable && !snapshot.Has(atom.op); };
  if (std::ranges::any_of(query.clauses[0].atoms, absent)) return true;
  Batcher batcher(frame_size, consume);
  const auto emit = [&](const std::vector<uint32_t>& frame, bool) { return batcher.Add(frame); };
  const bool finished = query.clauses.size() == 1
                            ? Machine(snapshot, query, query.clauses[0], seen, batcher, emit).Run()
                            : Join(snapshot, query, seen, batcher).Run();
  return finished && batcher.Flush();
}

}  // namespace tautomer::internal

#include <algorithm>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "greedy/passes.h"
#include "greedy/permuted.h"
#include "ir/axes/move.h"
#include "ir/shape.h"

namespace tautomer::greedy {
namespace {

using Readers = absl::flat_hash_map<Id, std::vector<Id>>;

// The dims of one permute that does `first` and then `second`.
Ints Compose(const Ints& first, const Ints& second) {
  Ints dims;
  for (int64_t dim : second) dims.push_back(first[dim]);
  return dims;
}

bool IsPermute(const Op& op, const Ints& dims) { return op.Is("permute") && DimsOf(op) == dims; }

// Whether permuting `after` in place of `before` moves no more bytes.
bool NoLarger(const Type& after, const Type& before) {
  const auto bytes = [](const Type& type) {
    return internal::Count(type).factor() * ByteWidth(type.dtype);
  };
  return bytes(after) <= bytes(before);
}

// The operators that are connected to `start`, in the layout before the permute `dims`.
std::optional<std::map<Id, Permuted>> RegionOf(const Program& program, const Readers& readers,
                                               Id start, const Ints& dims) {
  std::map<Id, Permuted> region;
  const Ints inverse = Inverse(dims);
  for (std::vector<Id> stack = {start}; !stack.empty();) {
    const Id id = stack.back();
    stack.pop_back();
    if (region.contains(id)) continue;
    const Op& op = program[id];
    std::optional<Permuted> permuted = Permute(program, op, inverse);
    const auto found = readers.find(id);
    // A use that is no reader is an output.
    if (!permuted || found == readers.end() || std::ssize(found->second) != op.uses)
      return std::nullopt;
    for (size_t i = 0; i < op.operands.size(); ++i) {
      const Id operand = op.operands[i];
      if (permuted->follows[i] && !IsPermute(program[operand], dims) &&
          !program[operand].Is(kConstant)) {
        stack.push_back(operand);
      }
    }
    for (Id reader : found->second) {
      if (!program[reader].Is("permute")) stack.push_back(reader);
    }
    region.emplace(id, *std::move(permuted));
  }
  for (const auto& [id, permuted] : region) {
    for (size_t i = 0; i < permuted.follows.size(); ++i) {
      if (!permuted.follows[i] && region.contains(program[id].operands[i])) return std::nullopt;
    }
  }
  return region;
}

// `readers` holds only those outside the region.
void Unpermute(Program& program, const Readers& readers, const std::map<Id, Permuted>& region,
               const Ints& dims) {
  for (const auto& [id, permuted] : region) {
    std::vector<Id> operands = program[id].operands;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (!permuted.follows[i] || region.contains(operands[i])) continue;
      const Op& operand = program[operands[i]];
      operands[i] = operand.Is("permute") ? operand.operands[0]
                                          : PermuteBroadcast(program, operands[i], Inverse(dims));
    }
    program.Set(id, permuted.call, std::move(operands));
    for (Id reader : readers.at(id)) {
      Call call = program[reader].call;
      call.attributes.Set("dims", Compose(dims, DimsOf(program[reader])));
      call.operands = {permuted.call.result()};
      program.Set(reader, std::move(call), {id});
    }
  }
}

// Whether a permute both reads the region and leads back into it.
bool Reenters(const Program& program, const std::map<Id, Permuted>& region) {
  return std::ranges::any_of(region, [&](const auto& member) {
    return std::ranges::any_of(program[member.first].operands, [&](Id operand) {
      return program[operand].Is("permute") && region.contains(program[operand].operands[0]);
    });
  });
}

Readers ReadersOf(const Program& program, const std::vector<Id>& live) {
  Readers readers;
  for (Id id : live) {
    for (Id operand : program[id].operands) readers[operand].push_back(id);
  }
  return readers;
}

}  // namespace

void FusePermutes(Program& program) {
  program.Sweep([&](Id id) -> std::optional<Id> {
    const Op& second = program[id];
    const Op& first = program[second.operands[0]];
    if (!second.Is("permute") || !first.Is("permute")) return std::nullopt;
    const Ints dims = Compose(DimsOf(first), DimsOf(second));
    return std::ranges::is_sorted(dims) ? first.operands[0]
                                        : program.Permute(first.operands[0], dims);
  });
}

void RemovePermutesAroundElementwise(Program& program) {
  const std::vector<Id> live = program.Live();
  Readers readers = ReadersOf(program, live);
  for (Id id : live) {
    const std::vector<Id>& operands = program[id].operands;
    const auto permute =
        std::ranges::find_if(operands, [&](Id x) { return program[x].Is("permute"); });
    if (permute == operands.end()) continue;
    const Ints dims = DimsOf(program[*permute]);
    if (std::ranges::is_sorted(dims)) continue;
    const auto region = RegionOf(program, readers, id, dims);
    if (!region || Reenters(program, *region)) continue;
    for (const auto& [member, permuted] : *region) {
      for (Id operand : program[member].operands) std::erase(readers[operand], member);
    }
    Unpermute(program, readers, *region, dims);
    for (const auto& [member, permuted] : *region) {
      for (Id operand : program[member].operands) readers[operand].push_back(member);
    }
  }
}

void PostponePermutesBelowViews(Program& program) {
  program.Sweep([&](Id id) -> std::optional<Id> {
    const Op& view = program[id];
    const Op& permute = program[view.operands[0]];
    if (!view.Is("view") || !permute.Is("permute") || permute.uses != 1) return std::nullopt;
    const internal::Move move = internal::Move::Of(permute.call);
    const Shape& shape = view.type().shape;
    const std::optional<internal::Pieces> pieces = internal::Refine(move.ResultFactors(), shape);
    if (move.IsIdentity() || !pieces) return std::nullopt;
    // By axis of the view: which factor of the operand it lies in. A unit axis stays in front of
    // its inner neighbour.
    Ints factors(shape.size(), -1);
    for (const internal::Piece& piece : *pieces) {
      if (factors[piece.right] >= 0) return std::nullopt;
      factors[piece.right] = move.order()[piece.left];
    }
    int64_t inner = std::ssize(move.order());
    for (auto factor = factors.rbegin(); factor != factors.rend(); ++factor) {
      inner = *factor = *factor < 0 ? inner : *factor;
    }
    const auto order = internal::SortedBy(shape.size(), [&](size_t axis) { return factors[axis]; });
    Shape source;
    for (int64_t axis : order) source.push_back(shape[axis]);
    const Id moved = program.Permute(program.View(permute.operands[0], source),
                                     Inverse({order.begin(), order.end()}));
    return program.MayReplace(program[moved].call, permute) ? std::optional(moved) : std::nullopt;
  });
}

void SinkPermutes(Program& program) {
  program.Sweep([&](Id id) -> std::optional<Id> {
    const Op& op = program[id];
    std::vector<Id> operands = op.operands;
    const auto found =
        std::ranges::find_if(operands, [&](Id x) { return program[x].Is("permute"); });
    if (found == operands.end()) return std::nullopt;
    const Op& permute = program[*found];
    if (!op.Is("cat") && !NoLarger(op.type(), permute.type())) return std::nullopt;
    const Ints dims = DimsOf(permute);
    std::optional<Permuted> permuted = Permute(program, op, Inverse(dims));
    if (!permuted) return std::nullopt;
    bool frees = false;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (!permuted->follows[i]) continue;
      const Op& operand = program[operands[i]];
      if (IsPermute(operand, dims)) {
        frees = frees || operand.uses == std::ranges::count(op.operands, operands[i]);
        operands[i] = operand.operands[0];
      } else if (operand.Is(kConstant)) {
        operands[i] = PermuteBroadcast(program, operands[i], Inverse(dims));
      } else {
        return std::nullopt;
      }
    }
    const Id moved = program.Permute(program.Add(permuted->call, std::move(operands)), dims);
    return frees && program.MayReplace(program[moved].call, permute) ? std::optional(moved)
                                                                     : std::nullopt;
  });
}

void HoistPermutes(Program& program) {
  for (bool changed = true; std::exchange(changed, false);) {
    program.Sweep([&](Id id) -> std::optional<Id> {
      const Op& permute = program[id];
      const Op& op = program[permute.operands[0]];
      if (!permute.Is("permute") || op.uses != 1 || op.Is(kResult)) return std::nullopt;
      const Ints dims = DimsOf(permute);
      std::optional<Permuted> permuted = Permute(program, op, dims);
      if (!permuted) return std::nullopt;
      std::vector<Id> operands = op.operands;
      int varying = 0;
      for (size_t i = 0; i < operands.size(); ++i) {
        if (!permuted->follows[i]) continue;
        const Op& operand = program[operands[i]];
        operands[i] = PermuteBroadcast(program, operands[i], dims);
        if (operand.Is(kConstant)) continue;
        if (++varying > 1 || !NoLarger(operand.type(), op.type()) ||
            !program.MayReplace(program[operands[i]].call, permute)) {
          return std::nullopt;
        }
      }
      changed = true;
      return program.Add(permuted->call, std::move(operands));
    });
  }
}

}  // namespace tautomer::greedy

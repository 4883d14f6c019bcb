#include "greedy/permuted.h"

#include <algorithm>
#include <utility>

#include "ir/axes/notation.h"
#include "ir/operators.h"
#include "ir/shape.h"

namespace tautomer::greedy {
namespace {

using internal::Form;

Shape WithRank(Shape shape, size_t rank) {
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

void PermuteType(Type& type, const Ints& dims) {
  const Shape shape = WithRank(type.shape, dims.size());
  type.shape.clear();
  for (int64_t dim : dims) type.shape.push_back(shape[dim]);
}

bool KeepsLast(const Ints& dims, int64_t count) {
  const auto rank = std::ssize(dims);
  for (int64_t axis = std::max<int64_t>(0, rank - count); axis < rank; ++axis) {
    if (dims[axis] != axis) return false;
  }
  return true;
}

// Which operands have the result's axes. Nothing if the layout cannot change this way.
std::optional<std::vector<bool>> DataOperands(const Call& call, const Ints& dims) {
  std::vector<bool> all(call.operands.size(), true);
  std::vector<bool> first(call.operands.size());
  first[0] = true;
  const auto only_if = [](bool condition, const std::vector<bool>& operands) {
    return condition ? std::optional(operands) : std::nullopt;
  };
  const internal::OperatorInfo* info = internal::FindOperator(call.op);
  if (info == nullptr) {
    const auto cores =
        internal::ParseAxisNotation(call.attributes.GetString(internal::kAxisSignature));
    if (!cores.ok() || !KeepsLast(dims, cores->result)) return std::nullopt;
    for (size_t i = 0; i < all.size(); ++i) {
      all[i] = i < cores->operands.size() && cores->operands[i].has_value();
      if (all[i] && cores->operands[i] != cores->result) return std::nullopt;
    }
    return all;
  }
  switch (info->form) {
    case Form::kPointwise:
      return all;
    case Form::kCat:
      return only_if(call.op == "cat", all);
    case Form::kChannel:
      return only_if(!info->Has(internal::kChannelsFirst), first);
    case Form::kSlice:
    case Form::kSplit:
    case Form::kPad:
    case Form::kReduce:
    case Form::kAlongAxis:
      return only_if(call.operands.size() == 1, first);
    case Form::kRows:
      return only_if(KeepsLast(dims, call.attributes.GetInt("rank", 1)), first);
    default:
      return only_if(call.op == "linear" && KeepsLast(dims, 1), first);
  }
}

void PermuteAttributes(Attributes& attributes, const Ints& dims) {
  const Ints places = Inverse(dims);
  if (attributes.Has("axis")) attributes.Set("axis", places[attributes.GetInt("axis")]);
  if (attributes.Has("axes")) {
    Ints axes;
    for (int64_t axis : attributes.GetInts("axes")) axes.push_back(places[axis]);
    std::ranges::sort(axes);
    attributes.Set("axes", std::move(axes));
  }
  if (attributes.Has("pads")) {
    Ints pads;
    const auto given = attributes.GetInts("pads");
    for (int64_t dim : dims) pads.insert(pads.end(), {given[2 * dim], given[2 * dim + 1]});
    attributes.Set("pads", std::move(pads));
  }
}

}  // namespace

Ints DimsOf(const Op& permute) {
  const auto dims = permute.call.attributes.GetInts("dims");
  return {dims.begin(), dims.end()};
}

Ints Inverse(const Ints& dims) {
  Ints inverse(dims.size());
  for (int64_t i = 0; i < std::ssize(dims); ++i) inverse[dims[i]] = i;
  return inverse;
}

std::optional<Permuted> Permute(const Program& program, const Op& op, const Ints& dims) {
  const auto has_rank = [&](const Type& type) { return type.rank() == std::ssize(dims); };
  if (op.effect() || op.operands.empty() || !std::ranges::all_of(op.call.results, has_rank)) {
    return std::nullopt;
  }
  if (op.Is(kResult)) {
    Permuted result{op.call, {true}};
    PermuteType(result.call.results[0], dims);
    return result;
  }
  std::optional<std::vector<bool>> follows = DataOperands(op.call, dims);
  if (!follows) return std::nullopt;
  Call call = op.call;
  for (size_t i = 0; i < call.operands.size(); ++i) {
    Type& operand = call.operands[i];
    if (!(*follows)[i]) continue;
    if (operand.rank() > std::ssize(dims)) return std::nullopt;
    (*follows)[i] = internal::Count(operand) != 1;
    if ((*follows)[i]) PermuteType(operand, dims);
  }
  for (Type& result : call.results) PermuteType(result, dims);
  if (internal::FindOperator(call.op) != nullptr) PermuteAttributes(call.attributes, dims);
  if (!program.MayReplace(call, op)) return std::nullopt;
  return Permuted{std::move(call), *std::move(follows)};
}

Id PermuteBroadcast(Program& program, Id id, const Ints& dims) {
  return program.Permute(program.View(id, WithRank(program[id].type().shape, dims.size())), dims);
}

}  // namespace tautomer::greedy

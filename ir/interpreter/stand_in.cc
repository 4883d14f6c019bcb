#include "ir/interpreter/stand_in.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "absl/strings/str_split.h"
#include "ir/axes/notation.h"
#include "ir/elements.h"
#include "ir/infer.h"
#include "ir/interpreter/strided.h"
#include "ir/shape.h"
#include "ir/text/literals.h"

namespace tautomer::internal {
namespace {

// For each tensor on one side of an axis signature, how many of its last axes make up one block.
// A tensor that is one block as a whole gets kMaxRank.
std::vector<int> BlockRanks(absl::string_view side, size_t count) {
  std::vector<int> ranks;
  bool inside = false;
  for (char letter : side) {
    if (letter == '*') ranks.push_back(kMaxRank);
    if (letter == '(') ranks.push_back(0);
    if (letter == '(' || letter == ')') {
      inside = letter == '(';
    } else if (inside && letter != ' ' && (letter == ',' || ranks.back() == 0)) {
      ++ranks.back();
    }
  }
  ranks.resize(count, kMaxRank);
  return ranks;
}

// A type, cut into the axes that count blocks and those of one block.
struct Blocks {
  Blocks(const Type& type, int block_rank) : block(type) {
    const auto cut = block.shape.end() - std::min(block_rank, type.rank());
    batch.assign(block.shape.begin(), cut);
    block.shape.erase(block.shape.begin(), cut);
  }

  Shape batch;
  Type block;
};

uint64_t MixText(uint64_t hash, absl::string_view text) {
  for (char byte : text) hash = Mix(hash, static_cast<uint8_t>(byte));
  return Mix(hash, text.size());
}

uint64_t MixType(uint64_t hash, const Type& type) {
  hash = Mix(Mix(hash, static_cast<uint64_t>(type.dtype)), type.encoding);
  for (const Dim& dim : type.shape) hash = Mix(hash, dim.factor());
  return hash;
}

Tensor HashBlocks(const Tensor& tensor, int block_rank) {
  const Blocks blocks(tensor.type(), block_rank);
  Ints elements;
  if (IsFloat(tensor.type().dtype)) {
    for (double value : ToDoubles(tensor)) {
      elements.push_back(std::isnan(value) ? -1 : std::bit_cast<int64_t>(value));
    }
  } else {
    elements = ToInts(tensor);
  }
  Ints hashes(Product(blocks.batch).factor(), static_cast<int64_t>(MixType(0, blocks.block)));
  const int64_t length = Count(blocks.block).factor();
  for (size_t i = 0; i < elements.size(); ++i) {
    hashes[i / length] = static_cast<int64_t>(Mix(hashes[i / length], elements[i]));
  }
  return FromInts({DType::kInt64, blocks.batch}, hashes);
}

// Takes the finite floats out of `operand`, and returns a weighted sum of those of each block.
Tensor TakeSums(Tensor& operand, const Type& type, int block_rank) {
  const Blocks blocks(type, block_rank);
  const int64_t length = Count(blocks.block).factor();
  Floats values = ToDoubles(operand);
  Floats sums(Product(blocks.batch).factor());
  for (size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(values[i])) continue;
    const double weight = (static_cast<double>(Mix(1, i % length) % 16) - 7.5) / 8;
    sums[i / length] += std::exchange(values[i], 0) * weight / std::sqrt(length);
  }
  operand = FromDoubles(type, values);
  return FromDoubles({DType::kFloat64, blocks.batch}, sums);
}

Tensor Shifted(const Tensor& result, int block_rank, const Tensor& sums) {
  if (!IsFloat(result.type().dtype) || sums.size() == 0) return result;
  const Blocks blocks(result.type(), block_rank);
  const absl::StatusOr<Shape> joint = Broadcast({sums.type().shape, blocks.batch});
  const bool fits = joint.ok() && *joint == blocks.batch;
  const Floats shifts = ToDoubles(fits ? BroadcastTo(sums, blocks.batch) : sums);
  Floats values = ToDoubles(result);
  for (size_t i = 0, length = Count(blocks.block).factor(); i < values.size(); ++i) {
    values[i] += (2 + std::atan(shifts[i / length % shifts.size()])) / 8;
  }
  return FromDoubles(result.type(), values);
}

Tensor StandInResult(const Type& type, int block_rank, absl::Span<const Tensor> operand_hashes,
                     uint64_t hash, bool positive) {
  const Blocks blocks(RunTimeType(type), block_rank);
  std::vector<uint64_t> seeds(Product(blocks.batch).factor(), MixType(hash, blocks.block));
  for (const Tensor& operand : operand_hashes) {
    const absl::StatusOr<Shape> joint = Broadcast({operand.type().shape, blocks.batch});
    const bool fits = joint.ok() && *joint == blocks.batch;
    const Ints hashes =
        ToInts(BroadcastTo(fits ? operand : HashBlocks(operand, kMaxRank), blocks.batch));
    for (size_t i = 0; i < seeds.size(); ++i) seeds[i] = Mix(seeds[i], hashes[i]);
  }
  std::vector<std::byte> bytes;
  for (uint64_t seed : seeds) {
    const Tensor block = type.dtype == DType::kUnknown
                             ? FromInts(blocks.block, {static_cast<int64_t>(seed)})
                         : IsFloat(type.dtype) && positive ? RandomTensor(blocks.block, seed, 0, 1)
                                                           : RandomTensor(blocks.block, seed);
    bytes.insert(bytes.end(), block.bytes().begin(), block.bytes().end());
  }
  return Tensor::FromBytes(RunTimeType(type), std::move(bytes)).value();
}

}  // namespace

Type RunTimeType(const Type& type) {
  return type.dtype == DType::kUnknown ? Type{DType::kInt64} : type;
}

std::vector<Tensor> StandIn(const Call& call, absl::Span<const Tensor> operands,
                            absl::string_view axis_signature, uint64_t seed, bool smooth) {
  const std::pair<absl::string_view, absl::string_view> sides =
      absl::StrSplit(call.attributes.GetString(kAxisSignature, axis_signature), "->");
  const std::vector<int> operand_ranks = BlockRanks(sides.first, operands.size());
  const std::vector<int> result_ranks = BlockRanks(sides.second, call.results.size());
  uint64_t hash = MixText(seed, call.op);
  for (const auto& [name, value] : call.attributes) {
    hash = MixText(MixText(hash, name), PrintAttribute(value));
  }
  std::vector<Tensor> operand_hashes(operands.size());
  std::vector<Tensor> sums;
  for (size_t i = 0; i < operands.size(); ++i) {
    Tensor operand = operands[i];
    if (smooth && IsFloat(operand.type().dtype)) {
      sums.push_back(TakeSums(operand, call.operands[i], operand_ranks[i]));
    }
    operand_hashes[i] = HashBlocks(operand, operand_ranks[i]);
  }
  std::vector<Tensor> results(call.results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = StandInResult(call.results[i], result_ranks[i], operand_hashes, Mix(hash, i),
                               seed % 2 != 0);
    for (const Tensor& sum : sums) results[i] = Shifted(results[i], result_ranks[i], sum);
  }
  return results;
}

}  // namespace tautomer::internal

// Settles what holds for narrow codes by trying every one of them.
#pragma once

#include <optional>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "rewrites/rewriter.h"

namespace tautomer::internal {

// What a chain of pointwise operators gives for each code of its operand's type.
struct CodeTable {
  Range codes;
  Tensor tensor;
  std::vector<double> values;

  double operator[](int64_t code) const { return values[code - codes.min]; }
};

class CodeTables {
 public:
  explicit CodeTables(Rewriter& rewriter) : rewriter_(rewriter) {}

  // The chain starts with a dequantize, and each operator has one operand. Null unless that is per
  // tensor and from at most 16 bits to f32.
  const CodeTable* Of(std::vector<OpId> chain);
  // Whether the chain, which ends in a quantize, only clamps the codes in `range`.
  bool OnlyClamps(const std::vector<OpId>& chain, Range range, Range limits);
  // The table as a constant, of which there is one per chain.
  ClassId ConstantOf(const Term& like, const std::vector<OpId>& chain);

 private:
  // Operators that differ only in size share their tables.
  OpId OnOneElement(OpId op);

  Rewriter& rewriter_;
  absl::flat_hash_map<OpId, OpId> scalar_ops_;
  absl::node_hash_map<std::vector<OpId>, std::optional<CodeTable>> tables_;
  absl::flat_hash_map<const CodeTable*, ClassId> constants_;
};

// What a pointwise call with one operand gives for each of `values`.
std::optional<Tensor> MapValues(const Call& call, absl::Span<const double> values);

// Tells 0 from -0, as a comparison of results does.
bool SameValue(double a, double b);

// Whether a quantize or dequantize works in f32 with plain scales.
bool HasPlainScales(const Rewriter& rewriter, const Term& conversion);

}  // namespace tautomer::internal

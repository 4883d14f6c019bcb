// The operators of the tensor e-graph. A class is a flat sequence of elements, and an operator is
// a canonical call, which gives each operand its shape.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "ir/axes/move.h"
#include "ir/axes/signature.h"
#include "ir/call.h"
#include "ir/fold.h"
#include "ir/operators.h"
#include "tautomer/egraph/id.h"

namespace tautomer::internal {

using egraph::ClassId;
using egraph::NodeId;
using egraph::OpId;

// Changes no element: the operator of every view, and of the identity move. It is in no e-node.
inline constexpr OpId kIdentity{0};

enum class Role : uint8_t {
  kInput,
  kConstant,
  kProjection,  // One result of a call with several, whose own class stands for them all.
  kOpaque,      // Keeps its exact types.
  kEffect,      // Likewise, and is unlike any other node.
  kCall,        // A canonical call.
};

struct Operator {
  Role role = Role::kCall;
  // A leaf or projection has its type as the result of a call without operands.
  Call call;
  // These three are for canonical calls alone. A move has no `signature`. A custom operator has no
  // `info`, and neither has movement that changes the encoding: only layouts pass through those.
  const OperatorInfo* info = nullptr;
  std::optional<Signature> signature;
  Move move;

  // For a leaf of the graph: its value. For a projection: which result it is.
  std::optional<uint32_t> index;
  std::shared_ptr<const TensorLoader> data;
  // For a constant, or a call without operands.
  FoldLimit limit = FoldLimit::kAnything;

  // Opaque to the rules, yet with a value that the interpreter knows exactly.
  bool IsFixed() const {
    return role == Role::kOpaque && HasForm(call.op, Form::kFixed) && HasTrait(call.op, kExact);
  }
  bool Is(absl::string_view name) const { return info != nullptr && info->name == name; }
  bool Is(Form form) const { return info != nullptr && info->form == form; }
  bool Has(Trait trait) const { return info != nullptr && info->Has(trait); }
  // How many of the first operands its result is copied or picked from; 0 if it computes.
  size_t DataOperands() const;
  // Whether it has such operands, and takes their elements over without converting any.
  bool KeepsElements() const;
};

// A call as it is written, with the operator that it stands for.
struct Written {
  const Call* call = nullptr;
  OpId op = kIdentity;
};

// Numbers operators in the order in which they are first seen. References stay valid.
class Language {
 public:
  Language();

  const Operator& operator[](OpId op) const { return operators_[Index(op)]; }

  // A checked call, as a canonical one if it has any.
  Written Intern(const Call& call);
  // Nothing for a call that does not pass CheckCall.
  std::optional<Written> InternIfValid(const Call& call);
  Written InternOpaque(const Call& call);
  // An operator that differs from every other.
  OpId AddUnique(Operator op);
  void Restrict(OpId op, FoldLimit limit) {
    operators_[Index(op)].limit = std::max(operators_[Index(op)].limit, limit);
  }
  OpId Projection(uint32_t index, const Type& type);

  OpId MoveOf(const Move& move, const Type& elements);
  OpId Inverse(OpId move);
  // `first` and then `second`, if that is one move.
  std::optional<OpId> Compose(OpId first, OpId second);

 private:
  std::deque<Operator> operators_;
  absl::node_hash_map<Call, OpId> calls_;
  absl::node_hash_map<Call, OpId> opaque_;
  absl::flat_hash_map<std::pair<uint32_t, Type>, OpId> projections_;
  absl::flat_hash_map<OpId, OpId> inverses_;
  absl::flat_hash_map<std::pair<OpId, OpId>, std::optional<OpId>> compositions_;
};

}  // namespace tautomer::internal

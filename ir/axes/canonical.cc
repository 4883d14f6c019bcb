#include "ir/axes/canonical.h"

#include <algorithm>

#include "ir/axes/move.h"
#include "ir/axes/signature.h"
#include "ir/operators.h"
#include "ir/shape.h"

namespace tautomer::internal {
namespace {

bool PlacesElements(Form form) {
  using enum Form;
  return form == kView || form == kMove || form == kExpand || form == kSlice || form == kCat ||
         form == kPad;
}

Call FlatView(const Type& type) {
  const Type flat = WithShape(type, {Count(type)});
  return {"view", {}, {flat}, {flat}};
}

}  // namespace

bool Reencodes(const Call& call) {
  const OperatorInfo* info = FindOperator(call.op);
  const auto same = [&](const Type& type) { return SameElements(type, call.result()); };
  return info != nullptr && PlacesElements(info->form) && !std::ranges::all_of(call.operands, same);
}

std::optional<Call> Canonical(const Call& call) {
  if (call.results.size() != 1 || !HasElements(call)) return std::nullopt;
  const OperatorInfo* info = FindOperator(call.op);
  const bool places = info != nullptr && PlacesElements(info->form);
  // Movement that carries a foreign attribute does more than move.
  if (places && !info->Knows(call.attributes)) return std::nullopt;
  if (places && !Reencodes(call)) {
    if (info->form == Form::kMove) {
      const Move move = Move::Of(call);
      if (!move.IsIdentity()) return move.On(call.result());
    }
    const bool same_size = Count(call.operands[0]) == Count(call.result());
    if (call.operands.size() == 1 && same_size) return FlatView(call.result());
  }
  const std::optional<Signature> signature = SignatureOf(call);
  if (!signature) return std::nullopt;
  return WithSignature(call, *signature);
}

}  // namespace tautomer::internal

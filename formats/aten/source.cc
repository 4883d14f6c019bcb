#include "formats/aten/source.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "formats/aten/plan.h"
#include "ir/operators.h"
#include "ir/status.h"

namespace tautomer::internal::aten {
namespace {

// Whether PyTorch has a kernel for the call's element type, where it has one for floats.
bool HasKernel(const Call& call) {
  const DType dtype = call.operands.empty() ? call.result().dtype : call.operands[0].dtype;
  if (dtype == DType::kInt4 || dtype == DType::kUint4) return false;
  if (dtype == DType::kUint16 || dtype == DType::kUint32 || dtype == DType::kUint64) {
    return IsStridedView(call.op) || HasForm(call.op, Form::kCat) || call.op == "clone" ||
           call.op == "cast" || absl::EndsWith(call.op, "quantize");
  }
  if (IsFloat(dtype)) return true;
  if (call.op == "resize_nearest") return dtype == DType::kUint8;
  if (call.op == "max_pool") return dtype != DType::kBool && call.operands[0].rank() > 3;
  return !HasForm(call.op, Form::kWindow) || (call.op == "pad_edge" && dtype != DType::kBool);
}

}  // namespace

bool IsReadable(const Type& type) {
  return type.dtype != DType::kUnknown && std::ranges::count(type.shape, Dim(0)) == 0;
}

bool IsOpaque(absl::string_view op) {
  const OperatorInfo* info = FindOperator(op);
  return info == nullptr || info->form == Form::kFixed;
}

const AtenSource* SourceOf(const Graph& graph) {
  return dynamic_cast<const AtenSource*>(graph.source().get());
}

const void* ContextOf(const Graph& graph) {
  const AtenSource* source = SourceOf(graph);
  return source == nullptr ? nullptr : source->options.context.get();
}

bool AtenSource::Allows(const Overload& spelling, const Call& call, bool preserved) const {
  const std::string target = spelling.TargetIn(program.dialect);
  // An edge program's verifier allows only those preserved operators that the program has.
  const bool any_of_aten = program.dialect == Dialect::kAten || (preserved && strided());
  const bool by_default = spelling.Has(Overload::kCore) || targets.contains(target) ||
                          (any_of_aten && absl::StartsWith(target, "aten.")) ||
                          (!strided() && absl::StartsWith(target, "dim_order_ops."));
  if (!options.may_write) return by_default;
  const Type& first = call.operands.empty() ? call.result() : call.operands[0];
  return options.may_write(target, first.dtype, by_default);
}

std::optional<Respelt> AtenSource::Choose(Call call, absl::string_view spelling,
                                          absl::FunctionRef<bool(const Overload&)> allowed) const {
  for (const std::string& name : extra_attributes) call.attributes.Erase(name);
  const Overload* own = FindSpelling(spelling);
  // The node's own spelling, then those that the program has, then the rest.
  for (int preference = 0; preference < 3; ++preference) {
    for (const Overload* candidate : SpellingsOf(call.op)) {
      const bool present = targets.contains(candidate->TargetIn(program.dialect));
      if (preference != (candidate == own ? 0 : present ? 1 : 2)) continue;
      std::optional<Call> respelt = Respell(*candidate, call, candidate == own);
      if (respelt && allowed(*candidate)) return Respelt{candidate, *std::move(respelt)};
    }
  }
  return std::nullopt;
}

bool AtenSource::CanWrite(const Call& call, bool preserved) const {
  if (IsOpaque(call.op)) return call.op != "lookup";
  if (HasForm(call.op, Form::kView)) return true;
  const auto allowed = [&](const Overload& spelling) { return Allows(spelling, call, preserved); };
  return HasKernel(call) && Choose(call, "", allowed);
}

std::optional<Respelt> AtenSource::Spell(const Call& call, absl::string_view spelling) const {
  const Overload* own = FindSpelling(spelling);
  for (bool preserved : {false, true}) {
    const auto allowed = [&](const Overload& other) {
      return Allows(other, call, preserved || &other == own);
    };
    if (std::optional<Respelt> respelt = Choose(call, spelling, allowed)) return respelt;
  }
  return Choose(call, spelling, [&](const Overload& other) {
    return absl::StartsWith(other.target, "aten.") || targets.contains(other.target);
  });
}

std::string AtenSource::SpellingOf(const Call& call, absl::string_view preferred) const {
  // Without a preference the most usual one is wanted, whichever the program has.
  const absl::Span<const Overload* const> all = SpellingsOf(call.op);
  const auto fits = [&](const Overload* each) { return Respell(*each, call, false).has_value(); };
  const auto usual = preferred.empty() ? std::ranges::find_if(all, fits) : all.end();
  const std::optional<Respelt> respelt =
      Spell(call, usual == all.end() ? preferred : (*usual)->target);
  return respelt ? respelt->spelling->TargetIn(program.dialect) : std::string(preferred);
}

std::optional<uint32_t> AtenSource::InputOf(const tautomer::Value& value) const {
  const auto found = ids.find(value.name);
  if (value.producer || found == ids.end() || values[found->second].producer) return std::nullopt;
  const uint32_t input = found->second;
  const bool same_data = value.data == nullptr || value.data == program.inputs[input].data;
  return same_data && value.type == values[input].type ? std::optional(input) : std::nullopt;
}

bool AtenSource::IsOverwritten(uint32_t input) const {
  const Input& given = program.inputs[input];
  if (program.mutates_arguments) return given.role != Input::Role::kWeight;
  return given.role == Input::Role::kBuffer && given.data == nullptr;
}

const OriginalNode* AtenSource::OriginOf(const tautomer::Node& node) const {
  return node.origin >= 0 && node.origin < std::ssize(nodes) ? &nodes[node.origin] : nullptr;
}

absl::StatusOr<Graph> AtenSource::Legalize(Graph graph) const {
  ASSIGN_OR_RETURN(const Plan plan, PlanStrides(graph, *this));
  return GraphOfPlan(plan, std::move(graph), *this);
}

}  // namespace tautomer::internal::aten

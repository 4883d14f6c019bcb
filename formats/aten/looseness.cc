#include "formats/aten/looseness.h"

#include <algorithm>

#include "ir/operators.h"
#include "ir/shape.h"

namespace tautomer::internal::aten {

const Looseness::Loose* Looseness::Find(ValueId value) const {
  const auto found = loose_.find(value);
  return found == loose_.end() ? nullptr : &found->second;
}

void Looseness::AddInput(ValueId value, uint32_t input) {
  if (source_.values[input].loose) loose_.emplace(value, Loose{value, input});
}

void Looseness::AddNode(const Call& call, absl::Span<const ValueId> operands,
                        absl::Span<const ValueId> results, const OriginalNode* twin) {
  std::optional<ValueId> argument;
  bool of_images = HasForm(call.op, Form::kPointwise) || HasForm(call.op, Form::kChannel);
  for (size_t i = 0; i < operands.size(); ++i) {
    const Loose* loose = Find(operands[i]);
    if (!argument) argument = ArgumentOf(operands[i]);
    of_images &=
        loose != nullptr && loose->is_image && call.operands[i].shape == call.result().shape;
    if (twin == nullptr) continue;
    const uint32_t original = source_.ids.at(twin->operands[i]->text);
    if (loose != nullptr ? loose->twin != original : source_.values[original].loose) twin = nullptr;
  }
  const bool picks_format = call.op == "conv" || call.op == "max_pool" || call.op == "avg_pool" ||
                            call.op == "batch_norm" || call.op == "cat";
  for (uint32_t i = 0; argument && i < results.size(); ++i) {
    loose_.emplace(
        results[i],
        Loose{*argument, twin == nullptr ? std::nullopt : std::optional(twin->first_result + i),
              call.results[i].rank() == 4 && (picks_format || of_images)});
  }
}

std::optional<ValueId> Looseness::ArgumentOf(ValueId value) const {
  const Loose* loose = Find(value);
  return loose == nullptr ? std::nullopt : std::optional(loose->argument);
}

bool Looseness::CanStandFor(ValueId value, uint32_t original) const {
  const Loose* loose = Find(value);
  return loose == nullptr || loose->twin == original;
}

// A view that only splits axes works on any strides. So does one that splits those of another view
// that works.
bool Looseness::AlwaysWorks(const Call& view, ValueId operand) const {
  const Loose* loose = Find(operand);
  const auto splits = [&](const Type& type) {
    const Layout unknown{.strides = Shape(type.shape.size(), 1), .certain = false};
    return StrideRules(source_.sizes.symbols())
        .Results({"view", {}, {type}, view.results}, {unknown})
        .has_value();
  };
  const Type& type = view.operands[0];
  const Shape& shape = type.shape;
  return loose == nullptr || splits(type) ||
         (loose->is_image && splits(WithShape(type, {shape[0], shape[1], shape[2] * shape[3]}))) ||
         (loose->twin && std::ranges::any_of(source_.values[*loose->twin].views, splits));
}

}  // namespace tautomer::internal::aten

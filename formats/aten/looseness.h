// What is known of a plan's strides when the program's arguments have others than the examples.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "formats/aten/source.h"

namespace tautomer::internal::aten {

// A value is loose if its strides follow those of an argument. Its layout in the plan then holds
// only for the examples.
class Looseness {
 public:
  explicit Looseness(const AtenSource& source) : source_(source) {}

  // `value` is that input of the program.
  void AddInput(ValueId value, uint32_t input);
  // For a node whose results' strides depend on those of `operands`. `twin` is the original node
  // that makes the same call on the same example strides, if there is one.
  void AddNode(const Call& call, absl::Span<const ValueId> operands,
               absl::Span<const ValueId> results, const OriginalNode* twin);

  // An argument whose strides reach `value`, if it is loose.
  std::optional<ValueId> ArgumentOf(ValueId value) const;
  // Whether `value` has no strides on any call that the program's value `original` never has.
  bool CanStandFor(ValueId value, uint32_t original) const;
  // Whether a view of `operand` works on every call that the program takes.
  bool AlwaysWorks(const Call& view, ValueId operand) const;

 private:
  struct Loose {
    ValueId argument;
    // The program's value whose strides it has on every call.
    std::optional<uint32_t> twin;
    // It is an image that is contiguous or channels-last, so that its rows can be joined.
    bool is_image = false;
  };

  const Loose* Find(ValueId value) const;

  const AtenSource& source_;
  absl::flat_hash_map<ValueId, Loose> loose_;
};

}  // namespace tautomer::internal::aten

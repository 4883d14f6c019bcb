// The ONNX operators that are an operator of the table under another name, as its schema says.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ir/operators.h"

namespace tautomer::internal::onnx {

struct Synonym {
  struct Key {
    absl::string_view name;
    // The table's name for the attribute, and ONNX's default.
    absl::string_view setting;
    Attribute fallback;
  };

  const OperatorInfo* info;
  absl::string_view op_type;
  // The first opset that has it.
  int64_t since = 11;
  std::vector<Key> keys;
};

absl::Span<const Synonym> AllSynonyms();

// Each gives null where there is none.
const Synonym* SynonymOfOpType(absl::string_view op_type);
const Synonym* SynonymOfOp(absl::string_view op);

}  // namespace tautomer::internal::onnx

// The ONNX operators that are an operator of the table under another name.
#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"

namespace tautomer::internal::onnx {

struct Synonym {
  absl::string_view op_type;
  absl::string_view op;
  // The first opset that has it.
  int64_t since = 11;
};

// Each gives null where there is none.
const Synonym* SynonymOfOpType(absl::string_view op_type);
const Synonym* SynonymOfOp(absl::string_view op);

}  // namespace tautomer::internal::onnx

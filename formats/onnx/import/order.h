#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/onnx/model.h"

namespace tautomer::internal::onnx {

// The indices of the scope's nodes with each after those that it reads, and otherwise in their
// order. Checks that every value is defined exactly once.
absl::StatusOr<std::vector<int64_t>> ExecutionOrder(const Model& model, const Scope& scope);

// How errors refer to a node.
std::string DescribeNode(const Model& model, int64_t index);

}  // namespace tautomer::internal::onnx

// The literals of a .tg file, in both directions: names, attribute values and tensor data.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "ir/text/scanner.h"
#include "tautomer/attributes.h"
#include "tautomer/tensor.h"

namespace tautomer::internal {

// In quotes only where it needs them.
std::string PrintName(absl::string_view name);

std::string PrintAttribute(const Attribute& attribute);
absl::StatusOr<Attribute> ParseAttribute(Scanner& scanner);

std::string PrintData(const Tensor& tensor);
// `type` is static, and within the limits of a graph.
absl::StatusOr<TensorLoader> ParseData(Scanner& scanner, const Type& type);

}  // namespace tautomer::internal

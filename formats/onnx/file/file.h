// Models to and from their serialized form.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "formats/onnx/model.h"
#include "ir/boundary.h"

namespace tautomer::internal::onnx {

// What the caller wants of the main graph's inputs and outputs.
struct Declarations {
  InputShapes shapes;
  std::vector<BoundaryChange> changes;
};

absl::StatusOr<Model> ReadModel(const std::string& path, const Declarations& wanted);
absl::StatusOr<Model> ParseModel(absl::string_view bytes, const Declarations& wanted);

// Everything that `revision` does not replace is written as it was read, including the fields that
// our schema does not know.
absl::Status WriteModel(const Model& model, const std::optional<Revision>& revision,
                        const std::string& path);
absl::StatusOr<std::string> SerializeModel(const Model& model,
                                           const std::optional<Revision>& revision);
// The nodes that those write.
int64_t CountWritten(const Model& model, const std::optional<Revision>& revision);

}  // namespace tautomer::internal::onnx

// Models to and from their serialized form.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "formats/onnx/model.h"

namespace tautomer::internal::onnx {

absl::StatusOr<Model> ReadModel(const std::string& path, const InputShapes& shapes);
absl::StatusOr<Model> ParseModel(absl::string_view bytes, const InputShapes& shapes);

// Everything that `revision` does not replace is written as it was read, including the fields that
// our schema does not know.
absl::Status WriteModel(const Model& model, const std::optional<Revision>& revision,
                        const std::string& path);
absl::StatusOr<std::string> SerializeModel(const Model& model,
                                           const std::optional<Revision>& revision);
// The nodes that those write.
int64_t CountWritten(const Model& model, const std::optional<Revision>& revision);

}  // namespace tautomer::internal::onnx

#pragma once

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "formats/onnx/import/draft.h"
#include "formats/onnx/import/import.h"

namespace tautomer::internal::onnx {

// The Graph of those steps of `draft` that `outputs` or an effect need.
absl::StatusOr<Imported> FinishDraft(Draft& draft, const Model& model,
                                     absl::Span<const ValueId> outputs);

}  // namespace tautomer::internal::onnx

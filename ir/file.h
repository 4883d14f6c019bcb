// Reading and writing whole files. Every error starts with the file's path.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace tautomer::internal {

// The first `limit` bytes of a file, or all of a shorter one. A missing file gives NotFound.
absl::StatusOr<std::string> ReadFile(const std::string& path,
                                     size_t limit = std::numeric_limits<size_t>::max());

// All of a file, which must have at most `limit` bytes.
absl::StatusOr<std::string> ReadWholeFile(const std::string& path, uint64_t limit);

// Has `write` fill an empty file beside `path`, which then takes its place in one step. After a
// failure, `path` is as it was and nothing is left behind.
absl::Status ReplaceFile(const std::string& path,
                         absl::FunctionRef<absl::Status(const std::string& temporary)> write);

// As ReplaceFile. A device or a pipe, such as /dev/stdout, is written to directly.
absl::Status WriteFile(const std::string& path, absl::string_view bytes);

}  // namespace tautomer::internal

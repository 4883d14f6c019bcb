// Text files as people save them.
#pragma once

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace tautomer::internal {

// Turns UTF-8, or the encoding that a byte-order mark names, with any line ends, into
// UTF-8 with "\n" and no mark. Anything else is an error at `file_name:line:column`.
absl::StatusOr<std::string> DecodeText(absl::string_view bytes, absl::string_view file_name);

// DecodeText of a file of settings, which is small. A missing file gives NotFound.
absl::StatusOr<std::string> ReadTextFile(const std::string& path);

// "file_name:line:column" for a byte offset into UTF-8 text. Columns count characters.
std::string PlaceIn(absl::string_view text, size_t offset, absl::string_view file_name);

// The length in bytes of the UTF-8 character that `text` starts with, or 0 if it starts with none.
size_t Utf8Length(absl::string_view text);

}  // namespace tautomer::internal

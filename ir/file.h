// Reading and writing whole files. Every error starts with the file's path.
#pragma once

#include <csignal>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace tautomer::internal {

// The first `limit` bytes of a file, or all of a shorter one. A missing file gives NotFound.
absl::StatusOr<std::string> ReadFile(const std::string& path,
                                     size_t limit = std::numeric_limits<size_t>::max());

// All of a file, which must have at most `limit` bytes.
absl::StatusOr<std::string> ReadWholeFile(const std::string& path, uint64_t limit);

// While it lives, Ctrl-C and its kin wait on this thread.
class DeferInterrupts {
 public:
  DeferInterrupts();
  ~DeferInterrupts();
  DeferInterrupts(const DeferInterrupts&) = delete;
  DeferInterrupts& operator=(const DeferInterrupts&) = delete;

 private:
  sigset_t previous_{};
};

// Has `write` fill an empty file for each path, which it must open in place. Once all are complete
// they take the places of the paths, in order. Until then they have no names, where the file system
// allows that, so neither a failure nor a kill leaves anything behind.
absl::Status ReplaceFiles(
    absl::Span<const std::string> paths,
    absl::FunctionRef<absl::Status(absl::Span<const std::string> temporaries)> write);
absl::Status ReplaceFile(const std::string& path,
                         absl::FunctionRef<absl::Status(const std::string& temporary)> write);

// As ReplaceFile. A device or a pipe, such as /dev/stdout, is written to directly.
absl::Status WriteFile(const std::string& path, absl::string_view bytes);

}  // namespace tautomer::internal

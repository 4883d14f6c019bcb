#include "ir/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_replace.h"
#include "ir/status.h"

namespace tautomer::internal {
namespace {

absl::Status FileError(const std::string& path, absl::string_view action) {
  const int error = errno;
  return {absl::ErrnoToStatusCode(error),
          absl::StrCat(path, ": cannot ", action, ": ", std::generic_category().message(error))};
}

absl::Status WriteInPlace(const std::string& path, absl::string_view bytes) {
  std::FILE* file = std::fopen(path.c_str(), "wbe");
  if (file == nullptr) return FileError(path, "write");
  const bool complete =
      bytes.empty() || std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
  return std::fclose(file) == 0 && complete ? absl::OkStatus() : FileError(path, "write");
}

bool FlushToDisk(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  const bool flushed = fsync(descriptor) == 0;
  return close(descriptor) == 0 && flushed;
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t limit) {
  std::FILE* file = std::fopen(path.c_str(), "rbe");
  if (file == nullptr) return FileError(path, "read");
  const absl::Cleanup close = [file] { std::fclose(file); };
  std::string bytes;
  while (bytes.size() < limit && std::feof(file) == 0) {
    const size_t size = bytes.size();
    bytes.resize(std::min(limit, size + (size_t{1} << 16)));
    bytes.resize(size + std::fread(&bytes[size], 1, bytes.size() - size, file));
    if (std::ferror(file) != 0) return FileError(path, "read");
  }
  return bytes;
}

absl::StatusOr<std::string> ReadWholeFile(const std::string& path, uint64_t limit) {
  std::error_code unknown;
  if (std::filesystem::file_size(path, unknown) <= limit || unknown) {
    absl::StatusOr<std::string> bytes = ReadFile(path, limit + 1);
    if (!bytes.ok() || bytes->size() <= limit) return bytes;
  }
  return Invalid(path, ": the file is over the limit of ", limit >> 20, " MiB");
}

absl::Status ReplaceFile(const std::string& path,
                         absl::FunctionRef<absl::Status(const std::string& temporary)> write) {
  struct stat old = {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) return Invalid(path, ": cannot write: not a regular file");
  if (exists && access(path.c_str(), W_OK) != 0) return FileError(path, "write");
  // Writing through a symbolic link replaces the file that it names.
  std::error_code unresolved;
  std::filesystem::path target = std::filesystem::canonical(path, unresolved);
  if (unresolved) target = path;

  static std::atomic<uint64_t> serial;
  std::string temporary;
  int descriptor = -1;
  do {
    temporary = target.parent_path() / absl::StrCat(".tautomer-", getpid(), "-", serial++);
    descriptor = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  } while (descriptor < 0 && errno == EEXIST);
  if (descriptor < 0) return FileError(path, "write");
  close(descriptor);
  const absl::Cleanup remove = [&] { unlink(temporary.c_str()); };

  if (const absl::Status status = write(temporary); !status.ok()) {
    const std::string message = absl::StrReplaceAll(status.message(), {{temporary, path}});
    return message.starts_with(path) ? absl::Status(status.code(), message)
                                     : At(path, {status.code(), message});
  }
  if (!FlushToDisk(temporary) || (exists && chmod(temporary.c_str(), old.st_mode & 0777) != 0) ||
      std::rename(temporary.c_str(), target.c_str()) != 0) {
    return FileError(path, "write");
  }
  return absl::OkStatus();
}

absl::Status WriteFile(const std::string& path, absl::string_view bytes) {
  if (std::error_code ignored; std::filesystem::is_other(path, ignored)) {
    return WriteInPlace(path, bytes);
  }
  return ReplaceFile(path,
                     [&](const std::string& temporary) { return WriteInPlace(temporary, bytes); });
}

}  // namespace tautomer::internal

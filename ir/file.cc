#include "ir/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <deque>
#include <filesystem>
#include <map>
#include <optional>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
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

// A file that is to take the place of another.
class Replacement {
 public:
  explicit Replacement(std::string path) : path_(std::move(path)) {}
  ~Replacement() {
    if (descriptor_ >= 0) close(descriptor_);
    if (!name_.empty()) unlink(name_.c_str());
  }
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;

  absl::Status Create() {
    struct stat old = {};
    const bool exists = stat(path_.c_str(), &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
      return Invalid(path_, ": cannot write: not a regular file");
    if (exists && access(path_.c_str(), W_OK) != 0) return Check(false);
    // Writing through a symbolic link replaces the file that it names.
    std::error_code error;
    target_ = std::filesystem::canonical(path_, error);
    if (error) target_ = std::filesystem::absolute(path_, error);
    if (exists) mode_ = old.st_mode & 0777;
    if (access(kOwnFiles, X_OK) == 0)
      descriptor_ = open(target_.parent_path().c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    return Check(descriptor_ >= 0 || TakeName([&](const char* name) {
                   return descriptor_ = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
                 }));
  }

  std::string temporary() const {
    return name_.empty() ? absl::StrCat(kOwnFiles, descriptor_) : name_;
  }

  absl::Status Flush() const {
    return Check(fsync(descriptor_) == 0 && (!mode_ || fchmod(descriptor_, *mode_) == 0));
  }

  absl::Status Commit() {
    const std::string unnamed = temporary();
    const auto link = [&](const char* name) {
      return linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW);
    };
    return Check((!name_.empty() || TakeName(link)) &&
                 std::rename(name_.c_str(), target_.c_str()) == 0);
  }

 private:
  static constexpr char kOwnFiles[] = "/proc/self/fd/";

  absl::Status Check(bool done) const {
    return done ? absl::OkStatus() : FileError(path_, "write");
  }

  // Tries names beside the target, until `create` finds one free.
  bool TakeName(absl::FunctionRef<int(const char*)> create) {
    static std::atomic<uint64_t> serial;
    do {
      const std::string name =
          target_.parent_path() / absl::StrCat(".tautomer-", getpid(), "-", serial++);
      if (create(name.c_str()) >= 0) name_ = name;
    } while (name_.empty() && errno == EEXIST);
    return !name_.empty();
  }

  std::string path_;
  std::filesystem::path target_;
  std::optional<mode_t> mode_;
  int descriptor_ = -1;
  // Empty while it has none.
  std::string name_;
};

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

DeferInterrupts::DeferInterrupts() {
  sigset_t interrupts;
  sigemptyset(&interrupts);
  for (int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) sigaddset(&interrupts, number);
  pthread_sigmask(SIG_BLOCK, &interrupts, &previous_);
}

DeferInterrupts::~DeferInterrupts() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

absl::Status ReplaceFiles(
    absl::Span<const std::string> paths,
    absl::FunctionRef<absl::Status(absl::Span<const std::string> temporaries)> write) {
  std::deque<Replacement> files;
  std::vector<std::string> temporaries;
  std::map<std::string, std::string> shown;
  for (const std::string& path : paths) {
    RETURN_IF_ERROR(files.emplace_back(path).Create());
    shown[temporaries.emplace_back(files.back().temporary())] = path;
  }
  if (const absl::Status status = write(temporaries); !status.ok()) {
    const absl::Status named(status.code(), absl::StrReplaceAll(status.message(), shown));
    return absl::StartsWith(named.message(), paths.back()) ? named : At(paths.back(), named);
  }
  for (const Replacement& file : files) RETURN_IF_ERROR(file.Flush());
  const DeferInterrupts defer;
  for (Replacement& file : files) RETURN_IF_ERROR(file.Commit());
  return absl::OkStatus();
}

absl::Status ReplaceFile(const std::string& path,
                         absl::FunctionRef<absl::Status(const std::string& temporary)> write) {
  return ReplaceFiles({path}, [&](absl::Span<const std::string> files) { return write(files[0]); });
}

absl::Status WriteFile(const std::string& path, absl::string_view bytes) {
  if (std::error_code ignored; std::filesystem::is_other(path, ignored)) {
    return WriteInPlace(path, bytes);
  }
  return ReplaceFile(path,
                     [&](const std::string& temporary) { return WriteInPlace(temporary, bytes); });
}

}  // namespace tautomer::internal

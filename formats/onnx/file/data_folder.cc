#include "formats/onnx/file/data_folder.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "ir/status.h"

namespace tautomer::internal::onnx {
namespace {

namespace fs = std::filesystem;

absl::Status Unreadable(const std::string& location, const std::error_code& error) {
  return {absl::ErrnoToStatusCode(error.value()),
          absl::StrCat("cannot read its external data `", location, "`: ", error.message())};
}

absl::StatusOr<MappedBytes> MapFile(const fs::path& path, const std::string& location) {
  const auto failure = [&] { return Unreadable(location, {errno, std::generic_category()}); };
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return failure();
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  struct stat status = {};
  if (fstat(descriptor, &status) != 0) return failure();
  if (!S_ISREG(status.st_mode)) {
    return Invalid("its external data `", location, "` is not a regular file");
  }
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return MappedBytes();
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) return failure();
  return MappedBytes{{static_cast<const std::byte*>(start), size},
                     std::shared_ptr<void>(start, [size](void* mapped) { munmap(mapped, size); })};
}

bool IsWithin(const fs::path& path, const fs::path& folder) {
  const fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

}  // namespace

void MappedBytes::CopyTo(std::ostream& stream) const {
  constexpr size_t kChunk = size_t{1} << 22;
  const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  for (size_t done = 0; done < bytes.size() && stream; done += kChunk) {
    const absl::Span<const std::byte> chunk = bytes.subspan(done, kChunk);
    stream.write(reinterpret_cast<const char*>(chunk.data()), std::ssize(chunk));
    const size_t excess = reinterpret_cast<uintptr_t>(chunk.data()) % page;
    madvise(const_cast<std::byte*>(chunk.data()) - excess, chunk.size() + excess, MADV_DONTNEED);
  }
}

DataFolder::DataFolder(const std::string& model_path) {
  std::error_code ignored;
  model_path_ = fs::absolute(model_path, ignored);
}

absl::StatusOr<fs::path> DataFolder::Resolve(const std::string& location) const {
  absl::Status outside =
      Invalid("its external data `", location, "` lies outside the model's folder");
  const fs::path relative = fs::path(location).lexically_normal();
  if (location.empty() || location.find('\0') != std::string::npos) {
    return Invalid("its external data has no valid location");
  }
  if (relative.is_absolute() || *relative.begin() == "..") return outside;
  std::error_code error;
  fs::path target = fs::canonical(model_path_.parent_path() / location, error);
  if (error) return Unreadable(location, error);
  // Download caches link both the model and its data into another folder.
  if (IsWithin(target, fs::canonical(model_path_.parent_path(), error)) ||
      IsWithin(target, fs::canonical(model_path_, error).parent_path())) {
    return target;
  }
  return outside;
}

absl::StatusOr<MappedBytes> DataFolder::Map(const std::string& location, uint64_t offset,
                                            std::optional<uint64_t> length) {
  if (!files_.contains(location)) {
    ASSIGN_OR_RETURN(const fs::path path, Resolve(location));
    ASSIGN_OR_RETURN(files_[location], MapFile(path, location));
  }
  const MappedBytes& file = files_.at(location);
  const uint64_t size = file.bytes.size();
  if (offset > size || length.value_or(0) > size - offset) {
    return Invalid("its external data `", location, "` has only ", size,
                   " bytes; the file may be truncated");
  }
  return MappedBytes{file.bytes.subspan(offset, length.value_or(size - offset)), file.mapping};
}

bool DataFolder::StillNeeds(const std::string& data_path, const std::string& model_path) const {
  std::error_code ignored;
  if (fs::equivalent(model_path, model_path_, ignored)) return false;
  return std::ranges::any_of(files_, [&](const auto& file) {
    return fs::equivalent(data_path, model_path_.parent_path() / file.first, ignored);
  });
}

}  // namespace tautomer::internal::onnx

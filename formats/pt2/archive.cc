#include "formats/pt2/archive.h"

#include <zip.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <deque>
#include <filesystem>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "ir/file.h"
#include "ir/status.h"

namespace tautomer::internal::pt2 {
namespace {

// An archive may expand to this many bytes, or to this many times its size.
constexpr uint64_t kAlwaysAllowedBytes = uint64_t{64} << 20;
constexpr uint64_t kMaxExpansion = 200;

// 1980-01-01, the first day that ZIP can name.
constexpr uint16_t kFixedDate = (1 << 5) | 1;

absl::Status OpeningError(const std::string& path, int code) {
  const absl::StatusOr<std::string> head = ReadFile(path, 4);
  if (!head.ok()) return head.status();
  if (code == ZIP_ER_NOZIP && *head != "PK\x03\x04") {
    return Invalid("this is no ZIP archive, as a .pt2 from torch.export.save is");
  }
  if (code == ZIP_ER_NOZIP) return Invalid("the archive is truncated: its directory is missing");
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  absl::Status status = Invalid("the archive is damaged: ", zip_error_strerror(&error));
  zip_error_fini(&error);
  return status;
}

// What libzip calls a source: it opens, reads and closes one new entry.
struct EntrySource {
  const NewEntry* entry;
  absl::Status* failure;
  ByteStream stream;

  template <typename T>
  bool Succeeded(const absl::StatusOr<T>& result) {
    failure->Update(result.status());
    return result.ok();
  }

  static zip_int64_t Serve(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    EntrySource& source = *static_cast<EntrySource*>(self);
    if (command == ZIP_SOURCE_OPEN) {
      absl::StatusOr<ByteStream> stream = source.entry->open();
      if (!source.Succeeded(stream)) return -1;
      source.stream = *std::move(stream);
    } else if (command == ZIP_SOURCE_READ) {
      const absl::StatusOr<size_t> count = source.stream({static_cast<char*>(data), length});
      return source.Succeeded(count) ? static_cast<zip_int64_t>(*count) : -1;
    } else if (command == ZIP_SOURCE_CLOSE) {
      source.stream = nullptr;
    } else if (command == ZIP_SOURCE_STAT) {
      auto* stat = static_cast<zip_stat_t*>(data);
      stat->size = source.entry->size;
      stat->valid |= ZIP_STAT_SIZE;
    } else if (command == ZIP_SOURCE_ERROR) {
      zip_error_t error;
      zip_error_init_with_code(&error, ZIP_ER_READ);
      return zip_error_to_data(&error, data, length);
    } else if (command == ZIP_SOURCE_SUPPORTS) {
      return ZIP_SOURCE_SUPPORTS_READABLE;
    }
    return 0;
  }
};

// An empty archive that is written to `file`. Given a path, libzip would write a file beside it.
zip_int64_t ServeFile(void* file, void* data, zip_uint64_t length, zip_source_cmd_t command) {
  auto* stream = static_cast<std::FILE*>(file);
  switch (command) {
    case ZIP_SOURCE_WRITE:
      return std::fwrite(data, 1, length, stream) == length ? static_cast<zip_int64_t>(length) : -1;
    case ZIP_SOURCE_SEEK_WRITE: {
      const auto* seek = static_cast<const zip_source_args_seek_t*>(data);
      return fseeko(stream, seek->offset, seek->whence);
    }
    case ZIP_SOURCE_TELL_WRITE:
      return ftello(stream);
    case ZIP_SOURCE_COMMIT_WRITE:
      return std::fflush(stream);
    case ZIP_SOURCE_ERROR: {
      zip_error_t error;
      zip_error_init_with_code(&error, ZIP_ER_WRITE);
      return zip_error_to_data(&error, data, length);
    }
    case ZIP_SOURCE_SUPPORTS:
      return ZIP_SOURCE_SUPPORTS_WRITABLE;
    default:
      return 0;
  }
}

bool AddEntry(zip_t* archive, EntrySource& entry) {
  zip_source_t* source = zip_source_function(archive, EntrySource::Serve, &entry);
  if (source == nullptr) return false;
  const zip_int64_t index =
      zip_file_add(archive, entry.entry->name.c_str(), source, ZIP_FL_ENC_GUESS);
  if (index < 0) zip_source_free(source);
  return index >= 0 && zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
         zip_file_set_dostime(archive, index, 0, kFixedDate, 0) == 0;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Archive>> Archive::Open(const std::string& path) {
  int code = 0;
  zip_t* handle = zip_open(path.c_str(), ZIP_RDONLY, &code);
  if (handle == nullptr) return OpeningError(path, code);
  auto archive = std::make_shared<Archive>(handle);

  std::error_code unknown;
  const uint64_t file_size = std::filesystem::file_size(path, unknown);
  const uint64_t limit = std::max(kAlwaysAllowedBytes, unknown ? 0 : kMaxExpansion * file_size);
  uint64_t total = 0;
  for (zip_int64_t index = 0; index < zip_get_num_entries(handle, 0); ++index) {
    zip_stat_t stat;
    if (zip_stat_index(handle, index, 0, &stat) != 0)
      return Invalid("the archive is damaged: ", zip_strerror(handle));
    if (stat.size > limit - total) {
      return Invalid("the archive expands to more than ", limit,
                     " bytes, the limit for its size; store it without compression");
    }
    total += stat.size;
    // Some Windows tools write their own separator.
    std::string name = absl::StrReplaceAll(stat.name, {{"\\", "/"}});
    if (absl::EndsWith(name, "/")) continue;
    if (!archive->by_name_.emplace(name, archive->entries_.size()).second) {
      return Invalid("the archive has two entries named ", name);
    }
    archive->entries_.push_back({std::move(name), stat.index, stat.size});
  }
  return archive;
}

Archive::~Archive() { zip_discard(handle_); }

const Archive::Entry* Archive::Find(const std::string& name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : &entries_[found->second];
}

absl::StatusOr<ByteStream> Archive::Stream(const Entry& entry) const {
  const auto close = [this](zip_file_t* file) {
    const std::scoped_lock lock(mutex_);
    zip_fclose(file);
  };
  const std::scoped_lock lock(mutex_);
  zip_file_t* opened = zip_fopen_index(handle_, entry.index, 0);
  if (opened == nullptr) return Invalid("cannot read ", entry.name, ": ", zip_strerror(handle_));
  return [this, &entry, file = std::shared_ptr<zip_file_t>(opened, close),
          left = entry.size](absl::Span<char> buffer) mutable -> absl::StatusOr<size_t> {
    const std::scoped_lock reading(mutex_);
    const zip_int64_t count = zip_fread(file.get(), buffer.data(), buffer.size());
    if (count < 0)
      return absl::DataLossError(
          absl::StrCat(entry.name, " is damaged: ", zip_file_strerror(file.get())));
    if (std::cmp_greater(count, left) || (count == 0 && left > 0)) {
      return absl::DataLossError(absl::StrCat(
          entry.name, " is damaged: it does not have the size that the archive states"));
    }
    left -= count;
    return count;
  };
}

absl::Status Archive::Read(const Entry& entry, absl::Span<char> bytes) const {
  ASSIGN_OR_RETURN(ByteStream stream, Stream(entry));
  while (!bytes.empty()) {
    ASSIGN_OR_RETURN(const size_t count, stream(bytes));
    bytes.remove_prefix(count);
  }
  // The checksum is compared at the end.
  char beyond = 0;
  return stream({&beyond, 1}).status();
}

ByteStream StreamOf(absl::string_view bytes, std::shared_ptr<const void> owner) {
  return
      [bytes, owner = std::move(owner)](absl::Span<char> buffer) mutable -> absl::StatusOr<size_t> {
        const size_t count = bytes.copy(buffer.data(), buffer.size());
        bytes.remove_prefix(count);
        return count;
      };
}

absl::Status WriteArchive(const std::string& path, absl::Span<const NewEntry> entries) {
  return ReplaceFile(path, [&](const std::string& temporary) -> absl::Status {
    absl::Status failure;
    std::deque<EntrySource> sources;
    std::FILE* file = std::fopen(temporary.c_str(), "wbe");
    if (file == nullptr) return absl::ErrnoToStatus(errno, "cannot write");
    const absl::Cleanup close = [file] { std::fclose(file); };
    zip_source_t* sink = zip_source_function_create(ServeFile, file, nullptr);
    zip_t* archive = zip_open_from_source(sink, ZIP_TRUNCATE, nullptr);
    if (archive == nullptr) {
      zip_source_free(sink);
      return absl::UnavailableError("cannot create an archive there");
    }
    const auto add = [&](const NewEntry& entry) {
      return AddEntry(archive, sources.emplace_back(EntrySource{&entry, &failure}));
    };
    if (std::ranges::all_of(entries, add) && zip_close(archive) == 0) return absl::OkStatus();
    failure.Update(
        absl::UnavailableError(absl::StrCat("cannot write the archive: ", zip_strerror(archive))));
    zip_discard(archive);
    return failure;
  });
}

}  // namespace tautomer::internal::pt2

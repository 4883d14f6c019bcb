// ZIP archives, read on demand and written as streams.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"

struct zip;

namespace tautomer::internal::pt2 {

// Fills the front of the buffer with an entry's next bytes, and gives their number; 0 at the end.
using ByteStream = std::function<absl::StatusOr<size_t>(absl::Span<char>)>;

// Safe to use from several threads.
class Archive {
 public:
  struct Entry {
    std::string name;
    uint64_t index;
    uint64_t size;
  };

  // Refuses an archive that would expand out of all proportion to its size.
  static absl::StatusOr<std::shared_ptr<const Archive>> Open(const std::string& path);

  explicit Archive(zip* handle) : handle_(handle) {}
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;
  ~Archive();

  // The files, in the archive's order.
  absl::Span<const Entry> entries() const { return entries_; }
  const Entry* Find(const std::string& name) const;

  // The stream checks the entry's size and checksum, and must not outlive the archive.
  absl::StatusOr<ByteStream> Stream(const Entry& entry) const;
  // `bytes` must have the entry's size.
  absl::Status Read(const Entry& entry, absl::Span<char> bytes) const;

 private:
  zip* handle_;
  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
  std::map<std::string, size_t> by_name_;
};

struct NewEntry {
  std::string name;
  uint64_t size;
  // Called when the entry's turn comes. The stream is dropped before the next is opened.
  std::function<absl::StatusOr<ByteStream>()> open;
};

// A stream of `bytes`, which `owner` keeps alive.
ByteStream StreamOf(absl::string_view bytes, std::shared_ptr<const void> owner);

// Without compression, and with the same bytes whenever and wherever it runs.
absl::Status WriteArchive(const std::string& path, absl::Span<const NewEntry> entries);

}  // namespace tautomer::internal::pt2

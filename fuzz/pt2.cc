// The input is the entries of a .pt2 archive, each as "\n@@<name>\n<bytes>". They are zipped here,
// since hardly any change to a ZIP file would get past its checksums.
#include "formats/pt2/pt2.h"

#include <unistd.h>

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "exercise.h"
#include "formats/pt2/archive.h"

namespace tautomer::fuzz {

namespace pt2 = internal::pt2;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::vector<pt2::NewEntry> entries;
  for (absl::string_view entry : absl::StrSplit(AsText(data, size), "\n@@", absl::SkipEmpty())) {
    const std::pair<std::string, absl::string_view> parts =
        absl::StrSplit(entry, absl::MaxSplits('\n', 1));
    entries.push_back({parts.first, parts.second.size(),
                       [bytes = parts.second] { return pt2::StreamOf(bytes, nullptr); }});
  }
  const std::string path =
      std::filesystem::temp_directory_path() / absl::StrCat("tautomer-fuzz-", getpid(), ".pt2");
  const absl::Cleanup remove = [&] { std::filesystem::remove(path); };
  if (!pt2::WriteArchive(path, entries).ok()) return -1;
  const absl::StatusOr<Graph> graph = pt2::Read(path);
  const std::optional<Graph> optimized = graph.ok() ? Exercise(*graph, size) : std::nullopt;
  if (optimized && pt2::Write(*optimized, path).ok()) Require(pt2::Read(path).status());
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  return MutateWords(data, size, max_size, seed);
}

}  // namespace tautomer::fuzz

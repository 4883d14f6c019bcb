// The files of external data beside a model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <ostream>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace tautomer::internal::onnx {

// A range of a file that is mapped into memory. Nothing is read before it is touched.
struct MappedBytes {
  absl::Span<const std::byte> bytes;
  std::shared_ptr<const void> mapping;

  // Holds no more than a few megabytes in memory at a time.
  void CopyTo(std::ostream& stream) const;
};

class DataFolder {
 public:
  explicit DataFolder(const std::string& model_path);

  // Refuses a location that leads out of the folder. Without a length, the range runs to the end.
  absl::StatusOr<MappedBytes> Map(const std::string& location, uint64_t offset,
                                  std::optional<uint64_t> length);

  // Whether no file has been mapped.
  bool empty() const { return files_.empty(); }
  // Whether replacing `data_path` would harm the model, unless that is replaced at `model_path`
  // too.
  bool StillNeeds(const std::string& data_path, const std::string& model_path) const;

 private:
  absl::StatusOr<std::filesystem::path> Resolve(const std::string& location) const;

  std::filesystem::path model_path_;
  // By location.
  std::map<std::string, MappedBytes> files_;
};

}  // namespace tautomer::internal::onnx

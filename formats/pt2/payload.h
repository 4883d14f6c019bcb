// The data of a weight: raw elements in an archive's entry, under any strides.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "formats/aten/program.h"
#include "formats/pt2/archive.h"

namespace tautomer::internal::pt2 {

// Reads nothing until it is called. Fails if the entry is too short for `value`.
absl::StatusOr<std::shared_ptr<const TensorLoader>> MakeLoader(
    std::shared_ptr<const Archive> archive, const Archive::Entry& entry, const aten::Value& value);

// An entry with the data of a new, contiguous constant.
NewEntry EntryOfConstant(std::string name, const aten::Input& constant);

}  // namespace tautomer::internal::pt2

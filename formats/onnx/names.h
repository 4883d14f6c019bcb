// Names that are handed out once each.
#pragma once

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace tautomer::internal::onnx {

class Names {
 public:
  // Whether `name` was still free.
  bool Take(absl::string_view name) { return suffixes_.try_emplace(name, 0).second; }

  // `stem` if it is free, and else `stem` with a number.
  std::string Fresh(absl::string_view stem) {
    std::string name(stem);
    while (!Take(name)) name = absl::StrCat(stem, "_", ++suffixes_[stem]);
    return name;
  }

 private:
  // For each name that is taken, the last number that was tried after it.
  absl::flat_hash_map<std::string, int> suffixes_;
};

}  // namespace tautomer::internal::onnx

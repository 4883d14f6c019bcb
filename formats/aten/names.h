// The names in a written program.
#pragma once

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace tautomer::internal::aten {

class Names {
 public:
  // Whether `name` was free.
  bool Claim(absl::string_view name) { return taken_.emplace(name).second; }

  // A Python identifier that starts like `stem`.
  std::string Fresh(absl::string_view stem) {
    std::string base(stem);
    for (char& letter : base) letter = absl::ascii_isalnum(letter) ? letter : '_';
    int& count = counts_[base];
    while (true) {
      if (std::string name = absl::StrCat(base, "_", ++count); Claim(name)) return name;
    }
  }

 private:
  absl::flat_hash_set<std::string> taken_;
  absl::flat_hash_map<std::string, int> counts_;
};

}  // namespace tautomer::internal::aten

// Names for the values of a lowered graph. A value keeps the name of one that equalled it before.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "rewrites/lift.h"

namespace tautomer::internal {

class Names {
 public:
  // Fresh names are those of neither the lifted graph nor `ancestor`.
  Names(const Rewriter& rewriter, const Lifted& lifted, const Graph& ancestor);

  bool IsFree(ValueId value) const { return !taken_[Index(value)]; }
  const std::string& Take(ValueId value);

  // A free value of that class and shape that is no output, and whose node applies `op`.
  std::optional<ValueId> Namesake(ClassId id, const Shape& shape, absl::string_view op) const;

  std::string Fresh(absl::string_view stem);

 private:
  const Graph& graph_;
  const Graph& ancestor_;
  std::vector<bool> taken_;
  absl::flat_hash_map<ClassId, std::vector<ValueId>> by_class_;
  absl::flat_hash_map<std::string, int> counters_;
  absl::flat_hash_set<std::string> made_;
};

}  // namespace tautomer::internal

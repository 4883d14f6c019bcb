// Which rules a round's choices rest on.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "tautomer/egraph/id.h"

namespace tautomer::internal {

// A log of what each rule did to the e-graph. Rule names are literals.
class Trace {
 public:
  // `rule` made every e-node below `id_limit` that has no maker yet. Lifting has the empty name.
  void RecordNodes(size_t id_limit, absl::string_view rule) { makers_.resize(id_limit, rule); }
  void RecordMerge(egraph::ClassId kept, egraph::ClassId absorbed, absl::string_view rule);

  absl::string_view Maker(egraph::NodeId node) const { return makers_[Index(node)]; }
  // The rule that brought two e-nodes into one class. Empty if congruence alone did.
  absl::string_view Joiner(egraph::NodeId a, egraph::NodeId b) const;

 private:
  struct Merge {
    uint32_t kept;
    uint32_t time;
    absl::string_view rule;
  };

  std::vector<absl::string_view> makers_;
  // By the class that was absorbed.
  absl::flat_hash_map<uint32_t, Merge> merges_;
};

}  // namespace tautomer::internal

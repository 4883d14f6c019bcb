#include "rewrites/trace.h"

#include <utility>

namespace tautomer::internal {

void Trace::RecordMerge(egraph::ClassId kept, egraph::ClassId absorbed, absl::string_view rule) {
  merges_.emplace(Index(absorbed), Merge{Index(kept), static_cast<uint32_t>(merges_.size()), rule});
}

// An e-node starts in the class of its own index. From there both follow the merges, in the order
// in which they happened, until they meet.
absl::string_view Trace::Joiner(egraph::NodeId a, egraph::NodeId b) const {
  absl::string_view rule;
  for (uint32_t x = Index(a), y = Index(b); x != y;) {
    auto next = merges_.find(x);
    if (const auto other = merges_.find(y);
        next == merges_.end() ||
        (other != merges_.end() && other->second.time < next->second.time)) {
      std::swap(x, y);
      next = other;
    }
    if (next == merges_.end()) break;
    x = next->second.kept;
    rule = next->second.rule;
  }
  return rule;
}

}  // namespace tautomer::internal

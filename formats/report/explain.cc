#include "tautomer/explain.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "formats/report/display.h"

namespace tautomer {
namespace {

using internal::Abbreviated;
using internal::Printable;

// A longer name pushes its own line out, and not the whole column.
constexpr size_t kMaxColumnWidth = 32;

template <typename Overhead>
std::string OverheadTable(absl::string_view heading, const std::vector<Overhead>& nodes,
                          const auto& why) {
  if (nodes.empty()) return absl::StrCat(heading, ": no overhead.\n");
  double bytes = 0;
  int name_width = 0;
  int op_width = 0;
  for (const Overhead& node : nodes) {
    bytes += static_cast<double>(node.bytes);
    name_width = std::max<int>(name_width, std::min(node.name.size(), kMaxColumnWidth));
    op_width = std::max<int>(op_width, std::min(node.op.size(), kMaxColumnWidth));
  }
  std::string text = absl::StrFormat("%s: %d %s, %s bytes\n", heading, nodes.size(),
                                     nodes.size() == 1 ? "node" : "nodes", Abbreviated(bytes));
  for (const Overhead& node : nodes) {
    absl::StrAppendFormat(&text, "%7s  %-*s  %-*s  %s\n",
                          Abbreviated(static_cast<double>(node.bytes)), name_width,
                          Printable(node.name), op_width, Printable(node.op), Printable(why(node)));
  }
  return text;
}

}  // namespace

std::string Explain(const Report& report) {
  const auto rules = [](const RemovedNode& node) { return absl::StrJoin(node.rules, ", "); };
  const auto reason = [&](const RemainingNode& node) {
    const auto source = report.sources.find(node.name);
    if (source == report.sources.end()) return node.reason;
    return absl::StrCat("(from `", source->second, "`) ", node.reason);
  };
  std::string applied = report.applied.empty() ? "" : "Rules, with the nodes that each changed:\n";
  for (const auto& [rule, nodes] : report.applied) {
    absl::StrAppendFormat(&applied, "%7d  %s\n", nodes, Printable(rule));
  }
  return absl::StrCat(OverheadTable("Removed", report.removed, rules), "\n",
                      OverheadTable("Left", report.remaining, reason), applied.empty() ? "" : "\n",
                      applied);
}

}  // namespace tautomer

#include "tautomer/explain.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "formats/report/display.h"

namespace tautomer {
namespace {

using internal::Abbreviated;
using internal::Printable;
using internal::WithUnit;

// A longer name pushes its own line out, and not the whole column.
constexpr size_t kMaxColumnWidth = 32;
// The JSON report has them all.
constexpr size_t kMostGroups = 12;
constexpr int kStripWidth = 72;
constexpr double kLeastSaving = 0.005;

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

std::string DearestTable(const Report& report) {
  if (report.dearest.empty()) return "";
  const auto listed = absl::MakeSpan(report.dearest).subspan(0, kMostGroups);
  int op_width = 0;
  for (const NodeGroup& group : listed)
    op_width = std::max<int>(op_width, std::min(group.op.size(), kMaxColumnWidth));
  std::string text = absl::StrFormat(
      "Where the time goes, by the %s profile: %s, from %s\n", Printable(report.backend),
      WithUnit(report.cost_after, report.unit), WithUnit(report.cost_before, report.unit));
  for (const NodeGroup& group : listed) {
    absl::StrAppendFormat(&text, "%4.0f%%  %12s  %4d %-*s  %s",
                          100 * group.cost / report.cost_after, WithUnit(group.cost, report.unit),
                          group.count, op_width, Printable(group.op), Printable(group.module));
    absl::StripTrailingAsciiWhitespace(&text);
    text += "\n";
    if (group.reason.empty()) continue;
    absl::StrAppend(&text, "         not delegated: ", Printable(group.reason),
                    group.advice.empty() ? "" : "; ", group.advice, "\n");
  }
  return text + "\n";
}

// One character for each equal share of the dearer graph's cost.
std::string Strip(const std::vector<Stretch>& stretches, double whole) {
  std::string text;
  double cost = 0;
  for (const Stretch& stretch : stretches) {
    cost += stretch.cost;
    text.resize(std::lround(kStripWidth * cost / whole), stretch.delegated ? '#' : '.');
  }
  const auto count = std::ranges::count(stretches, true, &Stretch::delegated);
  return absl::StrFormat("%-*s  %d delegated\n", kStripWidth, text, count);
}

std::string Strips(const Report& report) {
  const double whole = std::max(report.cost_before, report.cost_after);
  if (whole <= 0 || std::max(report.stretches_before.size(), report.stretches_after.size()) < 2)
    return "";
  return absl::StrCat("Stretches of nodes, delegated (#) and not (.), as long as they take:\n",
                      "  before  ", Strip(report.stretches_before, whole), "  after   ",
                      Strip(report.stretches_after, whole), "\n");
}

std::string BoundarySavings(const Report& report) {
  std::string text;
  const auto add = [&](const char* side, const Port& port, const char* form, double cost) {
    if (cost <= 0 || cost < kLeastSaving * report.cost_after) return;
    absl::StrAppendFormat(&text, "The %s `%s` as %s would save %s, or %.0f%%.\n", side,
                          Printable(port.name), form, WithUnit(cost, report.unit),
                          100 * cost / report.cost_after);
  };
  for (const auto& [side, ports] :
       {std::pair("input", &report.inputs), {"output", &report.outputs}}) {
    for (const Port& port : *ports) {
      add(side, port, "nhwc", port.nhwc_saves);
      add(side, port, "the model's integer codes", port.codes_save);
    }
  }
  return text.empty() ? "" : text + "\n";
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
  return absl::StrCat(DearestTable(report), Strips(report), BoundarySavings(report),
                      OverheadTable("Removed", report.removed, rules), "\n",
                      OverheadTable("Left", report.remaining, reason), applied.empty() ? "" : "\n",
                      applied);
}

}  // namespace tautomer

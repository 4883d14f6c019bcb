#include "cli/summary.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "formats/report/display.h"

namespace tautomer::cli {
namespace {

using internal::Abbreviated;
using internal::Printable;

// Longer lists are cut short; the JSON report has them in full.
constexpr size_t kMaxListed = 5;

struct BeforeAndAfter {
  OperatorTotals before;
  OperatorTotals after;
};

void Accumulate(OperatorTotals& sum, const OperatorTotals& totals) {
  sum.count += totals.count;
  sum.cost += totals.cost;
  sum.overhead_bytes += totals.overhead_bytes;
}

std::string TableRow(int name_width, const std::string& name, const BeforeAndAfter& row) {
  return absl::StrFormat("%-*s %7d %7d   %7s %7s   %7s %7s\n", name_width, name, row.before.count,
                         row.after.count,
                         Abbreviated(static_cast<double>(row.before.overhead_bytes)),
                         Abbreviated(static_cast<double>(row.after.overhead_bytes)),
                         Abbreviated(row.before.cost), Abbreviated(row.after.cost));
}

std::string OperatorTable(const Report& report) {
  std::map<std::string, BeforeAndAfter> rows;
  for (const auto& [op, totals] : report.before) rows[Printable(op)].before = totals;
  for (const auto& [op, totals] : report.after) rows[Printable(op)].after = totals;
  BeforeAndAfter total;
  for (const auto& [op, row] : rows) {
    Accumulate(total.before, row.before);
    Accumulate(total.after, row.after);
  }
  total.before.cost = report.cost_before;
  total.after.cost = report.cost_after;
  std::erase_if(rows, [](const auto& entry) {
    const auto& [before, after] = entry.second;
    return before.count == after.count && before.overhead_bytes == 0 && after.overhead_bytes == 0;
  });
  constexpr absl::string_view kTotal = "whole graph";
  int width = kTotal.size();
  for (const auto& [op, row] : rows) width = std::max<int>(width, op.size());
  const std::string cost = report.unit.empty() ? "cost" : "cost, " + Printable(report.unit);
  std::string table = absl::StrFormat("%-*s %15s   %15s   %15s\n%-*s", width, "", "nodes",
                                      "overhead bytes", cost, width, "operator");
  table += "  before   after    before   after    before   after\n";
  for (const auto& [op, row] : rows) table += TableRow(width, op, row);
  return table + TableRow(width, std::string(kTotal), total);
}

std::string Outcome(const Report& report, bool saw_all) {
  const double gain = report.cost_before - report.cost_after;
  const std::string change =
      gain == 0 || report.cost_before == 0
          ? absl::StrCat("is ", internal::WithUnit(report.cost_after, report.unit))
          : absl::StrFormat("%s by %.3g%%", gain > 0 ? "fell" : "rose",
                            100 * std::abs(gain) / report.cost_before);
  std::string line = absl::StrFormat("The cost on %s %s in %.2f s, %s", Printable(report.backend),
                                     change, report.seconds,
                                     !report.proven_optimal ? "not proven optimal"
                                     : saw_all              ? "proven optimal"
                                               : "proven optimal around the opaque nodes");
  if (report.stop_reason != "saturated") {
    absl::StrAppend(&line, "; the search hit its ",
                    absl::StrReplaceAll(report.stop_reason, {{"_", " "}}));
  }
  if (report.layout_cap_hit) line += "; some value had more layouts than --max-layouts";
  return line + ".\n";
}

std::string ListOf(absl::string_view label, const auto& items, const auto& describe) {
  std::string text;
  for (size_t i = 0; i < std::min(items.size(), kMaxListed); ++i) {
    absl::StrAppend(&text, label, ": ", Printable(describe(items[i])), "\n");
  }
  if (items.size() <= kMaxListed) return text;
  return absl::StrCat(text, label, ": ", items.size() - kMaxListed, " more; see --report\n");
}

std::string CensusLines(const Census& census) {
  int64_t opaque = 0;
  for (const OpaqueNodes& nodes : census.opaque) opaque += nodes.count;
  const std::string counts = absl::StrFormat("The file's nodes went from %d to %d.",
                                             census.nodes_before, census.nodes_after);
  if (opaque == 0) return counts + " None was opaque.\n";
  const auto describe = [](const OpaqueNodes& nodes) {
    return absl::StrCat(nodes.count, " ", nodes.op, ", as ", nodes.reason);
  };
  return absl::StrFormat("%s Of its %d operations, %d (%.1f%%) %s opaque.\n%s", counts,
                         census.operations, opaque,
                         100.0 * static_cast<double>(opaque) /
                             static_cast<double>(std::max(census.operations, opaque)),
                         opaque == 1 ? "was" : "were", ListOf("Opaque", census.opaque, describe));
}

}  // namespace

std::string Summarize(const Report& report, const std::optional<Census>& census) {
  const auto unsupported = [](const UnsupportedNode& node) {
    return absl::StrCat("`", node.name, "` (", node.op, "): ", node.reason);
  };
  const auto lossy = [](const LossyRewrite& rewrite) {
    return absl::StrCat(rewrite.rule, " at `", rewrite.node, "`: ", rewrite.error_bound);
  };
  const auto repair = [](const Repair& each) {
    return absl::StrCat("`", each.node, "`, as ", each.reason);
  };
  const auto grown = [](const std::pair<std::string, int64_t>& each) {
    return absl::StrCat(each.second, " more bytes of constants buy ", each.first);
  };
  const std::vector<std::pair<std::string, int64_t>> growth(report.grown.begin(),
                                                            report.grown.end());
  return absl::StrCat(
      OperatorTable(report), "\n", Outcome(report, !census || census->opaque.empty()),
      census ? CensusLines(*census) : "", ListOf("Unsupported", report.unsupported, unsupported),
      ListOf("Repaired", report.repairs, repair), ListOf("Lossy", report.lossy, lossy),
      ListOf("Grown", growth, grown));
}

std::string SummarizePorts(const Report& report) {
  const auto describe = [](const Port& port) {
    std::string text = absl::StrCat("`", port.name, "` ", port.type);
    if (port.scale == 0) return text;
    return absl::StrFormat("%s, with scale %.9g and zero point %d", text, port.scale,
                           port.zero_point);
  };
  return ListOf("Input", report.inputs, describe) + ListOf("Output", report.outputs, describe);
}

std::string Summarize(const Verification& verification) {
  const std::string sets =
      absl::StrCat(verification.trials, verification.trials == 1 ? " set" : " sets", " of inputs");
  std::string text = "Not verified.\n";
  if (verification.identical()) {
    text = absl::StrCat("Verified: the same bits on ", sets, ".\n");
  } else if (verification.held_to_float64 && verification.difference.empty()) {
    text = absl::StrFormat(
        "Verified against float64 on %s, as rounding rules were used: the error is %.3g, and was "
        "%.3g.\n",
        sets, verification.changed_float64_error, verification.original_float64_error);
  } else if (verification.trials > 0) {
    text =
        absl::StrFormat("Verified: the largest error on %s is %g.\n", sets, verification.max_error);
  }
  return text + ListOf("Not checked", verification.unchecked, std::identity());
}

}  // namespace tautomer::cli

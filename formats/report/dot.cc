#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "formats/report/display.h"
#include "formats/report/listing.h"
#include "ir/operators.h"
#include "tautomer/explain.h"

namespace tautomer {
namespace {

constexpr char kDotPreamble[] =
    "digraph {\n"
    "  compound=true\n"
    "  node [shape=box, style=\"rounded,filled\", fillcolor=white, fontname=sans, fontsize=10]\n";
constexpr char kShaded[] = ", fillcolor=\"#ffe2b8\"";

// Graphviz reads both escapes and HTML entities in a quoted label.
std::string DotText(absl::string_view printable) {
  return absl::StrReplaceAll(printable, {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}});
}

}  // namespace

std::string ToDot(const Graph& graph) {
  std::string dot = kDotPreamble;
  const std::vector<internal::ListedLine> lines = internal::ListLines(graph);
  for (size_t i = 0; i < lines.size(); ++i) {
    const internal::ListedLine& line = lines[i];
    std::string label = DotText(line.name.empty() ? line.op : line.name + " = " + line.op);
    for (const std::string& part : {line.attributes, line.type}) {
      if (!part.empty()) absl::StrAppend(&label, "\\n", DotText(part));
    }
    const bool overhead = internal::HasTrait(line.op, internal::kOverhead);
    absl::StrAppend(&dot, "  n", i, " [label=\"", label, "\"", overhead ? kShaded : "", "]\n");
    for (int source : line.sources) absl::StrAppend(&dot, "  n", source, " -> n", i, "\n");
  }
  return dot + "}\n";
}

std::string ToDot(absl::Span<const DrawnENode> egraph) {
  std::map<uint32_t, std::vector<size_t>> classes;
  for (size_t i = 0; i < egraph.size(); ++i) classes[egraph[i].eclass].push_back(i);
  std::string dot = kDotPreamble;
  for (const auto& [eclass, members] : classes) {
    absl::StrAppend(&dot, "  subgraph cluster_", eclass, " {\n    style=dashed\n");
    for (size_t i : members) {
      absl::StrAppend(&dot, "    n", i, " [label=\"", DotText(internal::Printable(egraph[i].label)),
                      "\"", egraph[i].chosen ? kShaded : "", "]\n");
    }
    dot += "  }\n";
  }
  for (size_t i = 0; i < egraph.size(); ++i) {
    for (uint32_t operand : egraph[i].operands) {
      const auto found = classes.find(operand);
      if (found == classes.end()) continue;
      // An edge starts at the border of its class, which Graphviz cannot do for one that stays
      // inside.
      absl::StrAppend(&dot, "  n", found->second.front(), " -> n", i);
      if (operand != egraph[i].eclass) absl::StrAppend(&dot, " [ltail=cluster_", operand, "]");
      dot += "\n";
    }
  }
  return dot + "}\n";
}

}  // namespace tautomer

// What Optimize did, for people to read. Names from a model stay plain text in every form.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "tautomer/graph.h"
#include "tautomer/report.h"

namespace tautomer {

// A line for each overhead node that was removed, with the rules that did it, and for each that is
// left, with what holds it there.
std::string Explain(const Report& report);

// One self-contained page: the cost by operator, the explanations, and both graphs side by side.
std::string ToHtml(const Graph& before, const Graph& after, const Report& report,
                   absl::string_view title);

// For Graphviz. Nodes that only move or convert data are shaded.
std::string ToDot(const Graph& graph);
// For Graphviz, from Report::egraph. Each e-class is a box, and the chosen nodes are shaded.
std::string ToDot(absl::Span<const DrawnENode> egraph);

}  // namespace tautomer

// Puts the data into page/page.html, whose script draws it.
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "formats/report/display.h"
#include "formats/report/listing.h"
#include "tautomer/explain.h"
#include "tautomer/report_json.h"

namespace tautomer {
namespace {

constexpr char kPage[] =
#include "page.inc"
    ;

// By LineChange.
constexpr const char* kChangeNames[] = {"same", "changed", "removed", "added"};

nlohmann::ordered_json LinesJson(const std::vector<internal::ListedLine>& lines) {
  auto json = nlohmann::ordered_json::array();
  for (const internal::ListedLine& line : lines) {
    json.push_back({{"name", line.name},
                    {"op", line.op},
                    {"operands", line.operands},
                    {"attributes", line.attributes},
                    {"type", line.type},
                    {"sources", line.sources}});
  }
  return json;
}

}  // namespace

std::string ToHtml(const Graph& before, const Graph& after, const Report& report,
                   absl::string_view title) {
  const std::vector<internal::ListedLine> left = internal::ListLines(before);
  const std::vector<internal::ListedLine> right = internal::ListLines(after);
  auto rows = nlohmann::ordered_json::array();
  for (const internal::ComparedRow& row : internal::CompareLines(left, right, report.sources)) {
    rows.push_back({{"lines", {row.before, row.after}},
                    {"change", kChangeNames[static_cast<int>(row.change)]}});
  }
  const nlohmann::ordered_json graphs = {{"title", internal::Printable(title)},
                                         {"sides", {LinesJson(left), LinesJson(right)}},
                                         {"rows", std::move(rows)}};
  const std::string data = absl::StrCat("[", ToJson(report), ",", graphs.dump(), "]");
  // Without a `<`, nothing in the data can end its element.
  return absl::StrReplaceAll(kPage, {{"{{data}}", absl::StrReplaceAll(data, {{"<", "\\u003c"}})}});
}

}  // namespace tautomer

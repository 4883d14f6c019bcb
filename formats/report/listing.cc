#include "formats/report/listing.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "formats/report/display.h"
#include "ir/shape.h"
#include "ir/text/literals.h"

namespace tautomer::internal {
namespace {

// In characters. Some attributes hold a whole subgraph or table.
constexpr int kMaxShownLength = 300;

std::string Shown(absl::string_view text) {
  std::string shown = Printable(text);
  int length = 0;
  const auto cut = std::ranges::find_if(
      shown, [&](char byte) { return (byte & 0xc0) != 0x80 && ++length > kMaxShownLength; });
  if (cut != shown.end()) shown.replace(cut, shown.end(), "...");
  return shown;
}

std::string ShownTypes(const Graph& graph, absl::Span<const ValueId> values) {
  return Shown(absl::StrJoin(values, ", ", [&](std::string* text, ValueId id) {
    const Type& type = graph.type(id);
    absl::StrAppend(text, ToString(type.dtype));
    if (type.dtype != DType::kUnknown) *text += Describe(type.shape, graph.symbols());
  }));
}

// For each line after, the line before that it stands for, or -1.
std::vector<int> MatchLines(const std::vector<ListedLine>& before,
                            const std::vector<ListedLine>& after,
                            const std::map<std::string, std::string>& renamed) {
  // By operator and name, which outputs and nodes without results lack. The first is at the back.
  absl::flat_hash_map<std::pair<absl::string_view, absl::string_view>, std::vector<int>> waiting;
  for (int i = std::ssize(before) - 1; i >= 0; --i)
    waiting[{before[i].op, before[i].name}].push_back(i);
  std::vector<int> matches(after.size(), -1);
  const auto match = [&](size_t line, absl::string_view name) {
    const auto found = waiting.find({after[line].op, name});
    if (matches[line] != -1 || found == waiting.end() || found->second.empty()) return;
    matches[line] = found->second.back();
    found->second.pop_back();
  };
  for (size_t i = 0; i < after.size(); ++i) match(i, after[i].name);
  for (size_t i = 0; i < after.size(); ++i) {
    if (const auto found = renamed.find(after[i].name); found != renamed.end())
      match(i, found->second);
  }
  return matches;
}

// Marks a longest increasing subsequence of the entries that are not -1.
std::vector<bool> InOrder(const std::vector<int>& matches) {
  std::vector<int> ends;
  std::vector<int> previous(matches.size(), -1);
  for (int i = 0; i < std::ssize(matches); ++i) {
    if (matches[i] == -1) continue;
    const auto end =
        std::ranges::lower_bound(ends, matches[i], {}, [&](int j) { return matches[j]; });
    if (end != ends.begin()) previous[i] = *(end - 1);
    (end == ends.end() ? ends.emplace_back() : *end) = i;
  }
  std::vector<bool> marked(matches.size());
  for (int i = ends.empty() ? -1 : ends.back(); i != -1; i = previous[i]) marked[i] = true;
  return marked;
}

}  // namespace

std::vector<ListedLine> ListLines(const Graph& graph) {
  std::vector<ListedLine> lines;
  std::vector<int> line_of(graph.values().size(), -1);
  const auto add = [&](absl::string_view op, absl::Span<const ValueId> operands,
                       absl::Span<const ValueId> results) -> ListedLine& {
    ListedLine& line = lines.emplace_back();
    line.op = Shown(op);
    if (!results.empty()) line.name = Shown(graph.value(results[0]).name);
    line.type = ShownTypes(graph, results);
    line.operands = Shown(absl::StrJoin(
        operands, ", ", [&](std::string* text, ValueId id) { *text += graph.value(id).name; }));
    for (ValueId operand : operands) {
      if (line_of[Index(operand)] != -1) line.sources.push_back(line_of[Index(operand)]);
    }
    for (ValueId result : results) line_of[Index(result)] = std::ssize(lines) - 1;
    return line;
  };
  for (ValueId input : graph.inputs()) add("input", {}, {input});
  for (const Node& node : graph.nodes()) {
    ListedLine& line = add(node.op, node.operands, node.results);
    line.attributes = Shown(
        absl::StrJoin(node.attributes, ", ", [](std::string* text, const Attributes::Entry& entry) {
          absl::StrAppend(text, entry.first, "=", PrintAttribute(entry.second));
        }));
  }
  for (ValueId output : graph.outputs()) add("output", {output}, {});
  return lines;
}

std::vector<ComparedRow> CompareLines(const std::vector<ListedLine>& before,
                                      const std::vector<ListedLine>& after,
                                      const std::map<std::string, std::string>& renamed) {
  const std::vector<int> matches = MatchLines(before, after, renamed);
  const std::vector<bool> aligned = InOrder(matches);
  std::vector<LineChange> fates(before.size(), LineChange::kRemoved);
  for (size_t i = 0; i < after.size(); ++i) {
    if (matches[i] == -1) continue;
    const ListedLine& old = before[matches[i]];
    const bool same = old.type == after[i].type && old.attributes == after[i].attributes;
    fates[matches[i]] = same ? LineChange::kSame : LineChange::kChanged;
  }

  std::vector<ComparedRow> rows;
  int left = 0;
  int right = 0;
  const auto list_up_to = [&](int left_end, int right_end) {
    for (; left < left_end; ++left) rows.push_back({left, -1, fates[left]});
    for (; right < right_end; ++right) {
      rows.push_back(
          {-1, right, matches[right] == -1 ? LineChange::kAdded : fates[matches[right]]});
    }
  };
  for (int i = 0; i < std::ssize(after); ++i) {
    if (!aligned[i]) continue;
    list_up_to(matches[i], i);
    rows.push_back({left++, right++, fates[matches[i]]});
  }
  list_up_to(std::ssize(before), std::ssize(after));
  return rows;
}

}  // namespace tautomer::internal

#include "optimizer/dearest.h"

#include <algorithm>
#include <functional>
#include <map>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "ir/source.h"

namespace tautomer::internal {
namespace {

// By a part of what CostModel::WhyUnsupported says. The first that fits counts.
constexpr std::pair<absl::string_view, absl::string_view> kAdvice[] = {
    {"no such kernel", "spell it with operators that the back end has, or do it outside the model"},
    {"element type", "compute it in f32, or quantize it"},
    {"between a dequantize", "have the quantizer annotate it too"},
    {"constant parameters", "make its weights parameters of the module, not computed values"},
    {"`weight`", "make its weights parameters of the module, not computed values"},
    {"`static`", "export with fixed sizes"},
    {"`symbolic_sizes`", "export with fewer dynamic sizes"},
    {"rank", "reshape its operands to the usual number of axes"},
    {"too many axes", "merge some of its axes"},
    {"another axis", "have it work along the last axis"},
    {"smaller windows", "use a smaller window, or several in a row"},
    {"quantization parameters", "have its operands and its result share one observer"},
    {"another value of", "change that argument in the model"},
};

std::string AdviceFor(absl::string_view reason) {
  for (const auto& [part, advice] : kAdvice) {
    if (absl::StrContains(reason, part)) return std::string(advice);
  }
  return "";
}

// "layers.*.mlp" for "layers.11.mlp".
std::string WithoutLayerNumbers(absl::string_view module) {
  std::string text;
  for (const char letter : module) {
    const bool counts =
        !text.empty() && absl::ascii_isdigit(letter) && absl::StrContains("._*", text.back());
    if (!counts) text += letter;
    if (counts && text.back() != '*') text += '*';
  }
  return text;
}

}  // namespace

std::vector<NodeGroup> GroupByModule(const Graph& graph, const GraphPrice& price) {
  std::map<std::tuple<std::string, std::string, std::string>, NodeGroup> groups;
  const auto add = [&](const std::string& op, const Node* node, const NodePrice& priced) {
    if (priced.cost <= 0) return;
    const std::string module =
        node && graph.source() ? WithoutLayerNumbers(graph.source()->ModuleOf(*node)) : "";
    const auto [entry, fresh] = groups.try_emplace({module, op, priced.unsupported});
    NodeGroup& group = entry->second;
    if (fresh) group = {module, op, 0, 0, priced.unsupported, AdviceFor(priced.unsupported)};
    ++group.count;
    group.cost += priced.cost;
  };
  for (size_t i = 0; i < price.nodes.size(); ++i)
    add(graph.nodes()[i].op, &graph.nodes()[i], price.nodes[i]);
  for (const LayoutConversion& conversion : price.conversions) {
    add(kConversionName, conversion.reader ? &graph.nodes()[*conversion.reader] : nullptr,
        conversion);
  }
  std::vector<NodeGroup> sorted;
  sorted.reserve(groups.size());
  for (auto& [key, group] : groups) sorted.push_back(std::move(group));
  std::ranges::stable_sort(sorted, std::greater(), &NodeGroup::cost);
  return sorted;
}

std::vector<Stretch> StretchesOf(const GraphPrice& price) {
  std::vector<Stretch> stretches;
  for (const NodePrice& node : price.nodes) {
    if (node.cost <= 0) continue;
    if (stretches.empty() || stretches.back().delegated != node.unsupported.empty())
      stretches.push_back({node.unsupported.empty()});
    ++stretches.back().nodes;
    stretches.back().cost += node.cost;
  }
  return stretches;
}

}  // namespace tautomer::internal

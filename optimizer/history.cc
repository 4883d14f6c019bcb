#include "optimizer/history.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "ir/operators.h"
#include "ir/shape.h"

namespace tautomer::internal {
namespace {

// One name for the operators that lowering may write for each other.
absl::string_view KindOfOverhead(absl::string_view op) {
  if (HasForm(op, Form::kMove)) return "permute";
  if (HasForm(op, Form::kExpand)) return "expand";
  if (HasForm(op, Form::kCat)) return "cat";
  return HasForm(op, Form::kSlice) || HasForm(op, Form::kSplit) ? "slice" : op;
}

}  // namespace

absl::string_view NameOf(const Graph& graph, const Node& node) {
  return node.results.empty() ? absl::string_view() : graph.value(node.results[0]).name;
}

History::History(const Graph& input, GraphPrice price) : input_(&input), price_(std::move(price)) {
  for (const Node& node : input.nodes()) {
    if (node.origin >= 0 && !node.results.empty()) by_origin_[node.origin] = NameOf(input, node);
  }
}

// The account is of the graph before its dialect added copies, which may take an output's name.
absl::string_view History::AncestorOf(const Graph& after, const Node& node,
                                      const Account& account) const {
  const absl::string_view name = NameOf(after, node);
  const auto renamed = node.op == "clone" ? account.sources.end() : account.sources.find(name);
  const absl::string_view source =
      SourceOf(renamed == account.sources.end() ? name : renamed->second);
  if (input_->FindValue(source)) return source;
  const auto found = by_origin_.find(node.origin);
  return found == by_origin_.end() || !HasTrait(node.op, kOverhead) ? name : found->second;
}

absl::string_view History::SourceOf(absl::string_view name) const {
  const auto found = sources_.find(std::string(name));
  return found == sources_.end() ? name : found->second;
}

void History::Record(const Graph& before, const Graph& after, const Account& account) {
  for (size_t i = 0; i < account.rules.size(); ++i) {
    const RuleSet& rules = account.rules[i];
    if (rules.empty()) continue;
    RuleSet& known = rules_[SourceOf(NameOf(before, before.nodes()[i]))];
    // Sweeping up after an earlier rule takes none of its credit.
    if (known.empty() || (!rules.contains("no_op") && !rules.contains("unused"))) {
      known.insert(rules.begin(), rules.end());
    }
  }
  std::map<std::string, std::string> sources;
  for (const Node& node : after.nodes()) {
    const absl::string_view name = NameOf(after, node);
    const absl::string_view source = AncestorOf(after, node, account);
    if (source != name) sources.emplace(name, source);
  }
  sources_ = std::move(sources);
}

std::map<std::string, int64_t> History::NodesByRule() const {
  std::map<std::string, int64_t> counts;
  for (const auto& [node, rules] : rules_) {
    for (absl::string_view rule : rules) ++counts[std::string(rule)];
  }
  return counts;
}

std::map<std::string, int64_t> History::Grown(const Graph& result) const {
  // A constant counts for the node of the input that its first reader descends from.
  std::map<absl::string_view, int64_t> by_node;
  int64_t total = 0;
  for (const auto& [graph, sign] : {std::pair(input_, -1), {&result, 1}}) {
    absl::flat_hash_set<ValueId> seen;
    for (const Node& node : graph->nodes()) {
      for (ValueId id : node.operands) {
        if (graph->value(id).data == nullptr || !seen.insert(id).second) continue;
        const int64_t bytes = sign * ExampleBytes(graph->type(id), {});
        by_node[sign > 0 ? SourceOf(NameOf(result, node)) : NameOf(*input_, node)] += bytes;
        total += bytes;
      }
    }
  }
  // A dequantized weight is changed for the sake of its reader.
  absl::flat_hash_map<absl::string_view, absl::string_view> readers;
  for (const Node& node : input_->nodes()) {
    for (ValueId id : node.operands) {
      const Node* maker = input_->producer(id);
      if (maker != nullptr && HasTrait(maker->op, kReadsCodes))
        readers[NameOf(*input_, *maker)] = NameOf(*input_, node);
    }
  }
  std::map<std::string, int64_t> spent;
  int64_t gross = 0;
  for (const auto& [name, bytes] : by_node) {
    if (bytes <= 0 || total <= 0) continue;
    const auto rules = rules_.find(readers.contains(name) ? readers.at(name) : name);
    spent[rules == rules_.end() ? "fold_constant" : absl::StrJoin(rules->second, "+")] += bytes;
    gross += bytes;
  }
  // Weights that only moved to another node are in `gross` too.
  for (auto& [rule, bytes] : spent) {
    bytes = std::llround(static_cast<double>(bytes) * static_cast<double>(total) /
                         static_cast<double>(gross));
  }
  std::erase_if(spent, [](const auto& entry) { return entry.second == 0; });
  return spent;
}

std::vector<RemovedNode> History::Removed(const Graph& result, const GraphPrice& price) const {
  // By source and kind: whether such a node still writes anything.
  absl::flat_hash_map<std::pair<absl::string_view, absl::string_view>, bool> left;
  for (size_t i = 0; i < price.nodes.size(); ++i) {
    const Node& node = result.nodes()[i];
    left[{SourceOf(NameOf(result, node)), KindOfOverhead(node.op)}] |=
        price.nodes[i].overhead_bytes > 0;
  }
  std::vector<RemovedNode> removed;
  for (size_t i = 0; i < price_.nodes.size(); ++i) {
    const Node& node = input_->nodes()[i];
    const absl::string_view name = NameOf(*input_, node);
    const auto kept = left.find({name, KindOfOverhead(node.op)});
    if (price_.nodes[i].overhead_bytes == 0 || (kept != left.end() && kept->second)) continue;
    RemovedNode& entry = removed.emplace_back(
        RemovedNode{std::string(name), node.op, price_.nodes[i].overhead_bytes});
    if (const auto rules = rules_.find(name); rules != rules_.end()) {
      for (absl::string_view rule : rules->second) entry.rules.emplace_back(rule);
    }
    if (kept != left.end() || entry.rules.empty()) entry.rules.emplace_back("fused_kernel");
  }

  absl::flat_hash_set<absl::string_view> converted;
  for (const LayoutConversion& conversion : price.conversions) {
    converted.insert(SourceOf(result.value(conversion.value).name));
  }
  for (const LayoutConversion& conversion : price_.conversions) {
    const std::string& name = input_->value(conversion.value).name;
    if (converted.contains(name)) continue;
    removed.push_back({name, kConversionName, conversion.overhead_bytes, {"layout"}});
  }
  std::ranges::stable_sort(removed, std::greater(), &RemovedNode::bytes);
  return removed;
}

}  // namespace tautomer::internal

// What became of the input's nodes, over all the steps that improved the graph.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cost/price_graph.h"
#include "rewrites/account.h"
#include "tautomer/report.h"

namespace tautomer::internal {

// The name of the first result, if there is one.
absl::string_view NameOf(const Graph& graph, const Node& node);

class History {
 public:
  // `input` must outlive the history.
  History(const Graph& input, GraphPrice price);

  // `account` tells how `after` came from `before`, which is the input or the last step's result.
  void Record(const Graph& before, const Graph& after, const Account& account);

  // As Report::sources, for the last step's result.
  const std::map<std::string, std::string>& sources() const { return sources_; }
  absl::string_view SourceOf(absl::string_view name) const;

  // As Report::applied.
  std::map<std::string, int64_t> NodesByRule() const;
  // As Report::grown.
  std::map<std::string, int64_t> Grown(const Graph& result) const;
  // The input's overhead that is in `result` neither as it was nor in another place or layout.
  std::vector<RemovedNode> Removed(const Graph& result, const GraphPrice& price) const;

 private:
  // The node of the input that a node of a step's result descends from, or else its own name.
  absl::string_view AncestorOf(const Graph& after, const Node& node, const Account& account) const;

  const Graph* input_;
  GraphPrice price_;
  // By Node::origin: the last node of the input that has it.
  absl::flat_hash_map<int64_t, absl::string_view> by_origin_;
  std::map<std::string, std::string> sources_;
  // By name of a node of the input.
  absl::flat_hash_map<std::string, RuleSet> rules_;
};

}  // namespace tautomer::internal

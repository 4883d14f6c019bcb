// What a call of Optimize did.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace tautomer {

// The nodes of one operator in a graph.
struct OperatorTotals {
  int64_t count = 0;
  double cost = 0;
  // The bytes that they write, if they only move or convert data that is not constant.
  int64_t overhead_bytes = 0;
};

// A node that the back end has no kernel for as it stands.
struct UnsupportedNode {
  std::string name;
  std::string op;
  std::string reason;
};

// A rewrite that may have changed the results. Applied only under Options::allow_lossy.
struct LossyRewrite {
  std::string rule;
  std::string node;
  std::string error_bound;
};

// A node of the input that only moved or converted data, and that the optimized graph does without.
struct RemovedNode {
  std::string name;
  std::string op;
  // The bytes that it wrote.
  int64_t bytes = 0;
  // The rules that made it unnecessary, by their names in docs/rewrites.md.
  std::vector<std::string> rules;
};

// A node of the optimized graph that only moves or converts data, or a conversion that the back end
// will insert.
struct RemainingNode {
  std::string name;
  std::string op;
  // The bytes that it writes.
  int64_t bytes = 0;
  // What holds it there: "kernel_layout", "kernel_type", "opaque", "graph_input", "graph_output",
  // "lossy", "limit", or "needed" where the model's own computation asks for it.
  std::string cause;
  // The same in words, with the names of the nodes that hold it.
  std::string reason;
};

// One node of an e-graph, for drawing.
struct DrawnENode {
  uint32_t eclass = 0;
  std::string label;
  // E-classes.
  std::vector<uint32_t> operands;
  // Extraction picked it.
  bool chosen = false;
};

// A node of the input that the back end's passes might have lowered wrongly, or not at all.
struct Repair {
  std::string node;
  std::string reason;
};

// The nodes of one operator that come from one module, in all layers.
struct NodeGroup {
  // With * for a layer's number. Empty if the format does not say.
  std::string module;
  std::string op;
  int64_t count = 0;
  double cost = 0;
  // Why the back end's first device does not run them, and what would change that. Empty if it
  // does.
  std::string reason;
  std::string advice;
};

// Nodes in a row that the first device runs, or that it does not.
struct Stretch {
  bool delegated = false;
  int64_t nodes = 0;
  double cost = 0;
};

// An input or an output.
struct Port {
  std::string name;
  // As in a .tg file.
  std::string type;
  // If it is codes: each stands for (code - zero_point) * scale. Else 0.
  double scale = 0;
  int64_t zero_point = 0;
  // The cost that would go if the caller had it channels-last, or as the model's codes.
  double nhwc_saves = 0;
  double codes_save = 0;
};

struct Report {
  std::string backend;
  // In `unit`.
  double cost_before = 0;
  double cost_after = 0;
  // No program in the e-graph is cheaper under this profile.
  bool proven_optimal = false;
  // "saturated", or the limit that ended the search: "node_limit", "iteration_limit", "time_limit".
  std::string stop_reason;
  // Some value had more layouts than Options::max_layouts.
  bool layout_cap_hit = false;
  double seconds = 0;
  // How often the graph went through an e-graph, and the size of the largest.
  int rounds = 0;
  int64_t enodes = 0;
  int64_t eclasses = 0;

  // By operator.
  std::map<std::string, OperatorTotals> before;
  std::map<std::string, OperatorTotals> after;
  // By rule: how many equalities it added.
  std::map<std::string, int64_t> rules;
  // In the optimized graph.
  std::vector<UnsupportedNode> unsupported;
  std::vector<LossyRewrite> lossy;
  // The result is free of these faults, and `cost_before` is that of the input without them.
  std::vector<Repair> repairs;

  // For each rewritten node that has another name: the node of the input that it descends from.
  std::map<std::string, std::string> sources;
  // Largest first.
  std::vector<RemovedNode> removed;
  std::vector<RemainingNode> remaining;
  // The first round's e-graph, under Options::keep_egraph.
  std::vector<DrawnENode> egraph;
  // By rule: how many nodes it replaced or made unnecessary.
  std::map<std::string, int64_t> applied;
  // The result may rest on a rule of the grade `rounding`. If not, and none was lossy, it is exact.
  bool rounded = false;
  // If the constants take more bytes than the input's: how many each rule spent to lower the cost.
  std::map<std::string, int64_t> grown;

  // The profile's, such as "ns". May be empty.
  std::string unit;
  // The optimized graph's whole cost, the dearest group first.
  std::vector<NodeGroup> dearest;
  // In the order in which the nodes are listed.
  std::vector<Stretch> stretches_before;
  std::vector<Stretch> stretches_after;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

}  // namespace tautomer

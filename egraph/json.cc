#include "tautomer/egraph/json.h"

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "egraph/extract/named.h"
#include "egraph/jagged.h"

namespace tautomer::egraph {
namespace {

struct JsonNode {
  std::string name;
  std::string op;
  std::optional<std::string> owner;
  std::vector<std::string> children;
  double cost = 1;
  bool subsumed = false;
};

// Receives the parser's events. That keeps the nodes in order, and is several times as fast as
// building a document.
class JsonReader : public nlohmann::json_sax<nlohmann::json> {
 public:
  std::optional<std::vector<JsonNode>> nodes;
  std::vector<std::string> roots;
  std::string error;

  bool start_object(size_t) override {
    const Place place = Enter();
    if (place == Place::kNodes) nodes.emplace();
    if (place == Place::kNode) nodes->push_back({.name = key_});
    return place == Place::kTop || place == Place::kNodes || place == Place::kNode || Reject(place);
  }
  bool start_array(size_t) override {
    const Place place = Enter();
    return place == Place::kChildren || place == Place::kRoots || Reject(place);
  }
  bool end_object() override { return end_array(); }
  bool end_array() override {
    open_.pop_back();
    return true;
  }
  bool key(std::string& key) override {
    key_ = key;
    return true;
  }

  bool string(std::string& value) override {
    switch (Next()) {
      case Place::kOp:
        nodes->back().op = value;
        return true;
      case Place::kOwner:
        nodes->back().owner = value;
        return true;
      case Place::kChild:
        nodes->back().children.push_back(value);
        return true;
      case Place::kRoot:
        roots.push_back(value);
        return true;
      default:
        return Reject(Next());
    }
  }
  bool number_integer(int64_t value) override { return Integer(value); }
  bool number_unsigned(uint64_t value) override { return Integer(value); }
  bool number_float(double value, const std::string&) override { return Cost(value); }
  // JSON has no infinity, and the Rust writers put null in its place.
  bool null() override { return Cost(std::numeric_limits<double>::infinity()); }
  bool boolean(bool value) override {
    if (Next() != Place::kSubsumed) return Reject(Next());
    nodes->back().subsumed = value;
    return true;
  }
  bool binary(binary_t&) override { return Reject(Next()); }

  bool parse_error(size_t, const std::string&, const nlohmann::json::exception& cause) override {
    const absl::string_view message = cause.what();
    error = absl::StrCat("not valid JSON: ", message.substr(message.find("] ") + 2, 200));
    return false;
  }

 private:
  enum class Place {
    kTop,
    kNodes,
    kNode,
    kOp,
    kOwner,
    kCost,
    kSubsumed,
    kChildren,
    kChild,
    kRoots,
    kRoot,
    kIgnored
  };

  // What the next value is.
  Place Next() const {
    if (open_.empty()) return Place::kTop;
    switch (open_.back()) {
      case Place::kTop:
        if (key_ == "nodes") return Place::kNodes;
        return key_ == "root_eclasses" ? Place::kRoots : Place::kIgnored;
      case Place::kNodes:
        return Place::kNode;
      case Place::kNode:
        if (key_ == "op") return Place::kOp;
        if (key_ == "eclass") return Place::kOwner;
        if (key_ == "cost") return Place::kCost;
        if (key_ == "children") return Place::kChildren;
        return key_ == "subsumed" ? Place::kSubsumed : Place::kIgnored;
      case Place::kChildren:
        return Place::kChild;
      case Place::kRoots:
        return Place::kRoot;
      default:
        return Place::kIgnored;
    }
  }

  Place Enter() { return open_.emplace_back(Next()); }

  template <typename Number>
  bool Integer(Number value) {
    if (Next() == Place::kCost) return Cost(static_cast<double>(value));
    std::string name = absl::StrCat(value);
    return string(name);
  }

  bool Cost(double value) {
    if (Next() != Place::kCost) return Reject(Next());
    nodes->back().cost = value;
    return true;
  }

  // For a value that has the wrong type for its place, unless anything goes there.
  bool Reject(Place place) {
    const auto in_node = [this](absl::string_view problem) {
      return absl::StrCat("node \"", nodes->back().name, "\": ", problem);
    };
    switch (place) {
      case Place::kIgnored:
        return true;
      case Place::kTop:
      case Place::kNodes:
        error = "not an e-graph: expected an object in which \"nodes\" is an object";
        break;
      case Place::kRoots:
      case Place::kRoot:
        error = "\"root_eclasses\" must be a list of class ids";
        break;
      case Place::kNode:
        error = absl::StrCat("node \"", key_, "\" must be an object");
        break;
      case Place::kOp:
      case Place::kOwner:
        error = in_node(absl::StrCat("\"", key_, "\" must be a string"));
        break;
      case Place::kCost:
        error = in_node("\"cost\" must be a number");
        break;
      case Place::kSubsumed:
        error = in_node("\"subsumed\" must be true or false");
        break;
      case Place::kChildren:
      case Place::kChild:
        error = in_node("\"children\" must be a list of node ids");
        break;
    }
    return false;
  }

  std::vector<Place> open_;
  std::string key_;
};

absl::StatusOr<SerializedEGraph> ResolveNames(const std::vector<JsonNode>& nodes,
                                              const std::vector<std::string>& roots) {
  const auto error = [](const auto&... parts) {
    return absl::InvalidArgumentError(absl::StrCat(parts...));
  };
  SerializedEGraph result;
  absl::flat_hash_map<absl::string_view, ClassId> classes, owners;
  const auto class_named = [&](const std::string& name) {
    const auto [entry, is_new] = classes.try_emplace(name);
    if (is_new) {
      entry->second = result.problem.AddClass();
      result.class_names.push_back(name);
    }
    return entry->second;
  };
  for (const JsonNode& node : nodes) {
    if (!node.owner) return error("node \"", node.name, "\" has no \"eclass\"");
    if (!owners.emplace(node.name, class_named(*node.owner)).second) {
      return error("node \"", node.name, "\" is defined twice");
    }
  }
  std::vector<ClassId> children;
  for (const JsonNode& node : nodes) {
    children.clear();
    for (const std::string& child : node.children) {
      const auto owner = owners.find(child);
      if (owner == owners.end()) {
        return error("node \"", node.name, "\": its child \"", child, "\" is not a node");
      }
      children.push_back(owner->second);
    }
    const double cost = node.subsumed ? std::numeric_limits<double>::infinity() : node.cost;
    result.problem.AddNode(owners[node.name], cost, children);
    result.node_names.push_back(node.name);
    result.ops.push_back(node.op);
  }
  for (const std::string& root : roots) {
    result.problem.AddRoot(class_named(root));
  }
  return result;
}

std::string JsonText(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

absl::StatusOr<SerializedEGraph> SerializedEGraph::FromJson(absl::string_view json) {
  JsonReader reader;
  if (!nlohmann::json::sax_parse(json.begin(), json.end(), &reader)) {
    return absl::InvalidArgumentError(reader.error);
  }
  if (!reader.nodes) return absl::InvalidArgumentError("not an e-graph: it has no \"nodes\"");
  return ResolveNames(*reader.nodes, reader.roots);
}

SerializedEGraph SerializedEGraph::FromEGraph(const EGraph& egraph, const SymbolTable& symbols,
                                              absl::Span<const ClassId> roots,
                                              absl::FunctionRef<double(NodeId)> cost) {
  SerializedEGraph result;
  const std::vector<ClassId> classes = egraph.classes();
  std::vector<ClassId> new_ids(egraph.class_id_limit());
  for (const ClassId id : classes) {
    new_ids[Index(id)] = result.problem.AddClass();
    result.class_names.push_back(absl::StrCat(Index(id)));
  }
  std::vector<ClassId> children;
  for (const ClassId id : classes) {
    for (const NodeId node : egraph.nodes(id)) {
      children.clear();
      for (const ClassId child : egraph.children(node)) children.push_back(new_ids[Index(child)]);
      result.problem.AddNode(new_ids[Index(id)], cost(node), children);
      result.node_names.push_back(absl::StrCat(Index(id), ".", Index(node)));
      result.ops.push_back(symbols.name(egraph.op(node)));
    }
  }
  for (const ClassId root : roots) result.problem.AddRoot(new_ids[Index(egraph.Find(root))]);
  return result;
}

std::string SerializedEGraph::ToJson() const {
  std::vector<uint32_t> first_nodes(problem.class_count());
  for (uint32_t node = problem.node_count(); node-- > 0;) {
    first_nodes[Index(problem.class_of(NodeId{node}))] = node;
  }
  const auto write_child = [&](std::string* out, ClassId id) {
    *out += JsonText(node_names[first_nodes[Index(id)]]);
  };
  const auto write_class = [&](std::string* out, ClassId id) {
    *out += JsonText(class_names[Index(id)]);
  };
  std::string json = "{\n  \"nodes\": {";
  for (uint32_t index = 0; index < problem.node_count(); ++index) {
    const NodeId node{index};
    absl::StrAppend(&json, index == 0 ? "\n    " : ",\n    ", JsonText(node_names[index]),
                    ": {\"op\": ", JsonText(ops[index]), ", \"children\": [",
                    absl::StrJoin(problem.children(node), ", ", write_child), "], \"eclass\": ");
    write_class(&json, problem.class_of(node));
    const double cost = problem.cost(node);
    json += std::isfinite(cost) ? ", \"cost\": " + JsonText(cost) + "}" : ", \"subsumed\": true}";
  }
  return absl::StrCat(json, "\n  },\n  \"root_eclasses\": [",
                      absl::StrJoin(problem.roots(), ", ", write_class), "]\n}\n");
}

absl::StatusOr<Extraction> SerializedEGraph::Extract(const ExtractOptions& options) const {
  return internal::ExtractNamed(problem, options, {.classes = class_names, .nodes = node_names});
}

std::string SerializedEGraph::ToJson(const Extraction& extraction) const {
  std::vector<std::string> choices;
  for (size_t id = 0; id < extraction.choices.size(); ++id) {
    if (const std::optional<NodeId> node = extraction.choices[id]) {
      choices.push_back(absl::StrCat("\n    ", JsonText(class_names[id]), ": ",
                                     JsonText(node_names[Index(*node)])));
    }
  }
  return absl::StrCat("{\n  \"cost\": ", JsonText(extraction.cost),
                      ",\n  \"lower_bound\": ", JsonText(extraction.lower_bound),
                      ",\n  \"proven\": ", JsonText(extraction.proven), ",\n  \"choices\": {",
                      absl::StrJoin(choices, ","), "\n  }\n}\n");
}

std::vector<std::optional<ClassId>> SerializedEGraph::AddTo(EGraph& egraph,
                                                            SymbolTable& symbols) const {
  const auto users = internal::Jagged<NodeId>::Group(problem.class_count(), [&](auto emit) {
    for (uint32_t node = 0; node < problem.node_count(); ++node) {
      for (const ClassId child : problem.children(NodeId{node})) emit(Index(child), NodeId{node});
    }
  });
  std::vector<size_t> waiting(problem.node_count());
  std::vector<NodeId> ready;
  for (uint32_t node = 0; node < problem.node_count(); ++node) {
    waiting[node] = problem.children(NodeId{node}).size();
    if (waiting[node] == 0) ready.push_back(NodeId{node});
  }
  std::vector<std::optional<ClassId>> added(problem.class_count());
  std::vector<ClassId> children;
  for (size_t next = 0; next < ready.size(); ++next) {
    const NodeId node = ready[next];
    children.clear();
    for (const ClassId child : problem.children(node)) children.push_back(*added[Index(child)]);
    const ClassId id = egraph.Add(symbols.Intern(ops[Index(node)]), children);
    const uint32_t owner = Index(problem.class_of(node));
    if (added[owner]) {
      egraph.Union(*added[owner], id);
      continue;
    }
    added[owner] = id;
    for (const NodeId user : users[owner]) {
      if (--waiting[Index(user)] == 0) ready.push_back(user);
    }
  }
  egraph.Rebuild();
  for (std::optional<ClassId>& id : added) {
    if (id) id = egraph.Find(*id);
  }
  return added;
}

}  // namespace tautomer::egraph

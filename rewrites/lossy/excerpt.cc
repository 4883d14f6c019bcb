#include "rewrites/lossy/excerpt.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ir/source.h"
#include "ir/status.h"
#include "ir/uses.h"

namespace tautomer::internal {
namespace {

constexpr size_t kExcerptNodes = 24;

// The dialect of another graph, for a graph that is never written.
class SameDialect : public Source {
 public:
  explicit SameDialect(std::shared_ptr<const Source> source) : source_(std::move(source)) {}
  bool CanWrite(const Call& call, bool preserved) const override {
    return source_->CanWrite(call, preserved);
  }

 private:
  std::shared_ptr<const Source> source_;
};

class Copier {
 public:
  Copier(const Graph& graph, absl::Span<const Motion> motions) : old_(graph) {
    for (const Motion& motion : motions) motions_[motion.node] = &motion;
    new_.set_stage(graph.stage());
    for (const Symbol& symbol : graph.symbols()) new_.AddSymbol(symbol).IgnoreError();
  }

  // The copy of a value. One that no copied node computes becomes a constant or an input.
  absl::StatusOr<ValueId> Read(ValueId id) {
    if (!values_.contains(id)) {
      const Value& value = old_.value(id);
      ASSIGN_OR_RETURN(const ValueId copy,
                       value.data ? new_.AddConstant(value.name, value.type, value.data)
                                  : new_.AddInput(value.name, value.type));
      values_[id] = copy;
    }
    return values_[id];
  }

  absl::Status CopyNode(uint32_t index) {
    if (const auto found = motions_.find(index); found != motions_.end())
      return Apply(*found->second);
    Node node = old_.nodes()[index];
    for (ValueId& operand : node.operands) {
      ASSIGN_OR_RETURN(operand, Read(operand));
    }
    std::vector<Value> results;
    for (ValueId result : node.results) results.push_back(old_.value(result));
    ASSIGN_OR_RETURN(const std::vector<ValueId> copies,
                     new_.AddNode(std::move(node), std::move(results)));
    for (size_t i = 0; i < copies.size(); ++i) values_[old_.nodes()[index].results[i]] = copies[i];
    return absl::OkStatus();
  }

  absl::StatusOr<Graph> Finish(absl::Span<const ValueId> outputs,
                               std::shared_ptr<const Source> source) && {
    for (ValueId output : outputs) {
      ASSIGN_OR_RETURN(const ValueId copy, Read(output));
      RETURN_IF_ERROR(new_.AddOutput(copy));
    }
    new_.set_source(std::move(source));
    return std::move(new_);
  }

 private:
  absl::Status Apply(const Motion& motion) {
    const ValueId replaced = old_.nodes()[motion.node].results[0];
    ASSIGN_OR_RETURN(ValueId value, Read(motion.source));
    for (const Link& link : motion.chain) {
      std::string name = old_.value(replaced).name;
      while (&link != &motion.chain.back() && (old_.FindValue(name) || new_.FindValue(name))) {
        absl::StrAppend(&name, "_", link.node.op);
      }
      Node node = link.node;
      node.operands = {value};
      node.notes = {};
      ASSIGN_OR_RETURN(const std::vector<ValueId> results,
                       new_.AddNode(std::move(node), {{name, link.result}}));
      value = results.front();
    }
    values_[replaced] = value;
    return absl::OkStatus();
  }

  const Graph& old_;
  absl::flat_hash_map<uint32_t, const Motion*> motions_;
  Graph new_;
  absl::flat_hash_map<ValueId, ValueId> values_;
};

}  // namespace

absl::StatusOr<Graph> WithMotions(const Graph& graph, absl::Span<const Motion> motions) {
  Copier copier(graph, motions);
  for (ValueId input : graph.inputs()) RETURN_IF_ERROR(copier.Read(input).status());
  for (uint32_t i = 0; i < graph.nodes().size(); ++i) RETURN_IF_ERROR(copier.CopyNode(i));
  ASSIGN_OR_RETURN(Graph moved, std::move(copier).Finish(graph.outputs(), graph.source()));
  return Legalized(std::move(moved));
}

Excerpts::Excerpts(const Graph& graph)
    : graph_(graph),
      constant_(ConstantValues(graph)),
      uses_(CountUses(graph)),
      readers_(uses_.size()) {
  for (uint32_t i = 0; i < graph.nodes().size(); ++i) {
    for (ValueId operand : graph.nodes()[i].operands) readers_[Index(operand)].push_back(i);
  }
}

std::vector<uint32_t> Excerpts::Around(const Motion& motion) const {
  std::vector<uint32_t> nodes = {motion.node};
  const auto add = [&](uint32_t node) {
    if (std::ranges::count(nodes, node) == 0) nodes.push_back(node);
  };
  const auto add_neighbours = [&](ValueId value) {
    if (const std::optional<uint32_t> producer = graph_.value(value).producer) add(*producer);
    for (uint32_t reader : readers_[Index(value)]) {
      if (!constant_[Index(value)] && nodes.size() < kExcerptNodes) add(reader);
    }
  };
  add_neighbours(motion.source);
  // Breadth first. A kernel at the edge still gets its dequantizes, or it would not be fused.
  for (size_t next = 0; next < nodes.size(); ++next) {  // NOLINT(modernize-loop-convert)
    const Node& node = graph_.nodes()[nodes[next]];
    const bool room = nodes.size() < kExcerptNodes;
    for (ValueId operand : node.operands) {
      const Node* producer = graph_.producer(operand);
      if (room || (producer != nullptr && producer->op == "dequantize")) add_neighbours(operand);
    }
    if (room) std::ranges::for_each(node.results, add_neighbours);
  }
  std::ranges::sort(nodes);
  return nodes;
}

absl::StatusOr<Graph> Excerpts::Cut(absl::Span<const uint32_t> nodes,
                                    absl::Span<const Motion> motions) const {
  Copier copier(graph_, motions);
  std::vector<ValueId> outputs;
  const auto inside = [&](uint32_t reader) { return std::ranges::binary_search(nodes, reader); };
  for (uint32_t node : nodes) {
    RETURN_IF_ERROR(copier.CopyNode(node));
    for (ValueId result : graph_.nodes()[node].results) {
      if (std::ranges::count_if(readers_[Index(result)], inside) < uses_[Index(result)])
        outputs.push_back(result);
    }
  }
  return std::move(copier).Finish(
      outputs, graph_.source() ? std::make_shared<SameDialect>(graph_.source()) : nullptr);
}

}  // namespace tautomer::internal

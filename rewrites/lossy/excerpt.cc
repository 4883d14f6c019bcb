#include "rewrites/lossy/excerpt.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ir/copier.h"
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
  std::string SpellingOf(const Call& call, absl::string_view preferred) const override {
    return source_->SpellingOf(call, preferred);
  }

 private:
  std::shared_ptr<const Source> source_;
};

void ApplyEdit(const Graph& graph, const LossyEdit& edit, GraphCopier& copier) {
  const ValueId replaced = graph.nodes()[edit.node].results[0];
  const std::string& name = graph.value(replaced).name;
  ValueId value = copier.Read(edit.source);
  for (const Link& link : edit.chain) {
    Node node = link.node;
    node.operands = {value};
    node.notes = {};
    const bool last = &link == &edit.chain.back();
    value = copier.Add(std::move(node), link.result,
                       last ? name : copier.FreshName(absl::StrCat(name, "_", link.node.op)));
  }
  copier.Replace(replaced, value);
}

void CopyWithEdits(const Graph& graph, absl::Span<const uint32_t> nodes,
                   absl::Span<const LossyEdit> edits, GraphCopier& copier) {
  absl::flat_hash_map<uint32_t, const LossyEdit*> by_node;
  for (const LossyEdit& edit : edits) by_node[edit.node] = &edit;
  for (uint32_t index : nodes) {
    if (const auto found = by_node.find(index); found != by_node.end()) {
      ApplyEdit(graph, *found->second, copier);
    } else {
      copier.Copy(graph.nodes()[index]);
    }
  }
}

}  // namespace

absl::StatusOr<Graph> WithEdits(const Graph& graph, absl::Span<const LossyEdit> edits) {
  GraphCopier copier(graph);
  for (ValueId input : graph.inputs()) copier.Read(input);
  std::vector<uint32_t> all(graph.nodes().size());
  std::iota(all.begin(), all.end(), 0);
  CopyWithEdits(graph, all, edits, copier);
  return std::move(copier).Finish();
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

std::vector<uint32_t> Excerpts::Around(const LossyEdit& edit) const {
  std::vector<uint32_t> nodes = {edit.node};
  const auto add = [&](uint32_t node) {
    if (std::ranges::count(nodes, node) == 0) nodes.push_back(node);
  };
  const auto add_neighbours = [&](ValueId value) {
    if (const std::optional<uint32_t> producer = graph_.value(value).producer) add(*producer);
    for (uint32_t reader : readers_[Index(value)]) {
      if (!constant_[Index(value)] && nodes.size() < kExcerptNodes) add(reader);
    }
  };
  add_neighbours(edit.source);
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
                                    absl::Span<const LossyEdit> edits) const {
  GraphCopier copier(graph_);
  CopyWithEdits(graph_, nodes, edits, copier);
  std::vector<ValueId> outputs;
  const auto inside = [&](uint32_t reader) { return std::ranges::binary_search(nodes, reader); };
  for (uint32_t node : nodes) {
    for (ValueId result : graph_.nodes()[node].results) {
      if (std::ranges::count_if(readers_[Index(result)], inside) < uses_[Index(result)])
        outputs.push_back(copier.Read(result));
    }
  }
  return std::move(copier).Finish(
      outputs, graph_.source() ? std::make_shared<SameDialect>(graph_.source()) : nullptr);
}

}  // namespace tautomer::internal

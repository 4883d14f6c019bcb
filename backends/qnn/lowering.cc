#include "backends/qnn/lowering.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "backends/mender.h"
#include "ir/operators.h"
#include "ir/shape.h"
#include "ir/uses.h"

namespace tautomer::internal::qnn {
namespace {

bool IsConversion(const Node* node) { return Is(node, {"quantize", "dequantize"}); }

// The producer of `value` once FoldQDQ has run.
const Node* Folded(const Graph& graph, ValueId value) {
  const Node* node = Behind(graph, value);
  while (IsConversion(node)) node = Behind(graph, node->operands[0]);
  return node;
}

// Whether LayoutTransform runs the node channels-last, whatever is around it.
bool IsSensitive(const Graph& graph, const Node& node) {
  if (Is(&node, {"softmax", "log_softmax"}))
    return node.attributes.GetInt("axis") != graph.type(node.operands[0]).rank() - 1;
  return Is(&node,
            {"batch_norm", "group_norm", "instance_norm", "pixel_shuffle", "pixel_unshuffle"}) ||
         (Is(&node,
             {"conv", "max_pool", "avg_pool", "adaptive_avg_pool", "resize", "resize_nearest"}) &&
          graph.type(node.operands[0]).rank() > 3);
}

// Whether it hands that layout on to its neighbours. Unless `surely`, whether it may.
bool IsAgnostic(const Node& node, bool surely) {
  if (Is(&node, {"add", "sub", "mul", "div", "relu", "hardtanh", "sigmoid", "prelu", "cat", "slice",
                 "pad"})) {
    return true;
  }
  return !surely && !node.results.empty() && !IsConversion(&node) &&
         !Is(&node, {"view", "clone", "permute", "expand", "select", "matmul", "mm", "addmm",
                     "linear", "layer_norm", "softmax"});
}

// By node: whether the layout of a sensitive node spreads to it.
std::vector<bool> ChannelsLastNodes(const Graph& graph, bool surely) {
  const absl::Span<const Node> nodes = graph.nodes();
  const auto spreads = [&](const Node* node) {
    return node != nullptr && (IsSensitive(graph, *node) || IsAgnostic(*node, surely));
  };
  std::vector<std::vector<size_t>> neighbours(nodes.size());
  std::vector<size_t> pending;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (IsSensitive(graph, nodes[i])) pending.push_back(i);
    for (ValueId operand : nodes[i].operands) {
      const Node* producer = Folded(graph, operand);
      if (!spreads(&nodes[i]) || !spreads(producer) || graph.type(operand).rank() == 0) continue;
      neighbours[i].push_back(producer - nodes.data());
      neighbours[producer - nodes.data()].push_back(i);
    }
  }
  std::vector<bool> reached(nodes.size());
  while (!pending.empty()) {
    const size_t next = pending.back();
    pending.pop_back();
    if (!reached[next])
      pending.insert(pending.end(), neighbours[next].begin(), neighbours[next].end());
    reached[next] = true;
  }
  return reached;
}

// Whether a quantize would give its parameters to a tensor that other nodes need as it is.
bool IsAmbiguous(const Graph& graph, const Node& node, absl::Span<const uint32_t> uses) {
  if (node.op != "quantize" || node.operands.size() != 1) return false;
  const Node* producer = Behind(graph, node.operands[0]);
  if (!Is(producer, {"dequantize"})) return uses[Index(node.operands[0])] > 1;
  return std::ranges::any_of(std::array{"scale", "zero_point"}, [&](const char* name) {
    return producer->attributes.GetFloat(name) != node.attributes.GetFloat(name);
  });
}

// QNN lays a prelu's slopes along the last axis. These are the origins of those that it gets right.
absl::flat_hash_set<int64_t> ChannelsLastPrelus(const Graph& graph, bool surely) {
  const std::vector<bool> last = ChannelsLastNodes(graph, surely);
  absl::flat_hash_set<int64_t> origins;
  for (size_t i = 0; i < last.size(); ++i) {
    if (last[i] && Is(&graph.nodes()[i], {"prelu"})) origins.insert(graph.nodes()[i].origin);
  }
  return origins;
}

class Repairer {
 public:
  Repairer(const Graph& graph, const Graph& input)
      : old_(graph),
        mender_(graph),
        uses_(CountUses(graph)),
        may_be_last_(ChannelsLastNodes(graph, false)) {
    const std::vector<uint32_t> uses = CountUses(input);
    for (const Node& node : input.nodes()) {
      if (IsAmbiguous(input, node, uses)) ambiguous_before_.insert(node.origin);
    }
  }

  absl::StatusOr<Repaired> Run() && {
    for (ValueId input : old_.inputs()) mender_.Read(input);
    for (const Node& node : old_.nodes()) {
      std::vector<ValueId> operands = mender_.OperandsOf(node);
      for (size_t i = 0; i < operands.size() && !node.effect; ++i) Prepare(node, i, operands[i]);
      mender_.Copy(node, std::move(operands));
    }
    for (ValueId output : old_.outputs()) HoldInPlace(output);
    return std::move(mender_).Result();
  }

 private:
  size_t IndexOf(const Node& node) const { return &node - old_.nodes().data(); }
  bool MayBeLast(const Node* node) const { return node != nullptr && may_be_last_[IndexOf(*node)]; }

  // Whether the node's builder would ignore that its operands have become channels-last.
  bool MistakesAxes(const Node* node) const {
    return MayBeLast(node) && (Is(node, {"bmm", "repeat"}) ||
                               (Is(node, {"amin"}) && !node->attributes.GetBool("keepdim")));
  }

  void Prepare(const Node& node, size_t i, ValueId& operand) {
    if (node.results.empty()) return;
    const Shape shape = old_.type(node.operands[i]).shape;
    const int rank = old_.type(node.results[0]).rank();
    const Node* producer = Folded(old_, node.operands[i]);
    if (producer == nullptr && !IsConversion(&node) && shape.size() > 1) Separate(node, i, operand);
    if (MayBeLast(&node) && MayBeLast(producer) &&
        (MistakesAxes(&node) || MistakesAxes(producer))) {
      Fence(node, operand, shape, "a channels-last layout would spread to a node that ignores it");
    } else if (MayBeLast(&node) && HasForm(node.op, Form::kPointwise) && !shape.empty() &&
               std::ssize(shape) < rank && !Is(&node, {"add", "sub", "mul", "div"})) {
      Fence(node, operand, WithRank(shape, rank),
            "a channels-last operand is broadcast along the wrong axes");
    } else if (Is(&node, {"view"}) && rank == 4 && shape.size() == 6 && Is(producer, {"permute"}) &&
               producer->attributes.GetInts("dims") !=
                   absl::Span<const int64_t>({0, 1, 3, 5, 2, 4})) {
      Fence(node, operand, shape, "any permute of six axes is taken for a pixel_unshuffle");
    } else if (IsAmbiguous(old_, node, uses_) && !ambiguous_before_.contains(node.origin)) {
      operand = mender_.View(node, operand, shape);
      mender_.Report(node, "a tensor has one set of quantization parameters");
    }
  }

  // A view. It has quantization parameters only if a quantize follows it.
  void Fence(const Node& node, ValueId& operand, const Shape& shape, const char* fault) {
    mender_.Report(node, fault);
    const Graph& graph = mender_.graph();
    const Node* producer = graph.producer(operand);
    const bool on_grid =
        producer != nullptr && producer->op == "dequantize" && producer->operands.size() == 1;
    const Call grid = on_grid ? CallOf(graph, *producer) : Call();
    operand = mender_.View(node, operand, shape);
    if (!on_grid) return;
    operand = mender_.Insert(node, "quantize", operand, WithShape(grid.operands[0], shape),
                             grid.attributes);
    operand = mender_.Insert(node, "dequantize", operand, WithShape(grid.result(), shape),
                             grid.attributes);
  }

  // The runtime binds outputs in the order in which they are computed.
  void HoldInPlace(ValueId output) {
    const Node* permute = Behind(old_, output);
    if (old_.outputs().size() == 1 || !Is(permute, {"permute"})) return;
    const Node* producer = Folded(old_, permute->operands[0]);
    if (!Is(producer, {"permute"}) && !MayBeLast(producer)) return;
    mender_.Replace(output, mender_.View(*permute, mender_.Read(output), old_.type(output).shape));
    mender_.Report(*permute, "two permutes are fused, and moved ahead of other outputs");
  }

  // A constant is laid out once, for the first reader that is built.
  void Separate(const Node& node, size_t i, ValueId& operand) {
    const Node* dequantize = old_.producer(node.operands[i]);
    if (dequantize != nullptr && dequantize->op != "dequantize") return;
    const ValueId constant = dequantize == nullptr ? node.operands[i] : dequantize->operands[0];
    const Value& value = old_.value(constant);
    const int use = Is(&node, {"conv"}) && i == 1 ? 2 : MayBeLast(&node) ? 1 : 0;
    if (value.data == nullptr || first_use_.try_emplace(constant, use).first->second == use) return;
    operand = mender_.AddConstant(value.type, value.data, mender_.FreshName(value.name));
    mender_.Report(node, "a constant is laid out for its first reader");
    if (dequantize == nullptr) return;
    Node own = *dequantize;
    own.operands = mender_.OperandsOf(*dequantize);
    own.operands[0] = operand;
    const Value& result = old_.value(node.operands[i]);
    operand = mender_.Add(std::move(own), result.type, mender_.FreshName(result.name));
  }

  const Graph& old_;
  Mender mender_;
  const std::vector<uint32_t> uses_;
  const std::vector<bool> may_be_last_;
  absl::flat_hash_set<int64_t> ambiguous_before_;
  absl::flat_hash_map<ValueId, int> first_use_;
};

}  // namespace

// RecomposeRmsNorm goes by the operators alone, so those of a norm keep their axes and shapes. So
// does a prelu.
absl::StatusOr<Graph> Mark(const Graph& graph, bool /*certain*/) {
  absl::flat_hash_set<const Node*> pinned;
  for (const Node& node : graph.nodes()) {
    if (Is(&node, {"prelu"})) pinned.insert(&node);
    for (ValueId operand : node.operands) {
      const Node* producer = Folded(graph, operand);
      if (Is(&node, {"rsqrt"}) && Is(producer, {"add"}) &&
          Is(Folded(graph, producer->operands[0]), {"mean"})) {
        pinned.insert({&node, producer, Folded(graph, producer->operands[0])});
      } else if (Is(&node, {"mul"}) && pinned.contains(producer)) {
        pinned.insert(&node);
      }
    }
  }
  return WithPins(graph, pinned);
}

absl::StatusOr<Repaired> RepairGraph(const Graph& graph, const Graph& input, bool /*certain*/) {
  for (bool surely : {false, true}) {
    const absl::flat_hash_set<int64_t> kept = ChannelsLastPrelus(graph, surely);
    for (int64_t origin : ChannelsLastPrelus(input, surely)) {
      if (!kept.contains(origin))
        return absl::FailedPreconditionError("a prelu has lost its layout");
    }
  }
  return Repairer(graph, input).Run();
}

}  // namespace tautomer::internal::qnn

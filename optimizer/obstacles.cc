#include "optimizer/obstacles.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "ir/axes/reorder.h"
#include "ir/operators.h"
#include "ir/uses.h"
#include "optimizer/history.h"
#include "rewrites/lift.h"

namespace tautomer::internal {
namespace {

// How many values one look up or down the graph visits.
constexpr size_t kMaxVisits = 48;

// Of two, the report gives the first: the one that a user can do more about.
enum class Cause : uint8_t {
  kLimit,
  kOpaque,
  kLossy,
  kGraphInput,
  kGraphOutput,
  kKernelLayout,
  kKernelType,
  kNeeded,
};
constexpr const char* kCauseNames[] = {"limit",       "opaque",       "lossy",
                                       "graph_input", "graph_output", "kernel_layout",
                                       "kernel_type", "needed"};

struct Obstacle {
  Cause cause;
  std::string reason;
};

enum class Way : uint8_t { kUp, kDown };

// A value that the overhead node could be taken to. If that is a move, the value would have to be
// moved by `move` for it to vanish.
struct Reach {
  ValueId value;
  Move move;
};

class ObstacleFinder {
 public:
  ObstacleFinder(const Graph& graph, const GraphPrice& price, const Options& options,
                 const Report& report)
      : graph_(graph),
        price_(price),
        options_(options),
        report_(report),
        model_(options.profile.backend(), graph),
        constant_(ConstantValues(graph)),
        readers_(graph.values().size()),
        output_(graph.values().size()) {
    for (const Node& node : graph.nodes()) {
      for (size_t i = 0; i < node.operands.size(); ++i) {
        readers_[Index(node.operands[i])].emplace_back(&node, i);
      }
    }
    for (ValueId output : graph.outputs()) output_[Index(output)] = true;
  }

  Obstacle Of(const Node& node) const {
    if (node.effect) return {Cause::kOpaque, "it is marked as an effect"};
    if (report_.stop_reason != "saturated") {
      return {Cause::kLimit, absl::StrCat("the search hit its ",
                                          absl::StrReplaceAll(report_.stop_reason, {{"_", " "}}))};
    }
    if (!HasElements(CallOf(graph_, node))) return {Cause::kOpaque, "it has an empty tensor"};
    if (HasForm(node.op, Form::kMove)) return OfMove(node);
    if (node.op == "quantize" || node.op == "dequantize") return OfConversion(node);
    if (node.op == "clone") return OfClone(node);
    if (HasForm(node.op, Form::kExpand)) return OfReader(node, " needs the full shape");
    return {Cause::kNeeded, "it is part of what the model computes"};
  }

  Obstacle Of(const LayoutConversion& conversion) const {
    const char* layout = conversion.to_channels_last ? "channels-last" : "channels-first";
    if (!conversion.reader) return {Cause::kGraphOutput, "an output must be channels-first"};
    const Node& reader = graph_.nodes()[*conversion.reader];
    if (graph_.producer(conversion.value) == nullptr) {
      return {Cause::kGraphInput,
              absl::StrCat("an input is channels-first, and ", Named(reader), " runs ", layout)};
    }
    return {FindOperator(reader.op) == nullptr ? Cause::kOpaque : Cause::kKernelLayout,
            absl::StrCat(Named(reader), " runs ", layout)};
  }

 private:
  // Given a node and which of its tensors was reached: what it is, or nothing if it lets the
  // overhead pass. It then adds the values beyond.
  using Crossing = std::function<std::optional<Obstacle>(const Node&, size_t tensor, const Move&,
                                                         std::vector<Reach>& beyond)>;

  std::string Named(const Node& node) const {
    const std::string name(NameOf(graph_, node));
    const auto source = report_.sources.find(name);
    if (name.empty()) return node.op;
    return absl::StrCat("`", source == report_.sources.end() ? name : source->second, "` (",
                        node.op, ")");
  }

  Obstacle Opaque(const Node& node) const {
    return {Cause::kOpaque, absl::StrCat("the opaque ", Named(node))};
  }

  // Breadth first, so that it finds the nearest.
  std::optional<Obstacle> Look(Way way, Reach start, const Crossing& cross) const {
    std::vector<Reach> queue = {std::move(start)};
    for (size_t next = 0; next < std::min(queue.size(), kMaxVisits); ++next) {
      const auto [value, move] = queue[next];
      const Node* producer = graph_.producer(value);
      const std::string& name = graph_.value(value).name;
      if (constant_[Index(value)]) continue;
      if (way == Way::kUp && producer == nullptr) {
        return Obstacle{Cause::kGraphInput, absl::StrCat("the input `", name, "`")};
      }
      if (way == Way::kDown && output_[Index(value)]) {
        return Obstacle{Cause::kGraphOutput, absl::StrCat("the output `", name, "`")};
      }
      const auto visit = [&](const Node& node, size_t tensor) -> std::optional<Obstacle> {
        if (node.effect) return Opaque(node);
        if (!HasForm(node.op, Form::kView)) return cross(node, tensor, move, queue);
        queue.push_back({way == Way::kUp ? node.operands[0] : node.results[0], move});
        return std::nullopt;
      };
      if (way == Way::kUp) {
        if (auto obstacle = visit(*producer, producer->operands.size())) return obstacle;
        continue;
      }
      for (const auto& [reader, position] : readers_[Index(value)]) {
        if (auto obstacle = visit(*reader, position)) return obstacle;
      }
    }
    return std::nullopt;
  }

  static Obstacle Between(const std::optional<Obstacle>& above,
                          const std::optional<Obstacle>& below) {
    if (above && below) {
      return {std::min(above->cause, below->cause),
              absl::StrCat("between ", above->reason, " and ", below->reason)};
    }
    constexpr char kCheapest[] = "no cheaper place was found";
    if (!above && !below) return {Cause::kNeeded, kCheapest};
    const Obstacle& one = above ? *above : *below;
    return {one.cause, absl::StrCat(above ? "after " : "before ", one.reason, "; ", kCheapest)};
  }

  // Whether the kernel that runs the node asks for its axis to be in a certain place.
  bool KernelPinsAxis(const Call& call) const {
    const Work work = WorkOf(call, graph_.symbols());
    const Kernel* kernel = model_.Assign({call, work}).kernel;
    return kernel != nullptr && kernel->axis.has_value();
  }

  std::optional<Obstacle> CrossWithMove(const Node& node, size_t tensor, const Move& move,
                                        std::vector<Reach>& beyond) const {
    if (HasForm(node.op, Form::kMove) || HasForm(node.op, Form::kSplit)) {
      return Obstacle{Cause::kNeeded, Named(node)};
    }
    const Call call = WithAxisSignature(CallOf(graph_, node), model_.backend());
    const std::optional<Signature> signature = SignatureOf(call);
    if (!signature && FindOperator(node.op) == nullptr) return Opaque(node);
    const std::optional<Reordered> reordered =
        signature ? Reorder(*signature, static_cast<int>(tensor), move) : std::nullopt;
    if (!reordered && HasTrait(node.op, kOverhead)) return Obstacle{Cause::kNeeded, Named(node)};
    if (!reordered || KernelPinsAxis(call)) {
      return Obstacle{Cause::kKernelLayout, absl::StrCat("the layout of ", Named(node))};
    }
    const size_t count = node.operands.size();
    for (size_t i = 0; i <= count; ++i) {
      if ((i == count) == (tensor == count) || reordered->moves[i].IsIdentity()) continue;
      beyond.push_back({i == count ? node.results[0] : node.operands[i], reordered->moves[i]});
    }
    return std::nullopt;
  }

  Obstacle OfMove(const Node& node) const {
    const Move move = Move::Of(CallOf(graph_, node));
    if (move.IsIdentity()) return {Cause::kNeeded, "it is no dearer than a view"};
    const Crossing cross = std::bind_front(&ObstacleFinder::CrossWithMove, this);
    const std::optional<Obstacle> above = Look(Way::kUp, {node.operands[0], move}, cross);
    const std::optional<Obstacle> below =
        Look(Way::kDown, {node.results[0], move.Inverse()}, cross);
    Obstacle obstacle = Between(above, below);
    if (report_.layout_cap_hit && !above && !below) {
      return {Cause::kLimit, absl::StrCat(obstacle.reason, " within the limit on layouts")};
    }
    return obstacle;
  }

  // Looks on the side of the floats for what needs them.
  std::optional<Obstacle> CrossWithFloats(const Node& node, size_t tensor, const Move& /*move*/,
                                          std::vector<Reach>& beyond) const {
    if (FindOperator(node.op) == nullptr) return Opaque(node);
    if (HasTrait(node.op, kCopies)) {
      const bool down = tensor < node.operands.size();
      for (ValueId value : down ? node.results : node.operands) {
        if (IsFloat(graph_.type(value).dtype)) beyond.push_back({value});
      }
      return std::nullopt;
    }
    if (node.op == "quantize" || node.op == "dequantize") {
      return Obstacle{Cause::kNeeded, absl::StrCat("the change of parameters with ", Named(node))};
    }
    return Obstacle{Cause::kKernelType, absl::StrCat(Named(node), ", which runs on floats")};
  }

  // The node that undoes `node` at once, apart from the rounding, if that is overhead too.
  const Node* RoundTripPartner(const Node& node) const {
    const auto paid = [&](const Node* other, absl::string_view op) {
      return other != nullptr && other->op == op &&
             price_.nodes[other - graph_.nodes().data()].overhead_bytes > 0;
    };
    if (node.op == "dequantize") {
      const Node* producer = graph_.producer(node.operands[0]);
      return paid(producer, "quantize") ? producer : nullptr;
    }
    const auto& readers = readers_[Index(node.results[0])];
    const auto undoes = [&](const auto& reader) { return paid(reader.first, "dequantize"); };
    return !readers.empty() && std::ranges::all_of(readers, undoes) ? readers[0].first : nullptr;
  }

  Obstacle OfConversion(const Node& node) const {
    if (const Node* partner = RoundTripPartner(node); partner != nullptr && !options_.allow_lossy) {
      return {Cause::kLossy, absl::StrCat("with ", Named(*partner),
                                          " it rounds the values, so dropping both is lossy")};
    }
    const Crossing cross = std::bind_front(&ObstacleFinder::CrossWithFloats, this);
    const bool down = node.op == "dequantize";
    std::optional<Obstacle> obstacle = down ? Look(Way::kDown, {node.results[0]}, cross)
                                            : Look(Way::kUp, {node.operands[0]}, cross);
    if (!obstacle) return Between({}, {});
    obstacle->reason.insert(0, down ? "before " : "after ");
    return *obstacle;
  }

  // The first node that uses the node's result, other than a view.
  Obstacle OfReader(const Node& node, absl::string_view why) const {
    const auto stop = [&](const Node& reader, auto&&...) {
      return Obstacle{FindOperator(reader.op) == nullptr ? Cause::kOpaque : Cause::kKernelLayout,
                      Named(reader)};
    };
    const std::optional<Obstacle> reader = Look(Way::kDown, {node.results[0]}, stop);
    if (!reader) return Between({}, {});
    return {reader->cause, absl::StrCat(reader->reason, why)};
  }

  Obstacle OfClone(const Node& node) const {
    for (const auto& [reader, position] : readers_[Index(node.results[0])]) {
      if (reader->op != "view") continue;
      return {Cause::kNeeded, absl::StrCat(Named(*reader), " needs contiguous elements")};
    }
    return OfReader(node, " needs a tensor of its own");
  }

  const Graph& graph_;
  const GraphPrice& price_;
  const Options& options_;
  const Report& report_;
  CostModel model_;
  // By value. A reader comes with the position of the operand.
  std::vector<bool> constant_;
  std::vector<std::vector<std::pair<const Node*, size_t>>> readers_;
  std::vector<bool> output_;
};

}  // namespace

std::vector<RemainingNode> ExplainRemaining(const Graph& graph, const GraphPrice& price,
                                            const Options& options, const Report& report) {
  const ObstacleFinder finder(graph, price, options, report);
  std::vector<RemainingNode> remaining;
  const auto add = [&](absl::string_view name, std::string op, int64_t bytes, Obstacle obstacle) {
    remaining.push_back({std::string(name), std::move(op), bytes,
                         kCauseNames[static_cast<int>(obstacle.cause)],
                         std::move(obstacle.reason)});
  };
  for (size_t i = 0; i < price.nodes.size(); ++i) {
    const Node& node = graph.nodes()[i];
    if (price.nodes[i].overhead_bytes == 0) continue;
    add(NameOf(graph, node), node.op, price.nodes[i].overhead_bytes, finder.Of(node));
  }
  for (const LayoutConversion& conversion : price.conversions) {
    add(graph.value(conversion.value).name, kConversionName, conversion.overhead_bytes,
        finder.Of(conversion));
  }
  std::ranges::stable_sort(remaining, std::greater(), &RemainingNode::bytes);
  return remaining;
}

}  // namespace tautomer::internal

#include "rewrites/lossy/edits.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <utility>

#include "ir/elements.h"
#include "ir/known_attributes.h"
#include "ir/operators.h"
#include "ir/quantization.h"
#include "ir/source.h"
#include "ir/split.h"
#include "ir/uses.h"

namespace tautomer::internal {
namespace {

// The most movement that an edit looks through.
constexpr size_t kMaxTrail = 8;

// A value, as movement of an earlier one.
struct Trail {
  ValueId source;
  // The node that computes `source`, unless that is an effect or there is none.
  const Node* maker = nullptr;
  // The values on the way, in order.
  std::vector<ValueId> moves;
};

class Finder {
 public:
  Finder(const Graph& graph, const Backend& backend)
      : graph_(graph), backend_(backend), constant_(ConstantValues(graph)) {}

  std::vector<LossyEdit> Run() && {
    for (const Node& node : graph_.nodes()) {
      if (node.effect || node.results.size() != 1 || node.operands.empty() ||
          constant_[Index(node.results[0])]) {
        continue;
      }
      const Trail trail = TrailOf(node.operands[0]);
      if (IsPlain(&node, "dequantize")) DropRoundTrip(node, trail);
      if (IsPlain(&node, "requantize")) JoinRequantizes(node, trail);
      if (RunsOnCodes(node)) SinkDequantize(node, trail);
      if (IsPlain(&node, "quantize")) {
        HoistQuantize(node, trail);
        ScaleIntoQuantize(node, trail);
        quantizes_[trail.source].push_back(&node);
      }
      ScaleIntoDequantize(node);
    }
    for (const auto& [source, quantizes] : quantizes_) ShareQuantize(quantizes);
    return std::move(edits_);
  }

 private:
  // dequantize(quantize(x)) ≈ x
  void DropRoundTrip(const Node& dequantize, const Trail& trail) {
    if (!IsPlain(trail.maker, "quantize") || GridAt(*trail.maker) != GridAt(dequantize)) return;
    const ValueId x = trail.maker->operands[0];
    if (!SameElements(graph_.type(x), ResultOf(dequantize))) return;
    std::vector<Link> chain = Moves(trail, graph_.type(x));
    chain.push_back({{.op = "view", .origin = dequantize.origin}, ResultOf(dequantize)});
    Add("drop_round_trip", "half a step within the codes' range, unbounded outside", dequantize, x,
        std::move(chain));
  }

  // requantize(requantize(x)) ≈ requantize(x)
  void JoinRequantizes(const Node& second, const Trail& trail) {
    if (!IsPlain(trail.maker, "requantize")) return;
    const Node& first = *trail.maker;
    if (GridOf(SplitRequantize(CallOf(graph_, second)).first) != GridAt(first)) return;
    std::vector<Link> chain = Moves(trail, graph_.type(first.operands[0]));
    chain.push_back(LinkOf(second));
    chain.back()
        .node.attributes.Set("input_scale", first.attributes.GetFloat("input_scale"))
        .Set("input_zero_point", first.attributes.GetInt("input_zero_point"));
    Add("join_requantizes",
        "half a step of the middle scale and one of the last, unbounded once the middle codes "
        "saturate",
        second, first.operands[0], std::move(chain));
  }

  // mean(dequantize(x)) ≈ dequantize(mean(x)), with the mean of codes written as a quantized group.
  void SinkDequantize(const Node& node, const Trail& trail) {
    if (!IsPlain(trail.maker, "dequantize") || node.op == "leaky_relu") return;
    std::vector<Link> chain = RoundTrip(*trail.maker, ResultOf(node));
    const Range codes = RangeOf(chain.front().result.dtype);
    const Grid grid = GridAt(*trail.maker);
    const auto value = [&](int64_t code) {
      return static_cast<double>(code - grid.zero_point) * grid.scale;
    };
    // Padding and limits must lie among the codes' values, as the operand does.
    const double unstated = node.op == "hardtanh" ? 1 : node.op == "clamp" ? INFINITY : 0;
    if (node.attributes.GetFloat("min", -unstated) > value(codes.max) ||
        node.attributes.GetFloat("max", unstated) < value(codes.min)) {
      return;
    }
    for (Link& link : chain)
      link.node.attributes.Set("quant_min", codes.min).Set("quant_max", codes.max);
    chain.insert(chain.begin(), LinkOf(node));
    Add("dequantize_after_average", "half a step", node, node.operands[0], std::move(chain));
  }

  // quantize(mean(x)) ≈ mean(quantize(x))
  void HoistQuantize(const Node& quantize, const Trail& trail) {
    if (trail.maker == nullptr || !RunsOnCodes(*trail.maker)) return;
    const Node& node = *trail.maker;
    std::vector<Link> chain = RoundTrip(quantize, graph_.type(node.operands[0]));
    chain.push_back(LinkOf(node));
    Add("quantize_before_average", "one step, unbounded once values saturate", node,
        node.operands[0], std::move(chain));
  }

  // quantize2(x) ≈ requantize(quantize1(x)), where most of x's branches use quantize1.
  void ShareQuantize(const std::vector<const Node*>& quantizes) {
    const auto alike = [&](const Node* a, const Node* b) {
      return a->attributes == b->attributes && SameElements(ResultOf(*a), ResultOf(*b));
    };
    const Node* usual = std::ranges::max(quantizes, {}, [&](const Node* candidate) {
      double elements = 0;
      for (const Node* other : quantizes) {
        if (!alike(candidate, other)) continue;
        elements += static_cast<double>(ExampleSize(Count(ResultOf(*other)), graph_.symbols()));
      }
      return elements;
    });
    for (const Node* odd : quantizes) {
      if (alike(usual, odd)) continue;
      std::vector<Link> chain = RoundTrip(*usual, graph_.type(odd->operands[0]));
      chain.push_back(LinkOf(*odd));
      Add("share_quantize",
          "half a step of the shared scale and one of its own, unbounded once the shared codes "
          "saturate",
          *odd, odd->operands[0], std::move(chain));
    }
  }

  // dequantize(x, s) * c ≈ dequantize(x, s * c)
  void ScaleIntoDequantize(const Node& scaling) {
    const std::optional<std::pair<ValueId, double>> scaled = Scaled(&scaling);
    if (!scaled) return;
    const Trail trail = TrailOf(scaled->first);
    if (!IsPlain(trail.maker, "dequantize")) return;
    std::vector<Link> chain = Moves(trail, ResultOf(scaling));
    chain.insert(chain.begin(), LinkOf(*trail.maker));
    chain.push_back({{.op = "view", .origin = scaling.origin}, ResultOf(scaling)});
    if (!Rescale(chain.front(), scaled->second)) return;
    Add("any_scale_into_dequantize", "2 units in the last place", scaling, trail.maker->operands[0],
        std::move(chain));
  }

  // quantize(x * c, s) ≈ quantize(x, s / c)
  void ScaleIntoQuantize(const Node& quantize, const Trail& trail) {
    const std::optional<std::pair<ValueId, double>> scaled = Scaled(trail.maker);
    if (!scaled) return;
    std::vector<Link> chain = Moves(trail, ResultOf(*trail.maker));
    chain.insert(chain.begin(),
                 {{.op = "view", .origin = trail.maker->origin}, ResultOf(*trail.maker)});
    chain.push_back(LinkOf(quantize));
    if (!Rescale(chain.back(), 1 / scaled->second)) return;
    Add("any_scale_into_quantize", "one step", quantize, scaled->first, std::move(chain));
  }

  const Type& ResultOf(const Node& node) const { return graph_.type(node.results[0]); }
  Grid GridAt(const Node& node) const { return GridOf(CallOf(graph_, node)); }
  Link LinkOf(const Node& node) const { return {node, ResultOf(node)}; }

  // Whether the node is that conversion, per tensor and between f32 and codes of no encoding.
  bool IsPlain(const Node* node, absl::string_view op) const {
    if (node == nullptr || node->op != op || node->operands.size() != 1 ||
        !HasKnownAttributes(*node)) {
      return false;
    }
    const auto plain = [](const Type& type) {
      return type.encoding == 0 && (type.dtype == DType::kFloat32 || IsInteger(type.dtype));
    };
    return plain(graph_.type(node->operands[0])) && plain(ResultOf(*node)) &&
           IsPlainScale(GridAt(*node).scale);
  }

  // Whether quantizers give the node's operand and result the same parameters.
  bool RunsOnCodes(const Node& node) const {
    return HasTrait(node.op, kSharesGrid) && node.attributes.GetString("mode") != "cubic" &&
           !node.attributes.Has("divisor") &&
           SameElements(graph_.type(node.operands[0]), {DType::kFloat32}) &&
           SameElements(ResultOf(node), {DType::kFloat32});
  }

  // The operand of a mul or div, and the constant by which it is multiplied.
  std::optional<std::pair<ValueId, double>> Scaled(const Node* node) const {
    if (node == nullptr || (node->op != "mul" && node->op != "div") ||
        !HasOnly(node->attributes, {"other"})) {
      return std::nullopt;
    }
    const bool swapped =
        node->op == "mul" && node->operands.size() == 2 && graph_.value(node->operands[0]).data;
    const ValueId x = node->operands[swapped ? 1 : 0];
    double factor = node->attributes.GetFloat("other");
    if (node->operands.size() == 2) {
      const Value& other = graph_.value(node->operands[swapped ? 0 : 1]);
      if (other.data == nullptr || Count(other.type) != 1) return std::nullopt;
      const absl::StatusOr<Tensor> data = (*other.data)();
      factor = data.ok() ? DoubleAt(*data, 0) : 0;
    }
    if (!(factor > 0) || !SameElements(graph_.type(x), ResultOf(*node))) return std::nullopt;
    return std::pair(x, node->op == "div" ? 1 / factor : factor);
  }

  bool Rescale(Link& conversion, double factor) const {
    const double scale = conversion.node.attributes.GetFloat("scale") * factor;
    conversion.node.attributes.Set("scale", scale);
    return IsPlainScale(scale) && !backend_.parameters_on_tensors;
  }

  Trail TrailOf(ValueId value) const {
    Trail trail{value};
    for (const Node* node = graph_.producer(value); node != nullptr && !node->effect;
         node = graph_.producer(trail.source)) {
      if (!HasTrait(node->op, kCopies) || node->operands.size() != 1 ||
          trail.moves.size() == kMaxTrail ||
          !SameElements(graph_.type(node->operands[0]), graph_.type(trail.source))) {
        trail.maker = node;
        break;
      }
      trail.moves.insert(trail.moves.begin(), trail.source);
      trail.source = node->operands[0];
    }
    return trail;
  }

  // The movement of a trail, on elements like those of `elements`.
  std::vector<Link> Moves(const Trail& trail, const Type& elements) const {
    std::vector<Link> chain;
    for (ValueId value : trail.moves) {
      const Node& node = *graph_.producer(value);
      Link& link = chain.emplace_back(Link{node, WithShape(elements, graph_.type(value).shape)});
      if (node.op != "split") continue;
      const auto part = std::ranges::find(node.results, value) - node.results.begin();
      link.node.op = "slice";
      link.node.attributes = SliceOfSplit(CallOf(graph_, node), part).attributes;
      link.node.spelling.clear();
    }
    return chain;
  }

  // A quantize and a dequantize of `real` with the parameters of `conversion`, which is either.
  std::vector<Link> RoundTrip(const Node& conversion, const Type& real) const {
    const bool quantizes = conversion.op == "quantize";
    const Type& codes = graph_.type(quantizes ? conversion.results[0] : conversion.operands[0]);
    Node quantize = {
        .op = "quantize", .attributes = conversion.attributes, .origin = conversion.origin};
    Node dequantize = quantize;
    dequantize.op = "dequantize";
    dequantize.attributes.Erase("rounding");
    (quantizes ? quantize : dequantize).spelling = conversion.spelling;
    return {{std::move(quantize), WithShape(codes, real.shape)}, {std::move(dequantize), real}};
  }

  void Add(const char* rule, const char* error_bound, const Node& node, ValueId source,
           std::vector<Link> chain) {
    const Type* operand = &graph_.type(source);
    for (const Link& link : chain) {
      const Call call = {link.node.op, link.node.attributes, {*operand}, {link.result}};
      if (graph_.source() && !graph_.source()->CanWrite(call, /*preserved=*/false)) return;
      operand = &link.result;
    }
    const auto index = static_cast<uint32_t>(&node - graph_.nodes().data());
    edits_.push_back({rule, error_bound, index, source, std::move(chain)});
  }

  const Graph& graph_;
  const Backend& backend_;
  std::vector<bool> constant_;
  // By the value that their operands are moved from.
  std::map<ValueId, std::vector<const Node*>> quantizes_;
  std::vector<LossyEdit> edits_;
};

}  // namespace

std::vector<LossyEdit> FindLossyEdits(const Graph& graph, const Backend& backend) {
  return Finder(graph, backend).Run();
}

}  // namespace tautomer::internal

#include "optimizer/ports.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "ir/boundary.h"
#include "ir/operators.h"

namespace tautomer::internal {
namespace {

// A model with more has a cache among them, and looking at each would take as long as optimizing.
constexpr size_t kMostPortsLookedAt = 16;

bool OnlyConverts(const Node& node) {
  return node.op == "quantize" || node.op == "dequantize" || HasForm(node.op, Form::kView);
}

class PortPricer {
 public:
  PortPricer(const Graph& graph, const GraphPrice& price, ValueId value, Port& port)
      : graph_(graph), price_(price), port_(port), shape_(graph.type(value).shape), near_{value} {}

  void LookDown() {
    for (const Node& node : graph_.nodes()) {
      if (!node.operands.empty() && IsNear(node.operands[0]) && Passes(node, /*down=*/true))
        near_.push_back(node.results[0]);
    }
    AddConversions(/*down=*/true);
  }

  void LookUp() {
    for (const Node* node = graph_.producer(near_[0]); node && Passes(*node, /*down=*/false);) {
      node = graph_.producer(near_.emplace_back(node->operands[0]));
    }
    AddConversions(/*down=*/false);
  }

 private:
  bool IsNear(ValueId value) const { return std::ranges::count(near_, value) != 0; }

  // Counts the node if it only serves the port's layout or type, and says whether to look beyond.
  bool Passes(const Node& node, bool down) {
    const double cost = price_.nodes[&node - graph_.nodes().data()].cost;
    if (node.op == (down ? "quantize" : "dequantize") && node.operands.size() == 1 &&
        (down ? node.operands[0] : node.results[0]) == near_[0]) {
      port_.codes_save += cost;
    }
    if (HasForm(node.op, Form::kMove) && shape_.size() > 2) {
      const Move move = Move::Of(CallOf(graph_, node));
      if ((down ? move : move.Inverse()) == Move::ToChannelsLast(shape_)) port_.nhwc_saves += cost;
    }
    return OnlyConverts(node);
  }

  void AddConversions(bool down) {
    for (const LayoutConversion& conversion : price_.conversions) {
      if (IsNear(conversion.value) && conversion.to_channels_last == down &&
          graph_.type(conversion.value).shape == shape_) {
        port_.nhwc_saves += conversion.cost;
      }
    }
  }

  const Graph& graph_;
  const GraphPrice& price_;
  Port& port_;
  Shape shape_;
  // The port, and the same elements under other shapes and types.
  std::vector<ValueId> near_;
};

Port PortOf(const Graph& graph, ValueId value, const std::optional<Codes>& codes) {
  const Type& type = graph.type(value);
  Port port{graph.value(value).name,
            absl::StrCat(ToString(type.dtype), Describe(type.shape, graph.symbols()))};
  if (codes)
    std::tie(port.scale, port.zero_point) = std::pair(codes->grid.scale, codes->grid.zero_point);
  return port;
}

}  // namespace

void DescribePorts(const Graph& input, const Graph& result, const GraphPrice& price,
                   Report& report) {
  for (size_t i = 0; i < input.inputs().size(); ++i) {
    const ValueId value = input.inputs()[i];
    const bool looks = i < kMostPortsLookedAt;
    const bool codes = IsInteger(input.type(value).dtype);
    Port& port = report.inputs.emplace_back(
        PortOf(input, value, codes ? CodesOfReaders(input, value, "dequantize") : std::nullopt));
    if (looks) PortPricer(result, price, result.inputs()[i], port).LookDown();
  }
  for (size_t i = 0; i < input.outputs().size(); ++i) {
    const ValueId value = input.outputs()[i];
    Port& port =
        report.outputs.emplace_back(PortOf(input, value, CodesOfMaker(input, value, "quantize")));
    if (i < kMostPortsLookedAt) PortPricer(result, price, result.outputs()[i], port).LookUp();
  }
}

}  // namespace tautomer::internal

// Follows the greedy pass of such a back end: a value is converted, once, when a reader needs it
// the other way.
#include "cost/conversions.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "ir/shape.h"

namespace tautomer::internal {
namespace {

struct ValueLayout {
  bool last = false;
  bool converted = false;
  // The rest is for back ends whose conversions merge. The value that this one is a view of:
  std::optional<ValueId> viewed;
  // The permute that gives it, and whether anything reads it without undoing that.
  std::optional<uint32_t> permute;
  bool read_as_it_is = false;
};

class Converter {
 public:
  Converter(const Graph& graph, const CostModel& model, const std::vector<bool>& constant,
            GraphPrice& price)
      : graph_(graph),
        model_(model),
        constant_(constant),
        price_(price),
        layouts_(constant.size()) {}

  void Run(absl::Span<const Launch> launches) {
    for (uint32_t index = 0; index < launches.size(); ++index) {
      const Launch& launch = launches[index];
      if (model_.backend().conversions_merge && Merges(index, launch)) continue;
      const bool last = RunsChannelsLast(launch);
      for (ValueId operand : launch.operands) Need(operand, last, index);
      for (ValueId result : launch.results) layouts_[Index(result)].last = last;
    }
    for (ValueId output : graph_.outputs()) Need(output, false, std::nullopt);
    for (const ValueLayout& layout : layouts_) {
      if (layout.permute && !layout.read_as_it_is) price_.nodes[*layout.permute] = {};
    }
  }

 private:
  ValueId Root(ValueId value) const { return layouts_[Index(value)].viewed.value_or(value); }
  Move ToLast(ValueId value) const { return Move::ToChannelsLast(graph_.type(value).shape); }
  Move MoveAt(uint32_t node) const { return Move::Of(CallOf(graph_, graph_.nodes()[node])); }

  bool RunsChannelsLast(const Launch& launch) const {
    const Layout layout = launch.on.kernel == nullptr ? Layout() : launch.on.kernel->layout;
    const auto leads = [&](ValueId value) {
      const auto same_rank = [&](ValueId result) {
        return graph_.type(result).rank() == graph_.type(value).rank();
      };
      return layouts_[Index(value)].last && std::ranges::all_of(launch.results, same_rank);
    };
    return layout == Layout::kChannelsLast ||
           (layout == Layout::kFollows && std::ranges::any_of(launch.operands, leads));
  }

  // Whether the launch needs its operand in no particular layout: a view, or the very conversion
  // that its operand has had.
  bool Merges(uint32_t index, const Launch& launch) {
    const std::string& op = graph_.nodes()[index].op;
    if (launch.on.kernel == nullptr || launch.on.device > 0 || (op != "view" && op != "permute") ||
        Count(graph_.type(launch.results[0])) == 0) {
      return false;
    }
    const ValueId root = Root(launch.operands[0]);
    ValueLayout& result = layouts_[Index(launch.results[0])];
    if (op == "view") {
      result.viewed = root;
    } else if (layouts_[Index(root)].last && MoveAt(index) == ToLast(root)) {
      price_.nodes[index] = {};
    } else {
      result.permute = index;
      return false;
    }
    return true;
  }

  void Need(ValueId value, bool last, std::optional<uint32_t> reader) {
    if (constant_[Index(value)] || Count(graph_.type(value)) == 0) return;
    const ValueId root = Root(value);
    ValueLayout& source = layouts_[Index(root)];
    if (last && source.last && ToLast(root) == ToLast(value)) return;
    if (last && source.permute && MoveAt(*source.permute) == ToLast(value).Inverse()) return;
    source.read_as_it_is = true;
    if (source.last) Convert(root, false, reader);
    if (last) Convert(value, true, reader);
  }

  void Convert(ValueId value, bool last, std::optional<uint32_t> reader) {
    const Move move = ToLast(value);
    if (std::exchange(layouts_[Index(value)].converted, true) || move.IsIdentity()) return;
    const Type& type = graph_.type(value);
    const NodePrice price = {model_.AssignMovement((last ? move : move.Inverse()).On(type)).cost,
                             ExampleBytes(type, model_.symbols())};
    price_.conversions.push_back({price, value, reader, last});
  }

  const Graph& graph_;
  const CostModel& model_;
  const std::vector<bool>& constant_;
  GraphPrice& price_;
  // By value.
  std::vector<ValueLayout> layouts_;
};

}  // namespace

void PriceConversions(const Graph& graph, const CostModel& model, absl::Span<const Launch> launches,
                      const std::vector<bool>& constant, GraphPrice& price) {
  Converter(graph, model, constant, price).Run(launches);
}

}  // namespace tautomer::internal

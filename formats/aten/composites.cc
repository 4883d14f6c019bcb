#include "formats/aten/composites.h"

#include <algorithm>
#include <utility>

#include "ir/shape.h"

namespace tautomer::internal::aten {
namespace {

std::optional<int64_t> IntegerArgument(const Node& node, absl::string_view name, int64_t fallback) {
  const Argument* argument = FindArgument(node, name);
  if (argument == nullptr || argument->kind == Argument::Kind::kNone) return fallback;
  return argument->kind == Argument::Kind::kInt ? std::optional(argument->integer) : std::nullopt;
}

// The strides that as_strided is given, if each divides the number of elements.
std::optional<Layout> GivenStrides(const Node& node, const Type& result, const AtenSource& source) {
  const Argument* list = FindArgument(node, "stride");
  if (list == nullptr || std::ssize(list->items) != result.rank()) return std::nullopt;
  Layout layout;
  for (const Argument& item : list->items) {
    std::optional<Dim> stride;
    if (item.kind == Argument::Kind::kInt) stride = item.integer;
    if (item.kind == Argument::Kind::kValue) {
      const OriginalValue& size = source.ValueNamed(item.text);
      if (size.is_size && size.value->sizes.size() == 1) {
        stride = source.sizes.Find(size.value->sizes[0]);
      }
    }
    if (!stride || stride->factor() < 0) return std::nullopt;
    if (*stride != 0 && !Count(result).DividedBy(*stride)) return std::nullopt;
    layout.strides.push_back(*stride);
  }
  return layout;
}

// An as_strided that takes each element once goes into its operand's order in memory, to the
// result's sizes in that order, and out of it.
std::optional<std::vector<Chain>> OfAsStrided(const Node& node, const OriginalValue& self,
                                              const AtenSource& source) {
  const StrideRules rules(source.sizes.symbols());
  const Type& result = source.ValueNamed(node.results[0].name).type;
  const std::optional<Layout> layout = GivenStrides(node, result, source);
  const std::optional<int64_t> offset = IntegerArgument(node, "storage_offset", -1);
  const bool same_start = offset == -1 || (offset == 0 && self.layout.offset.empty());
  // Memory that tracing may have misjudged is safe only if there is one way to lay it out.
  const bool known =
      !self.loose &&
      (self.layout.certain || std::ranges::count(self.type.shape, Dim(1)) + 1 >= self.type.rank());
  if (!layout || !same_start || !known || Count(self.type) != Count(result) ||
      !rules.IsDense(self.type.shape, self.layout) || !rules.IsDense(result.shape, *layout)) {
    return std::nullopt;
  }
  const Ints from = rules.Order(self.type.shape, self.layout);
  const Ints to = rules.Order(result.shape, *layout);

  Chain chain;
  if (!std::ranges::is_sorted(from)) {
    chain.push_back({"permute", {{"dims", from}}, InOrder(self.type.shape, from)});
  }
  chain.push_back({"view", {}, InOrder(result.shape, to)});
  if (!std::ranges::is_sorted(to))
    chain.push_back({"permute", {{"dims", InverseOrder(to)}}, result.shape});
  return std::vector<Chain>{std::move(chain)};
}

std::optional<std::vector<Chain>> OfUnbind(const Node& node, const Type& self,
                                           const AtenSource& source) {
  const std::optional<int64_t> dim = IntegerArgument(node, "dim", 0);
  if (!dim || *dim < -self.rank() || *dim >= self.rank()) return std::nullopt;
  const int64_t axis = *dim < 0 ? *dim + self.rank() : *dim;
  if (self.shape[axis] != std::ssize(node.results)) return std::nullopt;
  std::vector<Chain> chains;
  for (const Value& result : node.results) {
    const Attributes attributes = {{"axis", axis}, {"index", int64_t{std::ssize(chains)}}};
    chains.push_back({{"select", attributes, source.ValueNamed(result.name).type.shape}});
  }
  return chains;
}

// A slice has fixed bounds, so the last position of a symbolic axis is taken by its index.
std::optional<std::vector<Chain>> OfLastPosition(const Node& node, const Type& self,
                                                 const Type& result) {
  const bool select = node.target == "aten.select_copy.int";
  const std::optional<int64_t> dim = IntegerArgument(node, "dim", 0);
  if (!dim || *dim < -self.rank() || *dim >= self.rank() ||
      IntegerArgument(node, select ? "index" : "start", 0) != -1 ||
      IntegerArgument(node, "end", kMaxElements) < kMaxElements) {
    return std::nullopt;
  }
  const int64_t axis = *dim < 0 ? *dim + self.rank() : *dim;
  Shape one = self.shape;
  one[axis] = 1;
  if (self.shape[axis].is_static() || Product(one) != Count(result)) return std::nullopt;
  return std::vector<Chain>{
      {{"take", {{"axis", axis}, {"wraps", true}}, one, -1}, {"view", {}, result.shape}}};
}

std::optional<std::vector<Chain>> OfChannelShuffle(const Node& node, const Type& self) {
  const int64_t groups = IntegerArgument(node, "groups", 0).value_or(0);
  if (groups < 1 || self.rank() < 3) return std::nullopt;
  const std::optional<Dim> each = self.shape[1].DividedBy(groups);
  if (!each) return std::nullopt;
  const Shape grouped = {self.shape[0], groups, *each,
                         Product(absl::MakeSpan(self.shape).subspan(2))};
  const Ints dims = {0, 2, 1, 3};
  return std::vector<Chain>{{{"view", {}, grouped},
                             {"permute", {{"dims", dims}}, InOrder(grouped, dims)},
                             {"view", {}, self.shape}}};
}

}  // namespace

std::optional<std::vector<Chain>> ChainsOf(const Node& node, const AtenSource& source) {
  const Argument* argument = FindArgument(node, "self");
  if (argument == nullptr || argument->kind != Argument::Kind::kValue || node.results.empty()) {
    return std::nullopt;
  }
  const OriginalValue& self = source.ValueNamed(argument->text);
  const auto is_alike = [&](const Value& result) {
    return SameElements(self.type, source.ValueNamed(result.name).type);
  };
  if (!IsReadable(self.type) || !std::ranges::all_of(node.results, is_alike)) return std::nullopt;

  if (node.target == "aten.unbind.int") return OfUnbind(node, self.type, source);
  if (node.results.size() != 1) return std::nullopt;
  if (node.target == "aten.as_strided.default" || node.target == "aten.as_strided_copy.default") {
    return OfAsStrided(node, self, source);
  }
  if ((node.target == "aten.select_copy.int" || node.target == "aten.slice_copy.Tensor") &&
      !source.strided() && source.takes_constants()) {
    return OfLastPosition(node, self.type, source.ValueNamed(node.results[0].name).type);
  }
  if (node.target == "aten.channel_shuffle.default" && source.program.dialect == Dialect::kAten &&
      source.ValueNamed(node.results[0].name).type == self.type) {
    return OfChannelShuffle(node, self.type);
  }
  return std::nullopt;
}

}  // namespace tautomer::internal::aten

#include "formats/onnx/export/values.h"

#include <algorithm>

#include "formats/onnx/export/kernels.h"
#include "ir/fold.h"
#include "ir/operators.h"
#include "ir/shape.h"

namespace tautomer::internal::onnx {
namespace {

// A constant up to this size is stored again for each shape and each scope that it is read in.
// Runtimes do not look beyond a body for the constants that its shapes and fusions depend on.
constexpr int64_t kLargestCopiedConstant = 4096;

}  // namespace

Values::Values(const Graph& graph, const ModelSource& source, absl::Span<const Pin> pins,
               Listing& listing)
    : graph_(graph), source_(source), names_(graph.values().size()) {
  for (size_t i = 0; i < graph.values().size(); ++i) {
    const auto id = static_cast<ValueId>(i);
    const Node* node = graph.producer(id);
    roots_.push_back(node != nullptr && HasForm(node->op, Form::kView) ? Root(node->operands[0])
                                                                       : id);
  }
  for (ValueId input : graph.inputs()) {
    names_[Index(input)] = Record(listing, input, graph.type(input).shape, graph.value(input).name);
  }
  ChooseNames(pins, listing.names());
}

void Values::ChooseNames(absl::Span<const Pin> pins, Names& names) {
  absl::flat_hash_set<absl::string_view> given(defined_.begin(), defined_.end());
  for (const Pin& pin : pins) {
    // A copy needs no node if the original can bear its name.
    const ValueId root = Root(pin.value);
    const bool alike = graph_.type(root).shape == graph_.type(pin.value).shape;
    const ValueId bearer = alike ? root : pin.value;
    if (names_[Index(bearer)].empty() && given.insert(pin.name).second) {
      names_[Index(bearer)] = pin.name;
      pinned_.insert(bearer);
    }
  }
  for (size_t i = 0; i < names_.size(); ++i) {
    const std::string& own = graph_.values()[i].name;
    if (names_[i].empty() && names.Take(own)) names_[i] = own;
  }
}

std::string Values::NameFor(Listing& listing, ValueId value, const Shape& shape) {
  for (ValueId candidate : {Root(value), value}) {
    const std::string& name = names_[Index(candidate)];
    if (graph_.type(candidate).shape == shape && !name.empty() && !defined_.contains(name) &&
        (listing.scope() == 0 || !pinned_.contains(candidate))) {
      return name;
    }
  }
  return listing.names().Fresh(graph_.value(value).name);
}

std::string Values::Record(Listing& listing, ValueId value, const Shape& shape, std::string name) {
  written_[{listing.scope(), Root(value)}].emplace_back(shape, name);
  defined_.insert(name);
  const Type type = WithShape(graph_.type(value), shape);
  listing.sizes().See(name, type);
  if (source_.Had(name, type)) listing.part().unchanged.insert(name);
  return name;
}

std::string Values::Define(Listing& listing, ValueId result, const Shape& shape) {
  return Record(listing, result, shape, NameFor(listing, result, shape));
}

// A weight that is stored already keeps its shape.
void Values::StoreConstant(Listing& listing, ValueId value, const Shape& shape) {
  const Value& constant = graph_.value(Root(value));
  const bool copied = IsPacked(constant.type.dtype) && weight_of_.contains(Root(value)) &&
                      weights_[weight_of_[Root(value)]].constant.type.shape != shape;
  const bool own = copied || Product(shape).factor() <= kLargestCopiedConstant;
  if (const auto found = weight_of_.find(Root(value)); found != weight_of_.end() && !own) {
    Weight& weight = weights_[found->second];
    weight.scope = source_.model().CommonScope(weight.scope, listing.scope());
    Record(listing, value, weight.constant.type.shape, weight.constant.name);
    return;
  }
  auto data = shape == constant.type.shape ? constant.data : ReshapedLoader(constant.data, shape);
  const Initializer stored = {Define(listing, value, shape), WithShape(constant.type, shape),
                              std::move(data)};
  if (own) {
    listing.part().constants.push_back(stored);
  } else {
    weight_of_.emplace(Root(value), weights_.size());
    weights_.push_back({stored, listing.scope()});
  }
}

std::string Values::Read(Listing& listing, ValueId value, const Shape& shape) {
  const auto key = std::pair(listing.scope(), Root(value));
  const auto find = [&] {
    return std::ranges::find(written_[key], shape, &std::pair<Shape, std::string>::first);
  };
  if (find() == written_[key].end() && graph_.value(Root(value)).data != nullptr) {
    StoreConstant(listing, value, shape);
  }
  if (const auto found = find(); found != written_[key].end()) return found->second;
  const auto [from, input] = written_[key].front();
  const std::string name = NameFor(listing, value, shape);
  // Taken now, since a size for the view may have other nodes written first.
  defined_.insert(name);
  const Node* view = value == Root(value) ? nullptr : graph_.producer(value);
  listing.View(input, WithShape(graph_.type(value), from), shape, name,
               view == nullptr ? -1 : view->origin);
  return Record(listing, value, shape, name);
}

void Values::Provide(Listing& listing, const Pin& pin) {
  if (defined_.contains(pin.name)) return;
  const std::string name = Read(listing, pin.value);
  if (!defined_.insert(pin.name).second) return;
  listing.View(name, graph_.type(pin.value), graph_.type(pin.value).shape, pin.name, -1);
}

void Values::PlaceWeights(Revision& revision) {
  for (Weight& weight : weights_)
    revision[weight.scope].constants.push_back(std::move(weight.constant));
}

}  // namespace tautomer::internal::onnx
